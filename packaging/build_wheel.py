"""build_wheel.py VERSION FOLDER FILE...: packs the files of the Python package, which are under FOLDER, into a wheel there.

The wheel also gets libstreamc and the libraries that it needs, but for those that every Linux has. As auditwheel does,
this renames each after its contents, so that another package's copy of one is never taken for it, nor it for theirs.
"""
import base64
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIBRARIES = 'streamc.libs'

# Those that the manylinux standard lets a wheel count on.
EVERYWHERE = re.compile(r'(libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+|libz|ld-linux[\w-]*)\.so')
# Only a developer's build needs these, and its wheel is for that machine alone.
NEVER_PACKED = re.compile(r'libLLVM|libasan|libubsan')
# The Debian packages whose code is inside libstreamc.
LINKED_IN = ['llvm-19-dev', 'libjansson-dev', 'libcadical-dev']

METADATA = '''\
Metadata-Version: 2.1
Name: streamc
Version: {version}
Summary: A compiler for stream kernels: native code for NumPy arrays, and a simulator of VLIW stream processors
License: MIT
Classifier: License :: OSI Approved :: MIT License
Classifier: Operating System :: POSIX :: Linux
Classifier: Programming Language :: Python :: 3
Classifier: Programming Language :: Python :: Implementation :: CPython
Classifier: Topic :: Software Development :: Compilers
Classifier: Typing :: Typed
Requires-Python: >=3.11
Requires-Dist: numpy>=1.24,<3
Description-Content-Type: text/markdown

Write a kernel once, call it on NumPy arrays as vector code, and simulate it on a machine of your own design.

```python
import streamc
dsp = streamc.load("fir.kc")
y = dsp.fir(x)
```

The wheel includes LLVM and other libraries. Their licences are in its `licenses` folder.
'''

WHEEL = '''\
Wheel-Version: 1.0
Generator: streamc {version}
Root-Is-Purelib: false
Tag: {tag}
'''


def run(*words: str | Path) -> str:
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE).stdout


class Packer:
    """Gathers the wheel's files in a folder."""

    def __init__(self, folder: Path, extension: Path) -> None:
        self.folder = folder
        self.paths = {name: Path(path) for name, path in re.findall(r'(\S+) => (/.*) \(0x', run('ldd', extension))}
        self.new_names: dict[str, str] = {}
        self.is_portable = True

    def add(self, name: str | Path, contents: bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        return path

    def add_needs(self, binary: Path, search_path: str) -> None:
        """Packs the libraries that it needs, and points it to them. patchelf is reliable for one change at a time."""
        run('strip', '--strip-unneeded', binary)
        for needed in run('patchelf', '--print-needed', binary).split():
            if NEVER_PACKED.match(needed):
                self.is_portable = False
            elif not EVERYWHERE.match(needed):
                run('patchelf', '--replace-needed', needed, self.add_library(needed), binary)
        run('patchelf', '--set-rpath', search_path, binary)

    def add_library(self, name: str) -> str:
        if name not in self.new_names:
            contents = self.paths[name].read_bytes()
            self.new_names[name] = name.replace('.so', f'-{hashlib.sha256(contents).hexdigest()[:8]}.so', 1)

            copy = self.add(f'{LIBRARIES}/{self.new_names[name]}', contents)
            self.add_needs(copy, '$ORIGIN')
            run('patchelf', '--set-soname', copy.name, copy)
        return self.new_names[name]

    def add_licences(self, folder: str) -> None:
        """Debian's notice for each package that has code in the wheel, with the licences that those only refer to."""
        self.add(f'{folder}/LICENSE', (ROOT / 'LICENSE').read_bytes())
        packed = [self.paths[name].resolve().name for name in self.new_names if not name.startswith('libstreamc')]
        owners = [run('dpkg-query', '--search', f'*/{name}').split(':')[0] for name in packed]

        for package in LINKED_IN + owners:
            notice = Path('/usr/share/doc', package, 'copyright').read_bytes()
            self.add(f'{folder}/{package}.txt', notice)
            for name in re.findall(rb'/usr/share/common-licenses/[\w.-]*\w', notice):
                common = Path(os.fsdecode(name))
                if common.exists():
                    self.add(f'{folder}/{common.name}.txt', common.read_bytes())

    def tag(self) -> str:
        """The libraries were built against this system's glibc, so they may need one as new."""
        major, minor = platform.libc_ver()[1].split('.')[:2]
        system = f'manylinux_{major}_{minor}' if self.is_portable else 'linux'
        return f'cp311-abi3-{system}_{platform.machine()}'


def record_line(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b'=').decode()
    return f'{name},sha256={digest},{len(contents)}\n'


def write_archive(path: Path, folder: Path, about: str) -> None:
    """The same files give the same bytes. The metadata comes last, as the standard advises."""
    files = {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob('*') if file.is_file()}
    names = sorted(files, key=lambda name: (name.startswith(about), name))
    record = f'{about}/RECORD'
    files[record] = (''.join(record_line(name, files[name]) for name in names) + f'{record},,\n').encode()

    with zipfile.ZipFile(path, 'w') as archive:
        for name in [*names, record]:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if '.so' in name else 0o100644) << 16
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)


def main() -> None:
    version, built, *files = sys.argv[1:]
    about = f'streamc-{version}.dist-info'
    extension, = (Path(file) for file in files if file.endswith('.so'))

    with tempfile.TemporaryDirectory(dir=built) as temporary:
        packer = Packer(Path(temporary, 'files'), extension)
        for file in map(Path, files):
            packer.add(file.relative_to(built), file.read_bytes())
        packer.add_needs(packer.folder / extension.relative_to(built), f'$ORIGIN/../{LIBRARIES}')

        packer.add_licences(f'{about}/licenses')
        packer.add(f'{about}/METADATA', METADATA.format(version=version).encode())
        packer.add(f'{about}/WHEEL', WHEEL.format(version=version, tag=packer.tag()).encode())

        draft = Path(temporary, f'streamc-{version}-{packer.tag()}.whl')
        write_archive(draft, packer.folder, about)
        shutil.move(draft, Path(built, draft.name))


if __name__ == '__main__':
    main()
