"""Filters in C whose number of taps is a parameter. A cluster takes them a few taps at a time."""
import random

from support import Case, main, pack

HEAD = '(int n, int taps, const float *x, const float *h, float *y)'
FILTERS = {
    'correlate': 'for (int i = 0; i < n; i++) { float s = 0; for (int k = 0; k < taps; k++) s += h[k] * x[i + k]; y[i] = s; }',
    'convolve': 'for (int i = taps; i < n; i++) for (int k = 0; k < taps; k++) y[i] += h[k] * x[i - k];',
    'symmetric': '''for (int i = 20; i < n; i++) {
        float gain = x[i] + 1, s = -0.0f; int above = 0;
        for (int k = taps; k > 0; k--) { float pair = x[i - k] + x[i + k]; s = s / 2 + gain * pair; above += pair > h[k]; }
        if (above & 1) y[i] = s; }''',
    'square': '''for (int i = 0; i < n; i++) { float s = 0;
        for (int r = 0; r < taps % 4; r++) for (int k = 0; k < taps; k++) s += h[r * taps + k] * x[r * 30 + i + k];
        y[i] = s; }''',
}


class Tiles(Case):
    def setUp(self):
        super().setUp()
        self.write('f.c', ''.join(f'void {name}{HEAD} {{ {body} }}\n' for name, body in FILTERS.items()))
        chooser = random.Random(1)
        for name, count in ('x', 4200), ('h', 64), ('y', 4096):
            self.write(f'{name}.bin', pack('f', (chooser.uniform(-1, 1) for _ in range(count))))

    def result(self, file, name, n, taps, *words):
        out = 'y.out' if file.endswith('.c') else 'y_out'
        self.streamc('run', file, name, f'n={n}', f'taps={taps}', 'x=x.bin', 'h=h.bin', 'y=y.bin', f'{out}=out.bin', *words)
        return self.read_bytes('out.bin')

    def test_the_bits_are_those_of_the_plain_loop(self):
        for name, machine in zip(FILTERS, ['merrimac', 'imagine'] * 2):
            self.streamc('build', 'f.c', name, '--machine', machine, '-o', 'f.uc')
            for n, taps in (601, -1), (601, 1), (601, 7), (601, 8), (601, 9), (601, 19), (40, 9):
                with self.subTest(name, n=n, taps=taps):
                    self.assertEqual(self.result('f.uc', name, n, taps), self.result('f.c', name, n, taps, '--on', 'interp'))

    def test_no_tap_is_gathered_from_memory(self):
        for name in FILTERS:
            self.result('f.c', name, 4096, 17, '--machine', 'merrimac', '--stats', 'stats.json')
            with self.subTest(name):
                self.assertLess(self.read_json('stats.json')['memory_words'], 17 * 4096)


if __name__ == '__main__':
    main()
