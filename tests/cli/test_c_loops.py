"""What each kind of loop in C becomes, as `--emit kc` and the remarks show it. test_c_random.py checks the results."""
import re

from support import Case, main

PARAMETERS = 'int n, int m, const int *index, const float *x, float *y, int *h'
LOOP = 'for (int i = 0; i < n; i++)'
PRELUDE = '''#include <math.h>
struct Pair { int at; float value; };
static int larger(int a, int b) { if (a > b) return a; return b; }
static long cell(int row, int column, int width) { return (long)row * width + column; }
'''


class LoopCase(Case):
    def sources(self, bodies):
        """The source that each body becomes. They share a file, which is parsed once."""
        self.write('f.c', PRELUDE + ''.join(f'void f{k}({PARAMETERS}) {{\n{body}\n}}\n' for k, body in enumerate(bodies)))
        return re.findall(r'.*?^program .*?^}', self.output('build', 'f.c', '--emit', 'kc'), re.M | re.S)

    def check(self, lanes, cases):
        """`lanes` is 'all', 'one', or None for no kernel. Each case is a body, and parts of what it becomes."""
        for (body, *parts), source in zip(cases, self.sources([case[0] for case in cases]), strict=True):
            with self.subTest(body):
                found = None if '\nkernel ' not in source else 'one' if 'lanes(1)' in source else 'all'
                self.assertEqual(found, lanes, source)
                for part in parts:
                    self.assertIn(part, ' '.join(source.split()))


class Loops(LoopCase):
    def test_reads_and_writes(self):
        self.check('all', [
            (f'{LOOP} y[i] = x[i + 2];', 'x[2:n + 2]', 'istream<float> x, ostream<float> y_new'),
            (f'{LOOP} y[i] = x[3 * i + 1];', 'strided(x[1:'),
            (f'{LOOP} *y++ = *x++;', 'x[:n]'),
            (f'{LOOP} y[i] = x[2 * i] * x[2 * i + 1];', 'bitcast<float_x2>(x[:'),
            ('for (int i = 1; i < n; i++) y[i] = x[i - 1] + x[i + 1];', 'peek(x_window, 2)'),
            (f'{LOOP} {{ float s = 0; for (int k = 0; k < m; k++) s += x[i + k]; y[i] = s; }}', 'peek(x_window, k)'),
            (f'{LOOP} y[i] = x[index[i]];', 'const float x[]'),
            (f'{LOOP} y[i] = index[i] ? x[i] : 0;', 'const float x[]'),
            (f'{LOOP} y[index[i]] = x[i];', 'scatter(y_out'),
            (f'{LOOP} h[index[i]]++;', 'scatter_add(h_out'),
            (f'{LOOP} y[index[i]] += x[i];', 'scatter_add(y_out'),
            (f'int k = 0; {LOOP} if (x[i] > 0) y[k++] = x[i];', 'if (x_i > 0.0f) y_kept << x_i'),
            (f'int k = 0; {LOOP} if (y[i] > 0) y[k++] = y[i];', 'y_kept <<'),
            (f'struct Pair p[n]; int k = 0; {LOOP} if (x[i] > 0) {{ p[k].at = i; p[k].value = x[i]; k++; }} *h = p[0].at;', 'p_kept <<'),
            (f'{LOOP} y[cell(m, i, n)] += x[cell(m, i, n)];', 'istream<float> y'),
            (f'{LOOP} y[i] = y[i + 1];',),
            (f'{LOOP} {{ float v = x[i]; while (v > 1) v /= 2; y[i] = sqrtf(v); }}', 'while (v > 1.0f)', 'sqrt(v)'),
        ])

    def test_integer_reductions_and_flags(self):
        self.check('all', [(f'int s = m; {LOOP} {update}; *h = s;', part) for update, part in [
            ('s += index[i]', 'reduce_add'), ('s *= index[i]', 'comm('), ('s ^= index[i]', 'comm('), ('s |= index[i]', 'comm('),
            ('if (index[i] > s) s = index[i]', 'reduce_max'), ('s = s < index[i] ? s : index[i]', 'reduce_min'),
            ('if (x[i] < 0) s = 1', 'any('), ('s = larger(s, index[i])', 'reduce_max')]] + [
            (f'_Bool all = 1, any = 0; {LOOP} {{ all &= x[i] > 0; any |= index[i]; }} *h = all + any;',)])

    def test_records_last_values_and_delays(self):
        self.check('all', [
            (f'float s = 0; {LOOP} if (x[i] > s) s = x[i]; *y = s;', 'reduce_max(s)', 'reduce_min(s < s_overall'),
            (f'float s = 0; {LOOP} if (index[i] && x[i] <= s) {{ s = x[i]; m = i; }} *h = m;', 'm = comm(m, s_lane)'),
            (f'{LOOP} if (x[i] < 0) m = i; *h = m;', 'reduce_max(m_round)'),
            (f'float a = 0, b = 0; {LOOP} {{ y[i] = x[i] + a + b; b = a; a = x[i]; }}', 'peek(x_window, 2)'),
            (f'float a = 0; {LOOP} {{ float b = y[i]; y[i] -= a; a = b; }}', 'y_before'),
            (f'{LOOP} {{ y[i] = x[i] - *h; *h = x[i]; }}', 'peek(x_window, 1)'),
            (f'{LOOP} if (x[i] < x[m]) m = i; *h = m;', 'reduce_min(record')])
        self.check('one', [
            (f'float s = 0; {LOOP} if (x[i] > s) {{ s = x[i]; m++; }} *h = m;',),
            (f'float s = 0; {LOOP} if (x[i] > s) {{ s = x[i]; m = index[i]; }} *h = m;',),
            (f'float s = 0; {LOOP} s = s > x[i] ? s : x[i]; *y = s;',)])

    def test_edges_are_cut_off(self):
        self.check('all', [(f'{LOOP} {{ float s = 0; {taps} s += x[i - k]; y[i] = s; }}', 'peek(x_window') for taps in [
            'for (int k = 0; k < m; k++) if (i >= k)', 'for (int k = 0; k < m && k <= i; k++)',
            'for (int k = 0; k < m; k++) if (i - k >= 0 && i - k < n - 9)']] + [
            (f'{LOOP} y[i] = x[i < n - 1 ? i + 1 : i] - x[larger(i - 1, 0)];', 'peek(x_window, 2)')])

    def test_a_stride_is_tested_for_zero(self):
        self.check('all', [(f'{LOOP} y[i * m] *= 2;', 'if (m != 0)')])

    def test_any_loop_that_counts(self):
        self.check('all', [(body,) for body in [
            'while (n--) *y++ = *x++;', 'int i = 0; do y[i] = x[i]; while (++i < n);',
            'for (float *end = y + n; y != end; y++) *y *= 2;', 'for (int i = n - 1; i >= 0; i--) y[i] = x[i];',
            'for (unsigned long i = 0; i <= n; i += m) y[i] = 1;', 'for (unsigned char i = 0; i < n; i++) y[i] = i;']])

    def test_linear_tests_and_fields(self):
        self.check('all', [('for (int i = 0; 2 * i + 1 < n; i++) y[i] = x[i];',), ('for (int i = 0; i + m <= n; i++) y[i] = x[i];',),
                           ('struct Pair p[n]; for (int i = 1; i < n; i++) p[i].value = p[i - 1].at; *y = p[1].value;',)])

    def test_one_lane_names_the_dependence(self):
        self.check('one', [
            (f'float s = 0; {LOOP} y[i] = s = s / 2 + x[i];', '`s` is carried from one round to the next'),
            ('for (int i = 8; i < n; i++) y[i] += y[i - 8];', '`y[i - ', 'is carried'),
            (f'{LOOP} {{ if (x[i] < 0) break; y[i] = x[i]; }}', 'a round may leave it early', 'x >> x_i'),
            ('while (*x) *y++ = *x++;', 'the number of its rounds is not known'),
            (f'float s = 0; {LOOP} s += x[i]; *y = s;', 'a `reduction` clause of `#pragma omp simd` would let it be reordered'),
        ])

    def test_the_host_has_the_rest(self):
        self.check(None, [('for (int i = 9; i < n; i++) y[i] += y[i - 9];',), (f'{LOOP} y[i] += y[index[i]];',)])

    def test_nests(self):
        product = 'y[i * n + j] += x[i * n + k] * x[k * n + j];'
        self.check('all', [(''.join(f'for (int {v} = 0; {v} < n; {v}++) ' for v in order) + product, 'for (int k = 0;')
                           for order in ('ijk', 'ikj', 'kji')] + [
            ('for (int j = 0; j < m; j++) for (int i = 1; i < n; i++) y[i * m + j] += y[(i - 1) * m + j];',),
            ('for (int i = 1; i < n; i++) { y[i] = h[i - 1]; h[i] = index[i] + h[i + 1]; }',),
            (f'{LOOP} y[i] /= y[m];',),
        ])


class Pragmas(LoopCase):
    UNPROVED = f'\n{LOOP} y[index[i]] *= 2;'
    SUM = f'\n{LOOP} s += x[i];\n*y = s;'

    def test_they_vouch_for_what_cannot_be_proved(self):
        self.check('all', [(f'#pragma {words}{self.UNPROVED}',) for words in
                           ['omp parallel for', 'omp for', 'omp simd', 'res parallel', 'GCC ivdep', 'clang loop vectorize(assume_safety)',
                            ' omp  parallel for schedule(static) // why']])

    def test_any_line_ends(self):
        for end in '\r\n', '\r':
            self.write('f.c', f'void f({PARAMETERS}) {{\n#pragma omp \\\n simd\n{self.UNPROVED}\n}}\n'.replace('\n', end))
            self.assertIn('scatter(y_out', self.output('build', 'f.c', '--emit', 'kc'))

    def test_some_are_ignored(self):
        self.check(None, [(self.UNPROVED,), (f'#pragma omp simd safelen(4){self.UNPROVED}',),
                          (f'#pragma omp for ordered{self.UNPROVED}',), (f'_Pragma("omp simd"){self.UNPROVED}',),
                          (f'#if 0\n#pragma omp simd\n#endif{self.UNPROVED}',), (f'// #pragma omp simd{self.UNPROVED}',),
                          (f'/*\n#pragma omp simd */{self.UNPROVED}',),
                          (f'#pragma omp parallel for\n{LOOP} {{\n#pragma omp atomic\ny[index[i]] *= 2; }}',)])

    def test_a_plain_dependence_is_kept(self):
        self.check('one', [('#pragma omp simd\nfor (int i = 1; i < n; i++) y[i] += y[i - 1];',),
                           (f'float s = 0;\n#pragma omp simd{self.SUM}',)])

    def test_floats_are_reordered_by_name(self):
        self.check('all', [(f'float s = 0;\n#pragma omp simd reduction(+: s){self.SUM}', 'reduce_add'),
                           (f'float s = 1;\n#pragma omp simd reduction(*: s){self.SUM.replace("+=", "*=")}',),
                           (f'float s = 0;\n#pragma omp simd reduction(max: s)\n{LOOP} s = fmaxf(s, x[i]);\n*y = s;', 'reduce_max'),
                           (f'float s = 0;\n#pragma omp simd reduction(min: s)\n{LOOP} if (x[i] < s) s = x[i];\n*y = s;', 'reduce_min')])

    def test_a_private_array(self):
        body = f'\n{LOOP} {{ a[0] = x[i]; a[1] = 1; y[i] = a[index[i] & 1]; }}'
        self.check('all', [(f'float a[2];\n#pragma omp parallel for private(a){body}',)])

    def test_a_reordered_sum_depends_on_the_lanes_but_not_the_engine(self):
        self.write('f.c', f'float f(int n, const float *x) {{ float s = 0;\n#pragma omp simd reduction(+: s)\n{LOOP} s += x[i];\nreturn s; }}')

        def total(*words):
            return self.output('run', 'f.c', 'n=4', 'x=1e8,1,-1e8,1', *words).strip()
        self.assertEqual([total('--lanes', 2, '--on', engine) for engine in ('interp', 'native', 'sim')], ['2'] * 3)
        self.assertEqual(total('--lanes', 1, '--on', 'interp'), '1')


class Reports(Case):
    def test_they_point_to_the_lines_of_the_c(self):
        self.write('f.c', f'''void f({PARAMETERS}) {{
    {LOOP}
        y[i] = x[i];
    for (int i = 1; i < n; i++)
        h[i] *= h[i - 1];
    {LOOP}
        y[i] += y[index[i]];
}}''')
        for engine in 'sim', 'native':
            report = ' '.join(self.output('report', 'f.c', '--on', engine).split())
            self.assertRegex(report, r'f\.c:2: ((?!f\.c).)*loop becomes a kernel, with its rounds spread over the lanes')
            self.assertRegex(report, r'f\.c:4: ((?!f\.c).)*loop becomes a kernel with `lanes\(1\)`.{0,40}`h\[i - 1\]` is carried')
            self.assertRegex(report, r'f\.c:6: loop stays on the host.{0,40}`y\[index\[i\]\]` may read what `y\[i\]` has written')

    def test_the_source_has_the_names_of_the_c(self):
        self.write('f.c', '''typedef struct { float red, green; } Colour;
static const float weights[2] = {0.25f, 0.75f};
static float blend(Colour c) { return c.red * weights[0] + c.green * weights[1]; }
void shade(int count, const Colour *pixels, float *grey) {
    for (int at = 0; at < count; at++) { float level = blend(pixels[at]); grey[at] = level * level; }
}''')
        source = self.output('build', 'f.c', '--emit', 'kc')
        for part in ['record Colour {', 'const float weights[2] = {0.25f, 0.75f};', 'float blend(Colour c) {',
                     '// The loop of line 5.', 'float level = blend(pixels_at);', 'program shade(int count, istream<Colour> pixels']:
            self.assertIn(part, source)


if __name__ == '__main__':
    main()
