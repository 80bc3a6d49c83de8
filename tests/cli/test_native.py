"""Native code as users meet it: objects and headers in C and C++, pipes, and the report."""
import ctypes
import json
import os
import pathlib
import platform
import subprocess
import unittest

from support import CONFORMANCE, EXAMPLES, ROOT, SANITIZED, STREAMC, Case, main, pack, unpack

EMBED = EXAMPLES / 'embed'
SHAPES = ROOT / 'tests/native/shapes.kc'
CHAIN = CONFORMANCE / 'apps/chain.kc'
STRICT = ['-Wall', '-Wextra', '-pedantic', '-Werror', '-I.']
PEAKS = '3 at 1\n2 at 4\n9 at 8\nthe tallest is at 8\n'
COPY = 'kernel %s(istream<int> x, ostream<int> y) { loop (x) { int a; x >> a; y << a; } }\n'
CALLERS = ROOT / 'tests/native/callers'
SVM_LINK = [f'-I{STREAMC.parent}/include', f'-L{STREAMC.parent}', '-lstreamc-svm', '-lm', '-pthread']
INSTRUMENTED = SANITIZED or STREAMC.parent.name == 'coverage'
OK, FULL, OVERLAP = 0, 1, 6
ON_X86 = unittest.skipUnless(platform.machine() == 'x86_64', 'needs x86-64')


class Embedding(Case):
    def build(self, source, name, *options, kinds=(('header', 'h'), ('obj', 'o'))):
        for kind, ending in kinds:
            self.streamc('build', source, '--emit', kind, '-o', f'{name}.{ending}', *options)

    def library(self, text, *options):
        self.build(self.write('k.kc', text), 'k', *options, kinds=[('so', 'so')])
        return ctypes.CDLL(self.folder / 'k.so')

    def test_the_examples_in_c_and_cpp(self):
        self.build(EMBED / 'peaks.kc', 'peaks')
        for compiler, source in ('gcc', 'main.c'), ('g++', 'main.cpp'):
            self.command(compiler, *STRICT, EMBED / source, 'peaks.o', '-o', 'peaks')
            self.assertEqual(self.command('./peaks').stdout, PEAKS)

    def test_sized_types_are_those_of_c(self):
        self.build(self.write('k.kc', '''
            record Reading { int8 tag; double value; uint16 taps[3]; };
            kernel k(int8 step, double gain, float16 bias, Reading first, int16 table[3], istream<Reading> x,
                     ostream<uint8> y, int64& total, int8& tag, double& sum) {
                loop (x) { Reading r; x >> r; y << r.taps[2] + step; total += int64(r.tag) << 40; sum += r.value * gain; }
                total = reduce_add(total) + table[2];
                tag = first.tag + first.taps[1];
                sum = reduce_add(sum) + bias;
            }'''), 'k')
        self.write('main.c', '''#include <stdio.h>
            #include "k.h"
            int main(void) {
                Reading x[2] = {{-1, 0.25, {1, 2, 300}}, {3, 0.5, {4, 5, 6}}};
                int16_t table[3] = {0, 0, -2};
                uint8_t y[2];
                int8_t tags[2] = {9, 9};
                size_t length;
                int64_t total;
                double sum;
                int status = k(-7, 2.0, 0x3c00, x, table, x, 2, y, 2, &length, &total, tags, &sum);
                printf("%d %zu %d %d %lld %d %d %g", status, length, y[0], y[1], (long long)total, tags[0], tags[1], sum);
            }''')
        self.command('gcc', *STRICT, 'main.c', 'k.o', '-o', 'main')
        self.assertEqual(self.command('./main').stdout, f'0 2 37 255 {2**41 - 2} 1 9 2.5')

    def test_a_library_needs_only_glibc_and_shows_only_entries(self):
        self.library('kernel round_down(istream<float> x, ostream<float> y) {'
                     ' loop (x) { float a; x >> a; y << floor(a) + ceil(a) + rint(sqrt(exp(a))); } }',
                     *(['--cpu', 'x86-64'] if platform.machine() == 'x86_64' else []))
        needed = [line.split()[-1] for line in self.command('readelf', '-d', 'k.so').stdout.split('\n') if 'NEEDED' in line]
        self.assertEqual(needed, ['[libpthread.so.0]', '[libc.so.6]'])
        self.assertEqual(self.command('nm', '-D', '--defined-only', '-j', 'k.so').stdout.split(), ['round_down'])
        unversioned = [line for line in self.command('nm', '-Du', 'k.so').stdout.splitlines() if '@GLIBC' not in line]
        self.assertEqual(unversioned, [])

    def test_objects_and_headers_share_a_program(self):
        self.write('pair.kc', 'record Pair { int a; float b; };')
        for name in 'one', 'two':
            self.write(f'{name}.kc', f'import "pair.kc"; kernel {name}(Pair p, int& r) {{ r = p.a + {len(name)}; }}')
            self.build(f'{name}.kc', name)
        self.build('one.kc', 'other', '--prefix', 'my_')
        self.write('main.c', '''#include "one.h"
            #include "two.h"
            #include "one.h"
            #include "other.h"
            int main(void) {
                int32_t a, b, c;
                return one(&(Pair){1, 0}, &a) || two(&(Pair){2, 0}, &b) || my_one(&(my_Pair){3, 0}, &c) || a + b + c != 15;
            }''')
        self.command('gcc', *STRICT, 'main.c', 'one.o', 'two.o', 'other.o', '-o', 'main')
        self.command('./main')

    def test_names_that_c_or_cpp_has_a_use_for(self):
        self.write('k.kc', '''record class { int new; }; record Outer { class class; class more[2]; bool size_t; };
            kernel delete(istream<class> x, int x_len, Outer this, ostream<half2> char, bool NULL, uint grid[2][3],
                          bool& long) {}
            kernel delete_() {}
            kernel port_put() {}''')
        self.build('k.kc', 'k')
        header = ' '.join(self.read('k.h').split())
        self.assertIn('int delete_(const class_ *x, size_t x_len_, int32_t x_len, const Outer *this_, uint32_t *char_, '
                      'size_t char_cap, size_t *char_len, bool NULL_, const uint32_t grid[2][3], bool *long_);', header)
        self.write('main.c', '#include "k.h"\nint main(void) { return delete__() + port_put(); }\n')
        for compiler, language in ('gcc', 'c'), ('g++', 'c++'):
            self.command(compiler, *STRICT, '-x', language, 'main.c', '-x', 'none', 'k.o', '-o', 'main')
            self.command('./main')

    def test_every_kind_of_value_reaches_the_kernel(self):
        library = self.library('''kernel k(bool on, bool flags[3], half2 h, float f, int big[9000], bool& same, float& sum) {
            same = on == flags[2];
            sum = h[1] + f + big[8999 - cid()];
        }''')
        same, total, big = (ctypes.c_uint8 * 2)(7, 7), ctypes.c_float(), (ctypes.c_int32 * 9000)(*range(9000))
        status = library.k(ctypes.c_bool(True), (ctypes.c_uint32 * 3)(0, 0, 4), ctypes.c_uint32(0xfffe0001),
                           ctypes.c_float(0.5), big, same, ctypes.byref(total))
        self.assertEqual((status, list(same), total.value), (0, [1, 7], 8997.5))

    def test_a_map_of_several_streams_at_any_lengths_and_in_place(self):
        library = self.library('''kernel k(int d, istream<int> x, istream<int> w, ostream<int> y, ostream<int> z) {
            loop (x) { int a, b; x >> a; w >> b; z << b - a; y << (a + b) / d; } }''')
        size = ctypes.c_size_t
        for count, others, room, in_place in (64, 64, 64, 0), (131, 131, 140, 0), (131, 131, 131, 1), (131, 70, 131, 0), (131, 131, 130, 0):
            x, w, y, z = [(ctypes.c_int32 * 140)(*range(step, 141 * step, step)) for step in (5, 7, 1, 1)]
            pairs = list(zip(x[:count], w[:others] + [0] * count))
            y, lengths = x if in_place else y, (size(), size())
            status = library.k(3, x, size(count), w, size(others), y, size(count), ctypes.byref(lengths[0]),
                               z, size(room), ctypes.byref(lengths[1]))
            self.assertEqual((status, [length.value for length in lengths]), (int(room < count), [count, count]))
            self.assertEqual(y[:count], [(a + b) // 3 for a, b in pairs])
            self.assertEqual(z[:min(room, count)], [b - a for a, b in pairs][:room])
        self.assertEqual(library.k(3, x, size(64), w, size(64), y, size(64), ctypes.byref(lengths[0]),
                                   None, size(64), ctypes.byref(lengths[1])), 1)

    def test_a_short_call_at_any_length_and_room(self):
        library = self.library('''kernel k(istream<int> x, ostream<int> y, int& total) {
            int sum;
            if (cid() == 0) y << -1;
            loop (x) { int before = peek(x, -1), a; x >> a; sum += a; y << a + before; }
            total = reduce_add(sum);
            if (cid() == 0) y << total; }''')
        size, x = ctypes.c_size_t, (ctypes.c_int32 * 140)(*range(140))
        for count in 0, 1, 8, 64, 131:
            wanted = [-1, *(max(2 * a - 1, 0) for a in range(count)), sum(range(count))]
            for room in 0, count, count + 1, count + 2, 150:
                y, length, total = (ctypes.c_int32 * 160)(*[7] * 160), size(), ctypes.c_int32()
                status = library.k(x, size(count), y, size(room), ctypes.byref(length), ctypes.byref(total))
                self.assertEqual((status, length.value, total.value), (int(room < count + 2), count + 2, wanted[-1]))
                self.assertEqual((y[:min(room, count + 2)], y[room:]), (wanted[:room], [7] * (160 - room)))

    def test_a_program_on_streams_that_grow_from_short_to_long(self):
        library = self.library('''
            kernel twice(istream<int> x, istream<int> w, ostream<int> y, ostream<int> odd) {
                loop (x) { int a, b; x >> a; w >> b; y << a + b; y << a + b; if (a & 1) odd << a; } }
            program p(int rounds, int at, istream<int> x, ostream<int> y) {
                stream<int> first = x, s = x, odd;
                first << strided(x, 3, 1);
                for (int i = 0; i < rounds; i++) {
                    stream<int> next, found;
                    twice(s, first[1:], next, found);
                    s = next;
                    odd = found;
                }
                y << len(s) << s[at];
                y << odd;
                y << gather(first, range(len(first)));
            }''', '--lanes', 1)
        size, length, x, y = ctypes.c_size_t, ctypes.c_size_t(), [*range(1, 11)], (ctypes.c_int32 * 100000)()
        call = lambda rounds, at, room: library.p(rounds, at, (ctypes.c_int32 * 10)(*x), size(10), y, size(room), ctypes.byref(length))
        first, s, odd = x + x[::3], x, []
        for rounds in range(14):
            wanted = [len(s), s[7], *odd, *first]
            self.assertEqual((call(rounds, 7, len(y)), y[:length.value]), (OK, wanted))
            self.assertEqual((call(rounds, 7, len(wanted) - 1), length.value), (FULL, len(wanted)))
            self.assertEqual(call(rounds, len(s), len(y)), 2)
            s, odd = [a + b for a, b in zip(s, first[1:] + [0] * len(s)) for _ in range(2)], [a for a in s if a & 1]

    def test_large_arrays_are_read_in_place(self):
        library = self.library('''
            kernel k(int a[100], int n, int b[70000], int m, istream<int> x, ostream<int> y) {
                loop (x) { int v; x >> v; y << a[v] * n + b[v] * m + b[69999]; } }
            kernel pair(int a[100], int b[100], istream<int> x, ostream<int> y) { loop (x) { int v; x >> v; y << a[v] - b[v]; } }
            program p(int a[100], int b[100], int i, istream<int> x, ostream<int> y) {
                pair(a, b, x, y);
                a[i] = 0;
                pair(b, a, x, y);
            }''')
        size, length = ctypes.c_size_t, ctypes.c_size_t()
        a, b = (ctypes.c_int32 * 100)(*range(0, 300, 3)), (ctypes.c_int32 * 70000)(*range(70000))
        for count in 5, 100:
            y = (ctypes.c_int32 * 200)()
            self.assertEqual(library.k(a, 2, b, 10, b, size(count), y, size(200), ctypes.byref(length)), OK)
            self.assertEqual(y[:length.value], [16 * v + 69999 for v in range(count)])
            self.assertEqual(library.p(a, b, 4, b, size(count), y, size(200), ctypes.byref(length)), OK)
            self.assertEqual(y[:length.value], [2 * v for v in range(count)] + [4 if v == 4 else -2 * v for v in range(count)])
        self.assertEqual(a[4], 12)

    def test_a_program_returns_its_faults(self):
        library = self.library('''program p(int i, int& r) {
            stream<int> s = range(3);
            assert(i != 1, "not one");
            r = s[i];
        }''')
        result = ctypes.c_int32()
        self.assertEqual([library.p(i, ctypes.byref(result)) for i in (3, 1, 2)], [2, 3, 0])
        self.assertEqual(result.value, 2)

    def test_no_memory_is_a_status(self):
        self.write('k.kc', 'record Big { int v[4096]; }; program p(int n, int& r) { stream<Big> s(n); r = len(s); }')
        self.build('k.kc', 'k')
        self.write('main.c', '''#include <sys/resource.h>
            #include "k.h"
            int main(void) {
                int32_t r;
                setrlimit(RLIMIT_AS, &(struct rlimit){1 << 28, 1 << 28});
                return p(1 << 20, &r);
            }''')
        self.command('gcc', *STRICT, 'main.c', 'k.o', '-o', 'main')
        self.command('./main', status=4)

    @ON_X86
    def test_code_for_a_newer_cpu_returns_a_status(self):
        self.build(self.write('k.kc', COPY % 'copy'), 'k', '--cpu', 'skylake-avx512')
        # The object remembers the CPU's level. Make it remember AVX2.
        self.command('objcopy', '--globalize-symbol=cpu.level', 'k.o')
        self.write('main.c', '''#include "k.h"
            extern int level __asm__("cpu.level");
            int main(void) {
                size_t n;
                level = 4;
                return copy(NULL, 0, NULL, 0, &n);
            }''')
        self.command('gcc', '-I.', 'main.c', 'k.o', '-o', 'main')
        self.command('./main', status=5)

    @ON_X86
    def test_each_level_has_its_own_compress(self):
        for cpu, wanted, unwanted in ('znver4', 'vpcompressd', 'vpermd'), ('haswell', 'vperm', 'zmm'), ('x86-64', 'xmm', 'ymm'):
            self.build(CONFORMANCE / 'kernels/conditional.kc', 'k', 'filter', '--cpu', cpu, kinds=[('obj', 'o')])
            code = self.command('objdump', '-d', 'k.o').stdout
            self.assertIn(wanted, code)
            self.assertNotIn(unwanted, code)

    def test_an_aarch64_object(self):
        self.build(CHAIN, 'k', 'chain', '--cpu', 'neoverse-n1', kinds=[('obj', 'o')])
        self.assertIn('AArch64', self.command('readelf', '-h', 'k.o').stdout)

    def test_aarch64_min_and_max_keep_signs_of_zeros_and_ignore_signalling_nans(self):
        self.write('k.kc', '''kernel k(istream<int> x, ostream<float> y) {
            loop (x) { int a; x >> a; y << max(float(a), -0.0) << min(-float(a), 0.0) << max(bitcast<float>(a), 1.0); } }''')
        for lanes in 1, 8:
            self.streamc('build', 'k.kc', '--cpu', 'aarch64', '--lanes', lanes, '-o', 'k.o')
            code = self.command('llvm-objdump-19', '-d', 'k.o').stdout
            self.assertIn('fcm', code)
            self.assertNotRegex(code, 'fmax|fmin')

    def test_llvm_text_is_a_whole_module(self):
        self.build(self.write('k.kc', COPY % 'copy'), 'k', kinds=[('llvm', 'll')])
        self.command('clang-19', '-c', '-Wno-override-module', 'k.ll')
        self.assertIn('T copy', self.command('nm', 'k.o').stdout)

    def test_names_of_the_c_library(self):
        self.write('k.kc', COPY % 'remove')
        self.assertIn("k.kc:1:8: warning: the C library has a 'remove', so in C this is 'remove_'",
                      self.streamc('build', 'k.kc', '-o', 'k.h').stderr)
        self.assertEqual(self.streamc('build', 'k.kc', '--prefix', 'my_', '-o', 'k.h').stderr, '')

        self.write('k.kc', """record index { int errno, I, div; }; record FILE { index stdin; }; record tm { int EOF; };
            kernel free(FILE NAN, tm complex, int& index) { index = NAN.stdin.errno + NAN.stdin.div + complex.EOF; }""")
        for name in 'k.h', 'k.o':
            self.streamc('build', 'k.kc', '-o', name)
        headers = 'complex', 'errno', 'math', 'stdio', 'stdlib', 'strings', 'time'
        self.write('main.c', ''.join(f'#include <{name}.h>\n' for name in headers) + """#include "k.h"
            int main(void) { FILE_ f; tm_ t = {4}; int32_t sum; f.stdin_.errno_ = 1; f.stdin_.div = 2;
                             free_(&f, &t, &sum); free(malloc(1)); return sum; }""")
        for compiler in 'gcc', 'g++':
            self.command(compiler, 'main.c', 'k.o', '-o', 'main')
            self.command('./main', status=7)

    def test_refusals(self):
        self.write('k.kc', COPY % 'copy')
        self.refused('run', 'k.kc', 'x=1', '--cpu', 'haswel', saying="did you mean 'haswell'")
        foreign = 'aarch64' if platform.machine() == 'x86_64' else 'haswell'
        self.refused('run', 'k.kc', 'x=1', '--cpu', foreign, saying='this CPU lacks')
        self.refused('build', 'k.kc', '--emit', 'header', '--prefix', 'a-', '-o', 'k.h', saying='prefix', status=None)
        self.refused('build', 'k.kc', '--emit', 'so', '-o', 'k.so', env={'LD': './absent'}, saying='cannot run the linker')
        self.assertEqual(os.listdir(self.folder), ['k.kc'])


class Callers(Case):
    """Whatever the calling thread's floating-point mode and stack; callers.c makes the checks."""

    def hashes(self, code, *options, link=(), arguments=(), compiler=('gcc',), runner=()):
        self.streamc('build', CALLERS.with_suffix('.kc'), *options, '-o', code)
        self.command(*compiler, '-O1', CALLERS.with_suffix('.c'), f'./{code}', *link, '-pthread', '-o', 'callers')
        return self.command(*runner, './callers', *arguments, env={'STREAMC_THREADS': '3'}).stdout.splitlines()

    def test_objects_libraries_and_svm_c(self):
        threaded = self.hashes('k.o', arguments=['long'])
        self.assertEqual(len(threaded), 10)
        self.assertEqual(self.hashes('k.so', '--lanes', 64)[0], threaded[3])
        if not INSTRUMENTED:
            self.assertEqual(self.hashes('k.c', '--emit', 'svm', link=SVM_LINK), threaded[3:])

    @ON_X86
    def test_aarch64(self):
        foreign = self.hashes('k.o', '--cpu', 'aarch64', '--lanes', 32, compiler=['clang-19', '--target=aarch64-linux-gnu'],
                              runner=['qemu-aarch64', '-L', '/usr/aarch64-linux-gnu'])
        self.assertEqual(foreign, self.hashes('k.o', '--lanes', 32))


class Overlap(Case):
    """tests/unit/native_test.c lays one output over one input for every shape of loop. Here are the other cases."""

    SOURCE = '''record Pair { int a, b; };
        kernel both(istream<int> x, istream<int> w, ostream<int> y, ostream<int> z) {
            loop (x) { int a, b; x >> a; w >> b; y << a + b; z << a - b; } }
        kernel early(istream<int> x, istream<int> w, ostream<int> y, ostream<int> z) {
            loop (x) { int a, b; x >> a; y << a + 1; w >> b; z << b; } }
        kernel pairs(istream<Pair> x, istream<Pair> w, ostream<Pair> y, ostream<Pair> z) {
            loop (x) { Pair p, q; x >> p; w >> q; y << Pair(p.a + q.a, p.b + q.b); z << Pair(p.a - q.a, p.b - q.b); } }
        program swap(istream<int> x, istream<int> w, ostream<int> y, ostream<int> z) { y = w; z = x[1:]; }
        kernel look_up(int table[200], istream<int> x, ostream<int> y, int& sum) {
            int s; loop (x) { int a; x >> a; y << table[a]; s += a; } sum = reduce_add(s); }'''

    def libraries(self):
        self.streamc('build', self.write('k.kc', self.SOURCE), '-o', 'k.so')
        yield ctypes.CDLL(self.folder / 'k.so')
        if not INSTRUMENTED:
            self.streamc('build', 'k.kc', '--emit', 'svm', '-o', 'k.c')
            self.command('gcc', '-shared', '-fPIC', 'k.c', *SVM_LINK, '-o', 'svm.so')
            yield ctypes.CDLL(self.folder / 'svm.so')

    def setUp(self):
        super().setUp()
        self.memory = (ctypes.c_int32 * 2000)()

    def at(self, word):
        return ctypes.byref(self.memory, 4 * word)

    def call(self, entry, starts, count, room=None):
        """Gives the status and the lengths of a call with four streams, which start at those words of the memory."""
        self.memory[:] = range(2000)
        x, w, y, z = map(self.at, starts)
        count, room, lengths = ctypes.c_size_t(count), ctypes.c_size_t(room or count), (ctypes.c_size_t(7), ctypes.c_size_t(7))
        status = entry(x, count, w, count, y, room, ctypes.byref(lengths[0]), z, room, ctypes.byref(lengths[1]))
        return status, [length.value for length in lengths]

    def check_outputs_over_inputs(self, library):
        wanted = {'both': lambda x, w: ([a + b for a, b in zip(x, w)], [a - b for a, b in zip(x, w)]),
                  'early': lambda x, w: ([a + 1 for a in x], w), 'swap': lambda x, w: (w, x[1:])}
        for name, width in ('both', 1), ('early', 1), ('pairs', 2), ('swap', 1):
            for starts in (0, 500, 0, 500), (0, 500, 500, 0), (0, 0, 0, 500), (9, 509, 507, 12), (0, 500, 1000, 0):
                with self.subTest(name, starts=starts):
                    y, z = wanted.get(name, wanted['both'])(*(list(range(s, s + 200 * width)) for s in starts[:2]))
                    self.assertEqual(self.call(getattr(library, name), starts, 200), (OK, [len(y) // width, len(z) // width]))
                    self.assertEqual((self.memory[starts[2]:][:len(y)], self.memory[starts[3]:][:len(z)]), (y, z))

        self.assertEqual(self.call(library.both, (0, 500, 3, 1000), 200, room=100), (FULL, [200, 200]))
        self.assertEqual(self.memory[3:104], [*range(500, 700, 2), 103])

    def check_outputs_over_outputs(self, library):
        for entry in library.both, library.swap:
            for z in 1000, 1199, 802:
                self.assertEqual(self.call(entry, (0, 500, 1000, z), 200), (OVERLAP, [7, 7]))
                self.assertEqual(self.memory[:], list(range(2000)))

        # Capacities may overlap, if the records do not.
        self.assertEqual(self.call(library.both, (0, 500, 1000, 1200), 200, room=2 ** 64 - 1), (OK, [200, 200]))
        self.assertEqual(self.memory[1000:1401], [*range(500, 900, 2), *[-500] * 200, 1400])

    def check_values_and_results(self, library):
        size, length = ctypes.c_size_t, ctypes.c_size_t()
        for y, result, status in (0, 500, OK), (500, 650, OVERLAP), (1000, 1200, OK):
            before = [*range(1, 201), *[0] * 300, *range(199, -1, -1), *[0] * 1300]
            self.memory[:] = before
            self.assertEqual(library.look_up(self.at(0), self.at(500), size(200), self.at(y), size(300), ctypes.byref(length),
                                             self.at(result)), status)
            if status == OK:
                before[y:y + 200], before[result] = range(200, 0, -1), sum(range(200))
            self.assertEqual(self.memory[:], before)

    def test_as_if_the_inputs_were_read_first(self):
        for library in self.libraries():
            self.check_outputs_over_inputs(library)
            self.check_outputs_over_outputs(library)
            self.check_values_and_results(library)

    def test_a_map_in_place_allocates_nothing(self):
        self.write('k.kc', '''record Pair { float a, b; };
            kernel map(istream<float> x, ostream<float> y) { loop (x) { float v; x >> v; y << v + 1.0; } }
            kernel turn(istream<Pair> x, ostream<Pair> y) { loop (x) { Pair p; x >> p; y << Pair(p.b + 1.0, p.a + 1.0); } }
            kernel count(istream<float> x, ostream<float> y) { float n; loop (x) { float v; x >> v; n += v; y << n; } }''')
        for ending in 'h', 'o':
            self.streamc('build', 'k.kc', '-o', f'k.{ending}', '--threads', 1, '--prefix', 'k_')
        self.write('main.c', '''#include <sys/resource.h>
            #include "k.h"
            enum { N = 1 << 22 };
            static float x[N];
            int main(void) {
                size_t n;
                setrlimit(RLIMIT_DATA, &(struct rlimit){sizeof x + (1 << 22), sizeof x + (1 << 22)});
                return k_map(x, N - 3, x, N, &n) || k_turn((k_Pair *)x, N / 2, (k_Pair *)x, N / 2, &n) ||
                       k_count(x, N, x, N, &n) || x[N - 8] != N / 4;
            }''')
        self.command('gcc', *STRICT, 'main.c', 'k.o', '-o', 'main')
        self.command('./main')


class Pipes(Case):
    def test_a_pipe_gives_what_a_file_gives(self):
        data = pack('i', (i * 2654435761 >> 13 & 255 for i in range(600003)))
        self.write('x.bin', data)
        for entry in 'wide_peeks', 'serial_refill', 'strips', 'values':
            with self.subTest(entry):
                self.streamc('run', SHAPES, entry, 'x=x.bin', 'y=y.bin', 'total=a.txt', '--threads', 1)
                piped = self.output('run', SHAPES, entry, 'x=-', 'y=-', 'total=b.txt', '--threads', 2, input=data, text=False)
                self.assertTrue(piped == self.read_bytes('y.bin'))
                self.assertEqual(self.read('a.txt'), self.read('b.txt'))

    def peak_megabytes(self, source, entry, megabytes, *bindings):
        with subprocess.Popen(['head', '-c', f'{megabytes}M', '/dev/zero'], stdout=subprocess.PIPE) as zeros:
            run = subprocess.Popen([STREAMC, 'run', source, entry, *bindings], stdin=zeros.stdout,
                                   stdout=subprocess.DEVNULL, cwd=self.folder)
            _, status, usage = os.wait4(run.pid, 0)
            run.returncode = os.waitstatus_to_exitcode(status)
        self.assertEqual(run.returncode, 0)
        return usage.ru_maxrss / 1024

    def test_a_chain_between_pipes_needs_no_more_memory_for_more_data(self):
        self.write('k.kc', f'''import "{SHAPES}";
            program p(istream<int> x, ostream<int> y) {{
                stream<int> a, b;
                int unused;
                wide_map(x, a, unused);
                wide_peeks(a, b, unused);
                look_up(b, y, 1);
            }}''')
        small, large = (self.peak_megabytes('k.kc', 'p', size, 'x=-', 'y=-') for size in (8, 256))
        self.assertLess(large, small + 32)

    def test_an_output_that_nothing_reads_takes_no_memory(self):
        self.write('k.kc', f'import "{SHAPES}"; program p(istream<int> x, ostream<int> y, int& n) {{ stream<int> even; parts(x, y, even, n); }}')
        small, large = (self.peak_megabytes('k.kc', 'p', size, 'x=-', 'y=-', 'n=n.txt') for size in (8, 128))
        self.assertLess(large, small + 32)

    def test_threads_hold_little_of_an_output_without_a_bound(self):
        self.write('k.kc', '''kernel hold(int n, istream<int> x, ostream<int> y) {
            loop (x) { int v; x >> v; for (int i = 0; i < n + reduce_max(v); i++) y << v + i; } }''')
        small, large = (self.peak_megabytes('k.kc', 'hold', 1, f'n={n}', 'x=-', 'y=-', '--threads=2') for n in (1, 400))
        self.assertLess(large, small + 32)

        # Some rounds write more than a thread may hold, and the rest almost nothing.
        self.write('x.bin', pack('i', (70000 if i % 9001 == 0 else i % 3 for i in range(60000))))
        for threads in 1, 4:
            self.streamc('run', 'k.kc', 'n=0', 'x=x.bin', f'y={threads}.bin', '--threads', threads)
        self.assertTrue(self.read_bytes('1.bin') == self.read_bytes('4.bin'))

    def test_a_pipe_that_ends_inside_a_record(self):
        message = self.streamc('run', SHAPES, 'wide_records', 'x=-', 'y=y.bin', input=bytes(16), text=False, status=1).stderr
        self.assertIn(b'16 bytes', message)
        self.assertEqual(os.listdir(self.folder), [])


class Arithmetic(Case):
    def test_one_divisor_for_all_lanes(self):
        self.write('k.kc', '''kernel k(int d, istream<int> x, ostream<int> y) {
            loop (x) { int a; x >> a; y << a / d << int(uint(a) / uint(d)); } }''')
        for d in 1, -1, 0, 3, 49, -7, 65537, 2 ** 31 - 1, -2 ** 31:
            ends = [(limit // abs(d or 1) - k) * abs(d) for limit in (2 ** 31, 2 ** 32) for k in range(30)]
            self.write('x.bin', pack('I', (sign * end + step & 0xffffffff for end in ends for sign in (1, -1) for step in (-1, 0, 1))))
            for engine in 'native', 'interp':
                self.streamc('run', 'k.kc', f'd={d}', 'x=x.bin', f'y={engine}.bin', '--on', engine)
            self.assertEqual(self.read_bytes('native.bin'), self.read_bytes('interp.bin'))


class Options(Case):
    @ON_X86
    def test_fast_math_fuses(self):
        if 'fma' not in pathlib.Path('/proc/cpuinfo').read_text().split():
            self.skipTest('this CPU cannot fuse')
        self.write('k.kc', 'kernel k(float a, float b, float& r) { r = a * a - b; }')
        for options, wanted in ([], 0), (['--fast-math'], 2 ** -24):
            self.streamc('run', 'k.kc', f'a={1 + 2 ** -12}', f'b={1 + 2 ** -11}', 'r=r.bin', *options)
            self.assertEqual(unpack('f', self.read_bytes('r.bin')), [wanted])


class Report(Case):
    def report(self, source, *options):
        return self.output('report', source, '--on', 'native', '--cpu', 'skylake-avx512', *options)

    def test_a_map_is_wide_and_threaded(self):
        self.assertIn('saxpy.kc:2: loop runs 8 rows at once (64 lanes), threaded', self.report(CONFORMANCE / 'kernels/saxpy.kc'))

    def test_the_line_that_prevents_it(self):
        self.write('k.kc', '''kernel k(istream<float> x, ostream<float> y) {
            float level;
            loop (x) {
                float a;
                x >> a;
                level = level * 0.5 + a;
                y << level;
            }
        }''')
        self.assertRegex(self.report('k.kc'), r'k.kc:3: loop runs 1 row at once \(8 lanes\), on one thread\n.*level.*\(line 6\)')
        loop, = json.loads(self.report('k.kc', '--format', 'json'))['kernels'][0]['loops']
        self.assertEqual((loop['line'], loop['rows'], loop['threaded'], loop['not_threaded']['line']), (3, 1, False, 6))

    def links(self, source, entry):
        program, = json.loads(self.report(source, entry, '--format', 'json'))['programs']
        return [call['input'] for call in program['calls']]

    def test_chains(self):
        self.assertEqual(self.links(CHAIN, 'chain'), ['whole', 'fused', 'fused'])
        self.assertEqual(self.links(SHAPES, 'fused'), ['whole', 'fused', 'fused'])
        self.assertEqual(self.links(SHAPES, 'strips'), ['whole', 'strips', 'fused', 'strips'])
        self.assertEqual(self.links(CONFORMANCE / 'programs/large.kc', 'diamond'), ['strips', 'fused', 'strips', 'fused'])


if __name__ == '__main__':
    main()
