"""The Python package as it is in the build tree, for the tests that import it."""
import os
import subprocess
import sys
import warnings

from support import SANITIZED, STREAMC, Case

BUILT = STREAMC.parent / 'python'

# A sanitizer must be the first library of its process, and Python itself leaks.
if SANITIZED and 'libasan' not in os.environ.get('LD_PRELOAD', ''):
    first = [subprocess.check_output(['gcc', f'-print-file-name={name}'], text=True).strip() for name in ('libasan.so', 'libstdc++.so')]
    os.execve(sys.executable, sys.orig_argv, os.environ | {'LD_PRELOAD': ' '.join(first), 'ASAN_OPTIONS': 'detect_leaks=0:exitcode=86'})

os.environ['STREAMC_CACHE'] = 'off'
sys.path.insert(0, str(BUILT))
import streamc


class PackageCase(Case):
    """A warning that a test does not expect is an error."""

    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter('error')

    def assertSame(self, got, wanted):
        """Arrays of one dtype, shape and values."""
        self.assertEqual((got.dtype, got.shape), (wanted.dtype, wanted.shape))
        self.assertTrue((got == wanted).all(), f'{got} != {wanted}')

    def assertRefused(self, kind, saying, function, /, *arguments, **named):
        with self.assertRaises(kind) as caught:
            function(*arguments, **named)
        self.assertIn(saying, str(caught.exception))
        return caught.exception
