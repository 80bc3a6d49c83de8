"""C as a source: how the commands take it, what is refused, and the limits. docs/c.md is what these check."""
import json
import re

from support import EXAMPLES, Case, main, pack, unpack

DSP = EXAMPLES / 'c/dsp.c'
KEEP = ['keep_above', 'n=4', 'least=2', 'x=1,5,2,7', 'y=9,9,9,9']
SCALE = 'void scale(int n, int *y) {\n    for (int i = 0; i < n; i++) y[i] *= GAIN;\n}\n'


class CCase(Case):
    def printed(self, source, *words):
        self.write('f.c', source)
        return ' '.join(self.output('run', 'f.c', '--on', 'interp', *words).split())


class Running(CCase):
    def test_every_engine_leaves_unwritten_elements_alone(self):
        for engine in 'interp', 'native', 'sim', 'gpu-emulated':
            with self.subTest(engine):
                self.assertEqual(self.output('run', DSP, *KEEP, '--on', engine).split(), 'y_out: 5 7 9 9 result: 2'.split())

    def test_out_takes_an_array_and_may_replace_its_input(self):
        self.write('y.bin', pack('i', [1, 2, 3]))
        self.assertEqual(self.printed(SCALE, '-DGAIN=2', 'n=2', 'y=y.bin', 'y.out=y.bin'), '')
        self.assertEqual(unpack('i', self.read_bytes('y.bin')), [2, 4, 3])

    def test_an_array_that_is_only_written_must_be_given(self):
        self.refused('run', DSP, *KEEP[:-1], saying="'y' has no value")

    def test_out_takes_an_array_that_is_only_read_too(self):
        self.streamc('run', DSP, *KEEP, '--on', 'interp', 'x.out=x.txt')
        self.assertEqual(self.read('x.txt').split(), ['1', '5', '2', '7'])

    def test_rows_follow_one_another(self):
        source = '''void f(int n, int m, const int a[n][m], int b[][2]) {
                        for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) b[j][i] = a[i][j]; }'''
        self.assertEqual(self.printed(source, 'n=2', 'm=3', 'a=1,2,3,4,5,6', 'b=0,0,0,0,0,0'), '1 4 2 5 3 6')

    def test_a_short_array_stops_the_run_at_its_line(self):
        for data, line in [('x=1,2,3,4 h=1,1 y=0,0', 14), ('x=1,2,3 h=1,1 y=0,0,0', 14), ('x=1,2,3,4 h=1 y=0,0,0', 13)]:
            with self.subTest(data):
                self.refused('run', DSP, 'fir', '--on', 'interp', 'n=3', 'taps=2', *data.split(), saying=f'dsp.c:{line}')

    def test_a_subscript_from_data_gives_the_last_element(self):
        source = 'void f(int n, const int *x, int *at) { for (int i = 0; i < n; i++) at[i] = x[at[i]]; }'
        self.assertEqual(self.printed(source, 'n=2', 'x=4,5,6', 'at=1,99'), '5 6')

    def test_names_that_the_language_has_a_use_for(self):
        source = '''struct record { int stream, loop; };
                    static const int min[2] = {1, 2};
                    static int peek(int cid) { return cid + min[cid & 1]; }
                    int program(int len, const int *kernel, int *range, int range_out, struct record uint, int result) {
                        int scatter = 0, LANES = 1, true = 2, i2 = 1, select = 0, in = 0, size$ = 0, half = 0;
                        for (int loop = 0; loop < len; loop++) {
                            range[loop] = peek(kernel[loop] + kernel[loop + 1]) + uint.loop + LANES + true + i2;
                            scatter += loop > range_out ? loop : range_out;
                        }
                        return scatter + result + select + in + size$ + half;
                    }'''
        printed = self.printed(source, 'program', 'len=2', 'kernel=1,2,4', 'range=0,0', 'range_out=5', 'uint=0,10', 'result=100',
                               'range.out=range.txt')
        self.assertEqual((printed, self.read('range.txt').split()), ('110', ['19', '21']))
        self.assertIn('istream<int> kernel_', self.output('build', 'f.c', '--emit', 'kc'))

    def test_a_struct_is_given_and_returned(self):
        source = 'struct P { int a; float b; }; struct P f(struct P p) { p.a++; p.b *= 2; return p; }'
        self.assertEqual(self.printed(source, 'p=1,1.5'), '2 3')

    def test_crlf_and_a_byte_order_mark(self):
        source = ('\ufefffloat f(int n, const float *x) {\r\n    float s = 0;\r\n#pragma omp simd \\\r\n reduction(+: s)\r\n'
                  '    for (int i = 0; i < n; i++) s += x[i];\r\n    return s;\r\n}\r\n')
        self.assertEqual(self.printed(source, 'n=2', 'x=1,2'), '3')
        self.assertIn('reduce_add', self.output('build', 'f.c', '--emit', 'kc'))

        self.write('g.c', '\ufeffvoid g(void) { goto end; end:; }\r\n')
        self.refused('check', 'g.c', saying='g.c:1:16: error')

    def test_libclang_and_isl_are_loaded_only_for_c(self):
        def loaded(path):
            return self.streamc('check', path, env={'LD_DEBUG': 'files'}).stderr
        self.assertRegex(loaded(DSP), r'(?s)file=libclang-19.*file=libisl')
        self.assertNotRegex(loaded(EXAMPLES / 'saxpy.kc'), 'libclang-|libisl')


class Files(CCase):
    MIXED = '''#include <stdio.h>
static int twice(int a) { return 2 * a; }
int sum(int a, int b) { return a + twice(b); }
int main(void) { printf("%d", sum(1, 2)); }
'''

    def test_other_functions_do_not_stop_the_named_one(self):
        self.assertEqual(self.printed(self.MIXED, 'sum', 'a=1', 'b=2'), '5')
        self.assertEqual(self.printed(self.MIXED, 'twice', 'a=4'), '8')
        self.streamc('build', 'f.c', 'sum', '--emit', 'kc')

    def test_run_takes_the_last_function_of_the_subset(self):
        self.assertEqual(self.printed(self.MIXED, 'a=1', 'b=2'), '5')

    def test_the_other_commands_take_all_that_are_not_static(self):
        self.write('f.c', self.MIXED)
        for command in 'check', 'report', 'build -o f.o':
            self.refused(*command.split(), 'f.c', saying=["f.c:4:18: error: cannot take 'main'", 'twice or sum'])
        self.streamc('check', 'f.c', 'sum')
        self.refused('check', 'f.c', 'main', saying="cannot take 'main'")

        self.write('f.c', self.MIXED.replace('int main', 'static int show'))
        self.assertEqual(re.findall(r'program (\w+)', self.output('build', 'f.c', '--emit', 'kc')), ['sum'])

    def test_no_such_function(self):
        self.write('f.c', 'int x;')
        self.refused('run', 'f.c', saying='f.c defines no function')
        self.assertIn('keep_above', self.streamc('run', DSP, 'keep_abvoe', status=None).stderr)

    def test_macros_with_and_without_a_value(self):
        self.assertEqual(self.printed(SCALE, '-D', 'GAIN=(1 + 2)', 'n=2', 'y=1,2'), '3 6')
        self.assertEqual(self.printed(SCALE, '-D', 'GAIN', 'n=2', 'y=1,2'), '1 2')
        self.refused('check', 'f.c', saying="f.c:2:41: error: use of undeclared identifier 'GAIN'")

    def test_headers_are_found_and_listed_for_make(self):
        self.write('inc/gain.h', '#include <stddef.h>\n#define GAIN gain()\nstatic inline int gain(void) { return 4; }\n')
        self.assertEqual(self.printed('#include "gain.h"\n' + SCALE, '-I', 'inc', 'n=1', 'y=2'), '8')
        self.refused('check', 'f.c', saying='give its folder with -I')

        self.streamc('build', 'f.c', '-Iinc', '-o', 'f.kc', '--depfile', 'f.d')
        self.assertEqual(self.read('f.d').replace('\\', '').split()[:3], ['f.kc:', 'f.c', 'inc/gain.h'])
        self.assertNotIn('stddef', self.read('f.d'))

    def test_source_is_written_only_by_emit_kc_and_never_over_the_c(self):
        self.write('f.c', SCALE)
        self.streamc('build', 'f.c', '-DGAIN=3', '-o', 'f.kc')
        self.assertEqual(self.output('run', 'f.kc', '--on', 'interp', 'n=1', 'y=2').split(), ['6'])

        self.refused('build', 'f.c', '-DGAIN=3', '--emit', 'ir', '-o', 'f.kc', saying='is source', status=2)
        for kind in 'kc', 'svm':
            self.refused('build', 'f.c', '-DGAIN=3', '--emit', kind, '-o', 'f.c', saying='would be replaced', status=2)

    def test_explore_varies_a_machine_and_a_macro(self):
        self.write('f.c', SCALE)
        points = json.loads(self.output('explore', 'f.c', '-DGAIN=3', 'n=64', 'y=random:64', '--vary', 'lanes=2,4',
                                        '--vary', 'GAIN=1,3', '--format', 'json'))['points']
        self.assertEqual(len(points), 4)
        self.assertGreater(len({point['cycles'] for point in points}), 2)

    def test_a_suite_takes_c(self):
        self.write('f.c', SCALE)
        self.write('suite.yaml', 'applications:\n- {file: f.c, entry: scale, defines: {GAIN: 3}, data: {n: 64, y: "random:64"}}\n')
        self.assertIn('scale.cycles', self.output('explore', '--suite', 'suite.yaml', '--vary', 'lanes=2,4', '--format', 'csv'))


# A function, whose second line is refused, and the advice.
REFUSED = [
    ('void f(int *y) {\n goto end; end: *y = 1; }', 'use `if`, `break`'),
    ('int f(int n) {\n return n ? f(n - 1) : 0; }', "'f' is recursive; write it as a loop"),
    ('static void g(int *); void f(int *y) { g(y); }\n static void g(int *y) { f(y); }', 'is recursive'),
    ('void f(int n) {\n int *p = malloc(n); }', 'pass the memory as a parameter'),
    ('int g(int); int f(int n) {\n return g(n); }', "'g' is not defined in this file; define it here"),
    ('void f(int n) {\n assert(n); }', '-D NDEBUG'),
    ('int seen; void f(int n) {\n seen = n; }', 'pass it as a parameter'),
    ('int f(void) { static int calls;\n return ++calls; }', "'calls' outlives the call"),
    ('extern const int t[4]; int f(void) {\n return t[1]; }', 'define it here'),
    ('void f(\n void *p) {}', 'give the pointer its real type'),
    ('int f(\n int **rows) { return **rows; }', 'pass one flat array'),
    ('struct S { int *p; }; int f(\n struct S s) { return *s.p; }', 'a parameter of its own'),
    ('int f(int *p) {\n return p ? *p : 0; }', 'pass a flag'),
    ('int f(int *p) {\n return p == NULL; }', 'use an index or a flag'),
    ('void f(int *a, int *b) { int *p = a;\n p = b; *p = 1; }', 'give each array its own pointer'),
    ('int f(int c, int *a, int *b) {\n return *(c ? a : b); }', 'choose between their elements'),
    ('int f(int *a, int *end) {\n return a < end; }', 'pass a length'),
    ('int f(float *x) {\n return *(int *)x; }', 'takes memory as another type'),
    ('\n int *f(int *x) { return x; }', 'return an index'),
    ('union U { int i; float f; }; int f(\n union U u) { return u.i; }', 'use a struct'),
    ('struct B { int b : 3; }; int f(\n struct B s) { return s.b; }', 'use plain fields'),
    ('struct __attribute__((packed)) P { char c; int i; }; int f(\n struct P *p) { return p->i; }', 'usual layout'),
    ('int f(\n volatile int *p) { return *p; }', 'drop `volatile`'),
    ('double f(\n long double x) { return x; }', 'use double'),
    ('float f(\n _Complex float z) { return __real__ z; }', 'a struct of two numbers'),
    ('int f(int n) {\n __int128 w = n; return w; }', 'use integers, float, double'),
    ('static int g(int a) { return a; } int f(int n) {\n int (*p)(int) = g; return p(n); }', 'call the function by its name'),
    ('\n int f(int n, ...) { return n; }', 'give it fixed ones'),
    ('void f(void) {\n __asm__("nop"); }', 'write plain C'),
    ('void f(int n, int *y) {\n memset(y, 0, n); }', 'a count times `sizeof`'),
    ('void f(float *y) {\n memset(y, 1, 8); }', 'assign the elements in a loop'),
    ('void f(int n, int *y) { switch (n) { case 0: do {\n case 1: *y++ = 1; } while (--n); } }', 'move it out to the `switch`'),
]


class Refusals(CCase):
    def test_each_has_its_line_and_advice(self):
        # One file, since each function is refused for itself.
        named = [re.sub(r'\b([fgSUBP]|seen|t)\b(?=[ (;\[])', rf'\g<1>{k}', source) for k, (source, _) in enumerate(REFUSED)]
        self.write('f.c', '#include <assert.h>\n#include <stdlib.h>\n#include <string.h>\n' + '\n'.join(named))
        errors = dict(re.findall(r"^f\.c:(\d+):\d+: error: cannot take 'f\d+': (.*)", self.refused('check', 'f.c', saying=[]), re.M))

        for k, (source, advice) in enumerate(REFUSED):
            with self.subTest(source):
                self.assertIn(advice, errors.get(str(5 + 2 * k), '').replace(f"{k}'", "'"))

    def test_a_refusal_in_a_header_points_there(self):
        self.write('g.h', 'static int g(int a) {\n    goto out;\n    out: return a;\n}\n')
        self.write('f.c', '#include "g.h"\nint f(int a) { return g(a); }')
        self.refused('run', 'f.c', 'f', 'a=1', saying=["g.h:2:5: error: cannot take 'f'", 'goto out;'])


def loop_of(lines, count):
    return 'void f(int n, int *y, const int *x) {\nfor (int i = 0; i < n; i++) {\nint t = 0;\n' + ''.join(
        lines.format(k=k) + '\n' for k in range(count)) + 'y[i] += t; } }'


class Limits(CCase):
    def test_a_thousand_statements_are_one_kernel(self):
        self.assertEqual(self.printed(loop_of('t += x[i + {k}] * 2;', 1000), 'n=1', 'x=' + ','.join(['1'] * 1000), 'y=1'), '2001')
        self.assertEqual(self.output('build', 'f.c', '--emit', 'kc').count('The loop of line'), 1)

    def test_a_loop_with_too_many_writes_stays_on_the_host(self):
        self.assertEqual(self.printed(loop_of('y[i] += {k};', 300), 'n=1', 'x=0', 'y=0'), str(sum(range(300))))
        self.assertIn('it passes the limit of 2048 accesses to arrays, and 256 writes', self.output('report', 'f.c', '--on', 'native'))

    def test_a_table_of_65536_constants(self):
        numbers = ', '.join(f'-{k}.5' for k in range(65536))
        source = f'static const float t[] = {{{numbers}}};\nvoid f(int n, float *y) {{ while (n--) y[n] = t[(int)y[n]]; }}'
        self.assertEqual(self.printed(source, 'n=2', 'y=3,65535'), '-3.5 -65535.5')

    def test_cases_that_fall_through_are_not_copied(self):
        source = 'int f(int a) { int t = 0;' + 'switch (a) { case 0: t++; case 1: t++; case 2:' * 30 + 't++;' + '}' * 30 + 'return t; }'
        self.assertEqual(self.printed(source, 'a=1'), '31')

    def test_what_passes_a_limit_is_refused_with_it(self):
        doubling = ''.join(f'static inline void g{k + 1}(int *y) {{ g{k}(y); g{k}(y); }}\n' for k in range(40))
        self.write('g.h', 'static inline void g0(int *y) { ++*y; }\n' + doubling)
        for body, limit in [('for (int i = 0; i < 2; i++)' * 17 + '++*y;', 'loops nest deeper than the limit of 16'),
                            ('*y = ' + '*y + ' * 500 + '1;', 'nests deeper than the limit of 400'),
                            ('if (*y == 1) return;' * 401, 'limit of 400 `break`s'),
                            ('static const char t[1 << 21] = {1}; *y = t[*y];', 'limit of 1048576 bytes'),
                            ('g40(y);', 'limit of 50000 statements and expressions')]:
            with self.subTest(limit):
                self.write('f.c', f'#include "g.h"\nvoid f(int *y) {{ {body} }}')
                self.refused('check', 'f.c', saying=limit)


if __name__ == '__main__':
    main()
