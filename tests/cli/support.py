"""What the command-line tests share. `python3 tests/cli/test_NAME.py` runs one file; STREAMC names the binary."""
import json
import os
import pathlib
import struct
import subprocess
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[2]
STREAMC = pathlib.Path(os.environ.get('STREAMC', ROOT / 'build/streamc')).resolve()
EXAMPLES = ROOT / 'examples'
CONFORMANCE = ROOT / 'tests/conformance'
MACHINES = sorted(path.stem for path in (ROOT / 'machines').glob('*.yaml'))
# Set by `make sanitize`, whose binary cannot run under a limit on address space.
SANITIZED = bool(os.environ.get('STREAMC_SANITIZED'))
TIMEOUT = 300


def pack(code, values):
    """Values as the bytes of a .bin file; `code` is the struct module's, such as 'i' or 'f'."""
    values = list(values)
    return struct.pack(f'<{len(values)}{code}', *values)


def unpack(code, data):
    return [value for value, in struct.iter_unpack(f'<{code}', data)]


class Case(unittest.TestCase):
    """Each test has an empty folder, `self.folder`, in which its commands run."""

    maxDiff = None

    @classmethod
    def class_folder(cls):
        """An empty folder for what all the tests of a class share."""
        folder = tempfile.TemporaryDirectory(prefix='streamc-')
        cls.addClassCleanup(folder.cleanup)
        return pathlib.Path(folder.name)

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix='streamc-')
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def write(self, name, contents):
        """Writes text or bytes, and gives the path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def read(self, name):
        return (self.folder / name).read_text()

    def read_bytes(self, name):
        return (self.folder / name).read_bytes()

    def read_json(self, name):
        return json.loads(self.read(name))

    def command(self, *words, status=0, env=None, **options):
        """Runs any program, checks its status unless that is None, and gives the CompletedProcess.

        `env` adds to the environment. Other options go to subprocess.run; `text=False` gives bytes.
        """
        words = [str(word) for word in words]
        usual = dict(cwd=self.folder, text=True, timeout=TIMEOUT, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if 'input' not in options:
            usual['stdin'] = subprocess.DEVNULL
        done = subprocess.run(words, env=os.environ | (env or {}), **usual | options)
        if status is not None:
            self.assertEqual(done.returncode, status, f'{" ".join(words)}\n{done.stderr}')
        return done

    def streamc(self, *words, **options):
        return self.command(STREAMC, *words, **options)

    def output(self, *words, **options):
        """The standard output of a streamc command that succeeds."""
        return self.streamc(*words, **options).stdout

    def refused(self, *words, saying, status=1, **options):
        """Checks that streamc fails with a message that holds `saying`, a string or several, and gives it."""
        message = self.streamc(*words, status=status, **options).stderr
        for part in [saying] if isinstance(saying, str) else saying:
            self.assertIn(part, message)
        return message


main = unittest.main
