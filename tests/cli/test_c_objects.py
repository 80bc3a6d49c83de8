"""Objects made from C, in place of the C compiler's: prototypes, the ABI, the header, and the C library's functions."""
import platform
import re
import signal

from support import EXAMPLES, Case, main

ARM = ['clang-19', '--target=aarch64-linux-gnu'], ['qemu-aarch64', '-L', '/usr/aarch64-linux-gnu'], ['--cpu', 'aarch64']
HERE = ['cc'], [], []
INCLUDES = ''.join(f'#include <{name}.h>\n' for name in 'fenv float math stdbool stdio stdlib string'.split())


class ObjectCase(Case):
    def run_with(self, source, caller, target=HERE, status=0):
        """Links the C compiler's functions, and streamc's with `s_` before their names, to a caller; and runs that."""
        compiler, emulator, options = target
        self.write('f.c', INCLUDES + source)
        self.write('main.c', '#include "f.c"\n#define THEIRS(f) ({ extern __typeof__(f) s_##f; s_##f; })\n'
                             '#define CHECK(holds) if (!(holds)) printf("%s\\n", #holds)\n' + caller)
        self.streamc('build', 'f.c', '-o', 'f.o', '--prefix', 's_', *options)
        self.command(*compiler, '-w', '-ffp-contract=off', '-fno-builtin', 'main.c', 'f.o', '-o', 'main', '-lm', '-pthread')
        done = self.command(*emulator, './main', status=status, env={'STREAMC_THREADS': '3'})
        return done.stdout + done.stderr


STRUCTS = ['char a;', 'char a, b[2];', 'short a; char b;', 'int a; float b;', 'float a;', 'float a, b;', 'float a, b[2];',
           'float a, b[3];', 'float a, b[4];', 'double a, b;', 'double a, b[3];', 'double a; int b;', 'long a; float b;',
           'float a; double b;', 'int a, b[2];', 'long a, b;', 'long a, b[2];', 'char a; struct { short c; float d; } b;']


class Calls(ObjectCase):
    def check_abi(self, target):
        source = 'enum Mode { LOW = -1, HIGH }; long narrow(signed char a, unsigned short b, bool c, enum Mode d, char e) {'
        source += ' return a * 1000000L + b * 10 + c + d * (e > 0); }\nsigned char low(int a) { return a; }\n'
        caller = 'CHECK(narrow(-3, 65535, 2, LOW, 200) == THEIRS(narrow)(-3, 65535, 2, LOW, 200)); CHECK(THEIRS(low)(511) == -1);'
        for k, fields in enumerate(STRUCTS):
            # The second struct finds too few registers left.
            source += f'''typedef struct {{ {fields} }} S{k};
                S{k} pass{k}(S{k} p, int i, int j, int *out, float x, float y, double z, float w, double v, S{k} q, long last) {{
                    *out = p.a + 2 * i + 3 * j + 4 * x + 5 * y + 6 * z + 7 * w + 8 * v + 9 * last; q.a += p.a; return q; }}\n'''
            caller += f'''{{ S{k} p = {{1, 2}}, q = {{3, 4, 5, 6, 7}}; int out;
                S{k} r = THEIRS(pass{k})(p, 1, 2, &out, 3, 4, 5, 6, 7, q, 8);
                CHECK(out == 241 && r.a == 4 && {k} >= 0);'''
            caller += 'CHECK(!memcmp(&r.b, &q.b, sizeof r.b));' * (' b' in fields and 'struct' not in fields) + '}\n'
        self.assertEqual(self.run_with(source, f'int main(void) {{ {caller} }}', target), '')

    def test_structs_of_each_class_by_value(self):
        self.check_abi(HERE)

    def test_structs_of_each_class_on_aarch64(self):
        self.check_abi(ARM)

    def test_overlap_threads_and_the_callers_rounding(self):
        source = 'void add(int n, float *y, const float *x) { for (int i = 0; i < n; i++) y[i] = x[i] / 3 + x[i + 1]; }'
        caller = '''enum { N = 1 << 20 }; float a[2 * N + 1], b[2 * N + 1];
            int main(void) {
                for (int at = 0; at < 4; at++) {
                    int from = (int[]){N, 0, 1, 0}[at], to = (int[]){0, 0, 0, 2}[at];
                    for (int i = 0; i <= 2 * N; i++) a[i] = b[i] = i % 1000;
                    add(N, a + to, a + from);
                    fesetround(FE_UPWARD);
                    THEIRS(add)(N, b + to, b + from);
                    CHECK(fegetround() == FE_UPWARD && !memcmp(a, b, sizeof a));
                    fesetround(FE_TONEAREST);
                }
                THEIRS(add)(0, NULL, NULL);
            }'''
        self.assertEqual(self.run_with(source, caller), '')

    def test_one_array_for_input_and_output(self):
        # A reordered sum shows that the kernel ran, and not the scalar code.
        source = '''float halve(int n, const float *x, float *y) { float s = 0;
            #pragma omp simd reduction(+: s)
            for (int i = 0; i < n; i++) { s += x[i]; y[i] = x[i] / 2; } return s; }'''
        caller = '''enum { N = 1003 }; float x[N], y[N], z[N];
            int main(void) {
                for (int i = 0; i < N; i++) x[i] = i ? 1 : 1e8;
                float apart = THEIRS(halve)(N, x, y);
                CHECK(apart != halve(N, x, z));
                CHECK(THEIRS(halve)(N, x, x) == apart && !memcmp(x, z, sizeof x));
            }'''
        self.assertEqual(self.run_with(source, caller), '')

    def test_a_bound_that_the_loop_overwrites_through_an_equal_pointer(self):
        source = 'void f(const int *x, int *y, int *z) { for (int i = 0; i < x[0]; i++) { z[i] = 1; y[0] = 3; } }'
        caller = 'int main(void) { int a[1] = {40}, z[40] = {0}; THEIRS(f)(a, a, z); CHECK(z[2] && !z[3]); }'
        self.assertEqual(self.run_with(source, caller), '')

    def test_each_round_runs_once_for_any_lanes(self):
        source = 'void f(int n, const int *restrict at, int *restrict y) { for (int i = 0; i < n; i++) y[at[i]] += 1; }'
        caller = '''int main(void) { int at[99], y[99] = {0};
            for (int i = 0; i < 99; i++) at[i] = i;
            for (int n = 0; n < 99; n++) THEIRS(f)(n, at, y);
            for (int i = 0; i < 99; i++) CHECK(y[i] == 98 - i); }'''
        for lanes in 1, 2, 64:
            self.assertEqual(self.run_with(source, caller, (['cc'], [], ['--lanes', lanes])), '')

    def test_nothing_is_stored_that_the_c_does_not_store(self):
        # Another thread might be writing it. Here it is on a page that may only be read.
        source = '''typedef struct { float x; short tags[2]; double kept; } P;
            void floor_at(int n, float *y) { for (int i = 0; i < n; i++) if (y[i] < 0) y[i] = 0; }
            void bytes(int n, signed char *y) { for (int i = n - 1; i >= 0; i--) if (y[i] < 0) y[i] += 5; }
            void pairs(int n, float *y) { for (int i = 0; i < n; i++) if (y[2 * i] < y[2 * i + 1]) y[2 * i] = y[2 * i + 1] = 1; }
            void running(int n, float *y) { for (int i = 1; i < n; i++) if (y[i] < y[i - 1]) y[i] = y[i - 1]; }
            void total(int n, const float *x, float *y) { if (*y < 9) for (int i = 0; i < n; i++) if (x[i] < 0) *y += x[i]; }
            void move(int n, P *p) { for (int i = 0; i < n; i++) { p[i].x += p[i].kept; p[i].tags[i & 1]++; } }
            void one(P *p) { p->x = p->kept; }'''
        caller = '''#include <sys/mman.h>
            int main(void) {
                enum { HALF = 1 << 16 };
                char *low = mmap(0, 2 * HALF, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *high = low + HALF;
                float *y = (float *)high;
                P *end = (P *)(high + sizeof(double));
                end[-1].kept = 0;
                mprotect(high, HALF, PROT_READ);
                for (int n = 250; n <= 256; n += 3) {
                    y[-1] = -2; THEIRS(floor_at)(n, y - 3); CHECK(y[-1] == 0);
                    high[-1] = -2; THEIRS(bytes)(n, (signed char *)high - 3); CHECK(high[-1] == 3);
                    y[-2] = -2; THEIRS(pairs)(n, y - 2); CHECK(y[-1] == 1);
                    y[-2] = 0; y[-1] = -2; THEIRS(running)(n, y - 2); CHECK(y[-1] == 0);
                    THEIRS(total)(n, y + 1, y);
                    end[-1].tags[~n & 1] = 4; THEIRS(move)(n, end - n); CHECK(end[-1].tags[~n & 1] == 5);
                    end[-1].x = 1; THEIRS(one)(end - 1); CHECK(end[-1].x == 0);
                }
            }'''
        others = [(['cc'], [], ['--cpu', 'x86-64'])] * (platform.machine() == 'x86_64')
        for target in HERE, ARM, *others:
            self.assertEqual(self.run_with(source, caller, target), '')

    def test_an_array_that_is_too_long_aborts(self):
        source = 'void clear(size_t n, char *y) { for (size_t i = 0; i < n; i++) y[i] = 0; }'
        printed = self.run_with(source, 'int main(void) { THEIRS(clear)(1UL << 31, NULL); }', status=-signal.SIGABRT)
        self.assertIn('clear, as compiled by streamc, cannot go on: an array or a loop has 2^31 elements or more', printed)

    def test_a_loop_whose_range_depends_on_its_own_writes_is_scalar(self):
        self.write('f.c', '''void f(int n, int *at, const int *x, int *y) {
            for (int i = 0; i < n; i++) {
                at[i] += n; y[i] = x[at[i]]; } }''')
        self.assertRegex(self.streamc('build', 'f.c', '-o', 'f.o').stderr, r'f\.c:3:\d+: warning: .*scalar code')

    def test_memset_and_friends(self):
        source = '''struct P { float x; short k; };
            void move(int n, int byte, int *y, char *text, struct P *p) {
                int local[4] = {1, 2, 3, 4};
                memset(y, 0xfe, 2 * sizeof *y); memcpy(y + 2, local + 1, sizeof(int[3])); memmove(y + 3, y + 2, n * sizeof(int));
                memset(text, byte, n); memcpy(text + n, "a\\tb\\377", 5); memmove(text, text + 1, n + 1);
                memcpy(&p[0], &p[2], sizeof *p); memset(p + 1, 0, sizeof(struct P)); y[9] = abs(-n);
            }'''
        caller = '''int main(void) { struct { int y[10]; char text[12]; struct P p[3]; } a = {{9}, "", {{1}, {2}, {3, 4}}}, b = a;
            move(4, 'x' + 256, a.y, a.text, a.p); THEIRS(move)(4, 'x' + 256, b.y, b.text, b.p);
            CHECK(!memcmp(a.y, b.y, 52) && b.p[0].k == 4 && b.p[1].x == 0); }'''
        self.assertEqual(self.run_with(source, caller), '')


class Symbols(Case):
    def defined(self, *words):
        self.streamc('build', *words)
        return sorted(re.findall(r' T (\w+)', self.command('nm', '-g', words[-1]).stdout))

    def test_each_function_that_is_not_static_or_the_named_one(self):
        self.write('f.c', 'static int g(int a) { return a + 1; } int f(int a) { return g(a); } void kernel(int *y) { *y = 1; }')
        self.assertEqual(self.defined('f.c', '-o', 'f.a'), ['f', 'kernel'])
        self.assertEqual(self.defined('f.c', 'g', '--prefix', 'my_', '-o', 'f.so'), ['my_g'])

    def test_svm_has_the_entries_of_the_programs(self):
        self.assertRegex(self.output('build', EXAMPLES / 'c/dsp.c', 'smooth', '--emit', 'svm'), r'\bsmooth\([^)]*\by_out\b')

    def test_the_header_agrees_with_the_c_and_suits_cpp(self):
        self.write('f.c', '''#include <stdbool.h>
            #include <stddef.h>
            struct P { int a; }; enum E { A };
            bool f(size_t n, const float x[][4], struct P *restrict p, enum E e, unsigned char bytes[n]) { return p->a; }
            void g(void) {}
            void h(int n, const double a[n][n], int new, int class) {}''')
        self.streamc('build', 'f.c', '-o', 'f.h')
        self.command('cc', '-Wall', '-Werror', '-fsyntax-only', '-xc', 'f.h')
        self.command('clang-19', '-Wall', '-Werror', '-fsyntax-only', '-xc++', 'f.h')

        self.streamc('build', EXAMPLES / 'c/dsp.c', '-o', 'dsp.h')
        self.command('cc', '-Wall', '-Werror', '-fsyntax-only', '-include', 'dsp.h', EXAMPLES / 'c/dsp.c')


EXACT = '''sqrt(a) fabs(a) floor(a) ceil(a) trunc(a) round(a) rint(a) nearbyint(a) fma(a,b,b) fmod(a,b) fmin(a,b) fmax(a,b)
           fdim(a,b) copysign(a,b)'''.split()
INEXACT = '''exp(a) exp2(a) log(a) log2(a) log10(a) pow(a,b) sin(a) cos(a) tan(a) atan(a) atan2(a,b) tanh(a) erf(a) asin(a) acos(a)
             sinh(a) cosh(a) expm1(a) log1p(a) hypot(a,b) cbrt(a)'''.split()
OTHERS = ['!!isnan(a)', '!!isinf(a)', '!!isfinite(a)', '!!signbit(a)', 'fabs(a) < 1e18 ? lrint@(a) : 0', 'fabs(a) < 1e18 ? lround@(a) : 0']


class Math(ObjectCase):
    def check(self, kind, suffix, limit):
        calls = [call.replace('(', '@(') for call in EXACT] + OTHERS
        exact = len(calls)
        calls = [call.replace('@', suffix) for call in calls + [call.replace('(', '@(') for call in INEXACT]]
        source = f'void all({kind} a, {kind} b, {kind} *y) {{' + ''.join(f'*y++ = {call};' for call in calls) + '}'
        caller = f'''
            const char *names[] = {{{", ".join(f'"{call}"' for call in calls)}}};
            {kind} sizes[] = {{0, {limit}_TRUE_MIN, {limit}_MIN, 1e-20, 1e-5, .3, .5 - {limit}_EPSILON / 4, .5, .99, 1, 1.5, 2.5, 3, 7.25,
                              88.9, 100, 710, 1 / {limit}_EPSILON + 1, 1e17, {limit}_MAX, INFINITY, NAN}};
            enum {{ N = 2 * sizeof sizes / sizeof *sizes, CALLS = {len(calls)} }};
            int main(void) {{
                bool is_shown[CALLS] = {{0}};
                for (int i = 0; i < N * N; i++) {{
                    {kind} a = sizes[i / N / 2] * (i / N % 2 ? -1 : 1), b = sizes[i % N / 2] * (i % 2 ? -1 : 1), y[CALLS], z[CALLS];
                    all(a, b, y);
                    THEIRS(all)(a, b, z);
                    for (int k = 0; k < CALLS; k++) {{
                        bool is_same = !memcmp(y + k, z + k, sizeof *y) || (isnan(y[k]) && isnan(z[k]));
                        bool is_near = y[k] && isfinite(y[k]) && fabs(y[k] - z[k]) <= 6 * fmax({limit}_EPSILON * fabs(y[k]), {limit}_TRUE_MIN);
                        bool is_free = !a && !b && !strncmp(names[k], "fm", 2) && y[k] == z[k];
                        if (is_same || is_free || (is_near && k >= {exact}) || is_shown[k]) continue;
                        printf("%s at %g, %g is %.17g, and not %.17g\\n", names[k], a, b, z[k], y[k]);
                        is_shown[k] = true;
                    }}
                }}
            }}'''
        self.assertEqual(self.run_with(source, caller), '')

    def test_float(self):
        self.check('float', 'f', 'FLT')

    def test_double(self):
        self.check('double', '', 'DBL')


if __name__ == '__main__':
    main()
