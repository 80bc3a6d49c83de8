"""The wheel, installed by pip in a new environment outside the checkout: its files, its types, and the manual's page."""
import base64
import csv
import email
import hashlib
import pathlib
import re
import shutil
import subprocess
import tempfile
import venv
import zipfile

from package import BUILT, streamc
from support import EXAMPLES, ROOT, Case, main

WHEEL, = BUILT.glob('*.whl')
ABOUT = f'streamc-{streamc.__version__}.dist-info'

# What the manylinux standard lets a wheel take from the system.
SYSTEM = r'libc|libm|libgcc_s|libstdc\+\+|libz'


class Wheel(Case):
    @classmethod
    def setUpClass(cls):
        cls.venv = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix='streamc-')))
        venv.create(cls.venv, system_site_packages=True, symlinks=True)
        subprocess.run([cls.venv / 'bin/python', '-m', 'pip', 'install', '--quiet', '--isolated', '--no-index',
                        '--no-cache-dir', '--disable-pip-version-check', '--ignore-installed', '--no-deps', WHEEL], check=True)
        cls.installed, = cls.venv.glob('lib/*/site-packages')

    def python(self, *words, **options):
        """With no tools to be found, so a linker or an installed streamc cannot help."""
        return self.command(self.venv / 'bin/python', '-E', *words, env={'PATH': '', 'STREAMC_CACHE': 'cache'}, **options).stdout

    def test_its_metadata_is_true(self):
        with zipfile.ZipFile(WHEEL) as wheel:
            files = {name: wheel.read(name) for name in wheel.namelist()}
        record = {name: (digest, size) for name, digest, size in csv.reader(files[f'{ABOUT}/RECORD'].decode().splitlines())}
        self.assertEqual(record.pop(f'{ABOUT}/RECORD'), ('', ''))
        self.assertEqual(record, {name: ('sha256=' + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('='),
                                         str(len(data))) for name, data in files.items() if name != f'{ABOUT}/RECORD'})

        metadata, about_wheel = (email.message_from_bytes(files[f'{ABOUT}/{name}']) for name in ('METADATA', 'WHEEL'))
        self.assertEqual(WHEEL.name, f'{metadata["Name"]}-{metadata["Version"]}-{about_wheel["Tag"]}.whl')
        self.assertIn(metadata['Version'], self.output('--version'))
        self.assertLessEqual({'streamc/py.typed', 'streamc/_native.pyi', f'{ABOUT}/licenses/libsndfile1.txt'}, set(files))

    def test_it_has_its_own_libraries(self):
        found = dict(re.findall(r'(\S+) => (.*)', self.command('ldd', self.installed / 'streamc/_native.abi3.so').stdout))
        outside = [name for name, path in found.items() if not path.startswith(str(self.installed))]
        self.assertTrue(any(name.startswith('libstreamc') for name in found.keys() - outside), found)

        # A build with LLVM_LINK=shared says in its tag that it is for this machine alone.
        if 'manylinux' in WHEEL.name:
            self.assertEqual([name for name in outside if not re.match(rf'({SYSTEM})\.so', name)], [])
        else:
            self.assertTrue(any(name.startswith('libLLVM') for name in outside))

    def test_the_manuals_page_makes_its_plot(self):
        page = (ROOT / 'docs/python.md').read_text()
        self.write('page.py', '\n'.join(re.findall(r'```python\n(.*?)```', page, re.DOTALL)) + 'print(streamc.__file__)')
        printed = self.python('page.py')
        self.assertRegex(printed, r'^\d+ cycles\n.*loop of fir runs a row every')
        self.assertTrue(printed.endswith(f'{self.installed}/streamc/__init__.py\n'))
        self.assertEqual(self.read_bytes('fir.png')[1:4], b'PNG')

    def test_the_example(self):
        shutil.copytree(EXAMPLES / 'embed', self.folder / 'embed')
        self.assertEqual(self.python('embed/main.py'), '3 at 1\n2 at 4\n9 at 8\nthe tallest is at 8\n')

    def test_the_stubs_match_the_extension_and_reach_a_users_code(self):
        self.write('mypy.ini', f'[mypy]\ncache_dir = {BUILT / "mypy"}\n')
        self.python('-m', 'mypy.stubtest', '--mypy-config-file', 'mypy.ini', 'streamc._native')

        self.write('user.py', 'import streamc\n'
                              'run = streamc.load("k.kc").fir.simulate([1.0])\n'
                              'streamc.compile("", lanes=run.seconds)\n')
        self.assertRegex(self.python('-m', 'mypy', '--strict', '--no-error-summary', 'user.py', status=1),
                         r'^user.py:3: error: Argument "lanes" to "compile" has incompatible type "float".*\n$')


if __name__ == '__main__':
    main()
