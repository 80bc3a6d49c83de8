"""C against the C compiler: a few random functions, the corners that are written by hand, and proof that a difference is seen."""
import re
import sys

from support import ROOT, STREAMC, Case, main

HARNESS = ROOT / 'tests/c'


class AgainstTheCompiler(Case):
    def compare(self, *words, streamc=STREAMC, status=0):
        done = self.command(sys.executable, HARNESS / 'run', '--streamc', streamc, *words, status=None)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def test_random_functions_on_every_engine(self):
        counts = dict(re.findall(r'([\w-]+) (\d+)', self.compare('--count', 20).partition('compared:')[2]))
        self.assertEqual(len(counts), 7)
        self.assertGreater(int(counts['object']), 15)

    def test_corners(self):
        self.assertRegex(self.compare('--source', HARNESS / 'corners.txt', '--engines', 'object'), r'\d\d passed')

    def test_loops_with_more_streams_than_a_machine_allows(self):
        self.assertIn('imagine 3', self.compare('--source', HARNESS / 'wide.txt', '--engines', 'imagine'))

    def test_a_wrong_element_and_a_stray_access_are_seen(self):
        # This streamc compiles other C than the C compiler does.
        crooked = self.write('crooked', f'#!/bin/sh\nexec {STREAMC} "$@" -D MORE=1\n')
        crooked.chmod(0o755)
        self.write('f.txt', '''#ifndef MORE
#define MORE 0
#endif
void wrong(int n, int *y) {
    for (int i = 0; i < n; i++) y[i] = i == 4 ? MORE : 0;
}
int stray(int n, const int *x) {
    int sum = 0;
    for (int i = -MORE; i < n; i++) sum += i < 0 ? x[i] > 99 : x[i];
    return sum;
}''')
        printed = self.compare('--source', 'f.txt', '--engines', 'object', streamc=crooked, status=1)
        self.assertIn('wrong: object differs: in y[0:], element 4 is (1,), and not (0,)', printed)
        self.assertIn('stray: object gets SIGSEGV', printed)


if __name__ == '__main__':
    main()
