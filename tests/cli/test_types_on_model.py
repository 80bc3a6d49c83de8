"""Narrow and 64-bit types on the simulator: emulated on 32-bit clusters, and native on 64-bit ones."""
import cmath
import itertools
import math
import random
import re
import struct

from support import EXAMPLES, ROOT, Case, main, pack, unpack

# An SRF of one block makes the host do a scatter's sums.
ONE_BLOCK = '--machine tiny --set srf.words=64 --set srf.block=64'
MASK = 2 ** 64 - 1


def patterned(chance: random.Random, bits: int) -> int:
    """Bits in long runs, which is where carries, ties and cancellation happen."""
    value = chance.choice((0, 0, chance.getrandbits(bits)))
    for _ in range(chance.randrange(4)):
        value ^= (1 << chance.randrange(bits + 1)) - 1
    return value


def hard_doubles(chance: random.Random) -> tuple[int, int]:
    edges = (0, 0, 1, 2, 52, 511, 873, 874, 896, 897, 998, 999, 1008, 1009, 1021, 1022, 1023, 1024, 1038, 1039, 1053,
             1054, 1055, 1074, 1075, 1085, 1086, 1087, 1150, 1151, 1535, 2045, 2046, 2047)
    first = chance.choice((chance.choice(edges), chance.randrange(2048), chance.randrange(990, 1090)))
    near = chance.choice((first, first, 1023 - first, first + 1023, 3069 - first, first - 1023))
    second = chance.choice((chance.choice(edges), near + chance.randint(-2, 2), near + chance.randint(-60, 60)))
    return tuple(chance.getrandbits(1) << 63 | min(max(exponent, 0), 2047) << 52 | patterned(chance, 52)
                 for exponent in (first, second))


def hard_integers(chance: random.Random) -> tuple[int, int]:
    a, b = (patterned(chance, 64) >> chance.choice((0, chance.randrange(64))) for _ in 'ab')
    if b and chance.random() < 0.3:
        a = a // b * b + chance.randint(-1, 1)
    return tuple(chance.choice((1, 1, -1)) * value & MASK for value in (a, b))


class Arithmetic(Case):
    """Each group of expressions, in `a` and `b`, has the interpreter's bits on hard operands."""
    CASES = 1500

    def agree(self, kind: str, *groups: tuple[str, str]) -> None:
        chance = random.Random(1)
        pairs = [(hard_doubles if kind == 'double' else hard_integers)(chance) for _ in range(self.CASES)]
        self.write('x.bin', pack('Q', list(itertools.chain(*pairs))))

        for result, text in groups:
            expressions = text.split('; ')
            self.write('k.kc', f'''record Pair {{ {kind} a, b; }};
                kernel k(istream<Pair> x, ostream<{result}> y) {{
                    loop (x) {{
                        Pair p; x >> p; {kind} a = p.a, b = p.b;
                        {' '.join(f'y << {result}({expression});' for expression in expressions)}
                    }}
                }}''')
            expected = self.bits(result, '--on', 'interp')
            for bits in (32, 64):
                with self.subTest(text, bits=bits):
                    got = self.bits(result, '--on', 'sim', '--sched', 'list', '--set', f'cluster.bits={bits}')
                    self.assertEqual(len(got), self.CASES * len(expressions))
                    wrong = [(i, hex(a), hex(b)) for i, (a, b) in enumerate(zip(got, expected)) if a != b]
                    self.assertEqual(wrong[:3], [])

    def bits(self, kind: str, *options: str) -> list[int]:
        """With -1 for any NaN."""
        self.streamc('run', 'k.kc', 'x=x.bin', 'y=y.bin', *options)
        code, view = {'double': 'Qd', 'float': 'If', 'float16': 'He', 'int': 'II'}.get(kind, 'QQ')
        data = self.read_bytes('y.bin')
        return [-1 if math.isnan(value) else bits for bits, value in zip(unpack(code, data), unpack(view, data))]

    def test_doubles(self):
        self.agree('double', ('double', 'a + b; a - b; a * b; a / b; sqrt(a); sqrt(abs(b))'),
                   ('double', 'floor(a); ceil(a); rint(a); min(a, b); max(a, b); -a; float(a)'),
                   ('int', 'a < b; a <= b; a == b; a != b; a; uint(a)'),
                   ('int64', 'a; uint64(a); float(a); uint64(float(b))'), ('float', 'a'), ('float16', 'a; float(b)'))

    def test_integers(self):
        for kind in ('int64', 'uint64'):
            self.agree(kind, (kind, 'a + b; a - b; a * b; a / b; a % b; a / 10; mulhi(a, b); a << int(b); a >> int(b)'),
                       (kind, 'a < b; a <= b; a == b; min(a, b); max(a, b); abs(a); -a; ~a ^ b; addsat(a, b); '
                              'subsat(a, b); absdiff(a, b); avg(a, b); clz(a); popcount(a); int(a); uint(a)'),
                       ('double', 'a; int(a); uint(a); float(a); bitcast<float>(int(a)); bitcast<float16>(uint16(a))'))

    def test_across_lanes(self):
        self.agree('int64', ('int64', 'reduce_add(a); reduce_min(a); scan_add(a); comm(a, int(b))'))
        self.agree('double', ('double', 'reduce_add(a); reduce_max(a)'))


class Programs(Case):
    def agree(self, source: str, *words: str) -> None:
        self.write('p.kc', source)
        expected = self.output('run', 'p.kc', *words, '--on', 'interp', '--lanes', 4)
        self.assertEqual(self.output('run', 'p.kc', *words, '--on', 'sim', '--machine', 'tiny'), expected)

    def test_the_language_tests_pass(self):
        path = ROOT / 'tests/language/sized_types.kc'
        for entry in re.findall(r'^program (\w+)\(\)', path.read_text(), re.MULTILINE):
            for machine in ('imagine', 'merrimac', 'tiny'):
                with self.subTest(entry, machine=machine):
                    self.streamc('run', path, entry, '--on', 'sim', '--machine', machine)

    def test_a_bitcast_keeps_the_bytes(self):
        self.write('x.bin', random.Random(2).randbytes(5 * 24))
        for middle in ('int8', 'Rgb', 'int16', 'uint', 'int64', 'Mixed'):
            for last in ('uint8', 'Mixed'):
                with self.subTest(middle=middle, last=last):
                    self.agree(f'''record Rgb {{ uint8 r, g, b; }};
                        record Mixed {{ int16 a; int8 b; uint8 c; uint16 d; }};
                        program p(istream<{middle}> x, ostream<{last}> y) {{ y = bitcast<{last}>(x); }}''', 'x=x.bin')

    def test_bytes_that_are_left_over_are_counted(self):
        for given, wanted, saying in (('uint8', 'double', '3 bytes do not divide into records of 8'),
                                      ('int16', 'int', '6 bytes do not divide into records of 4'),
                                      ('int', 'int64', '12 bytes do not divide into records of 8')):
            self.write('p.kc', f'program p(istream<{given}> x, ostream<{wanted}> y) {{ y = bitcast<{wanted}>(x); }}')
            self.refused('run', 'p.kc', 'x=1,2,3', '--on', 'sim', saying=saying)

    def test_a_scatter_adds_in_the_type(self):
        for kind, large in (('int8', 100), ('uint8', 200), ('int16', 30000), ('uint16', 60000), ('float16', 2048),
                            ('int64', 2 ** 32 - 1), ('double', 0.1)):
            self.write('p.kc', f'''program p(istream<int> at, istream<{kind}> x, ostream<{kind}> y, ostream<double> z) {{
                y = x; scatter_add(y, at, x); z << double(y[1]); }}''')
            words = ('run', 'p.kc', 'at=1,1,0', f'x={large},{large},3')
            expected = self.output(*words, '--on', 'interp')
            for machine in ('--machine imagine', ONE_BLOCK):
                with self.subTest(kind, machine=machine):
                    self.assertEqual(self.output(*words, '--on', 'sim', *machine.split()), expected)

    def test_a_scatter_adds_each_field_of_a_record(self):
        self.write('p.kc', '''record Row { uint8 small; double real; int64 large; };
            program p(istream<int> at, istream<Row> x, ostream<Row> y) { y = x; scatter_add(y, at, x); }''')
        words = ('run', 'p.kc', 'at=1,1', 'x=200,0.1,4294967295,100,0.2,1')
        for machine in ('--machine imagine', ONE_BLOCK):
            self.assertEqual(self.output(*words, '--on', 'sim', *machine.split()), self.output(*words, '--on', 'interp'))

    def test_own_lanes_tables_and_windows_take_the_types(self):
        for lanes in (1, 3, 8):
            self.write('k.kc', f'''kernel k(const int8 t[], istream<int64> x, ostream<int64> y, int64 &r) lanes({lanes}) {{
                int64 sum = 0;
                loop (x) {{
                    int64 before = peek(x, -2), v;
                    x >> v;
                    sum += v * t[cid()] + scan_add(before);
                    y << comm(sum, cid() + 1);
                }}
                r = reduce_add(sum);
            }}''')
            words = ('run', 'k.kc', 't=-3,5,100', 'x=' + ','.join(str((-7) ** k) for k in range(21)))
            expected = self.output(*words, '--on', 'interp')
            for bits in (32, 64):
                with self.subTest(lanes=lanes, bits=bits):
                    self.assertEqual(self.output(*words, '--on', 'sim', '--machine', 'tiny', '--sched', 'list', '--set',
                                                 f'cluster.bits={bits}'), expected)

    def test_a_wide_counter_is_carried_between_strips(self):
        self.agree('''kernel copy(istream<int> x, ostream<int> y) { loop (x) { int v; x >> v; y << v; } }
            kernel triple(istream<int> x, uint64& r) {
                uint64 power = 1;
                loop (x) { int v; x >> v; power *= 3; }
                r = comm(power, 0);
            }
            program p(istream<int> x, uint64& r) { stream<int> s; copy(x, s); triple(s, r); }''', 'x=random:20001')

    def test_traffic_is_a_word_for_each_narrow_field(self):
        for kind, words in (('uint8', 1), ('double', 2)):
            self.write('k.kc', f'kernel k(istream<{kind}> x, ostream<{kind}> y) {{ loop (x) {{ {kind} v; x >> v; y << v; }} }}')
            self.streamc('run', 'k.kc', 'x=random:101', 'y=y.bin', '--on', 'sim', '--stats', 's.json')
            self.assertEqual(self.read_json('s.json')['memory_words'], 2 * 101 * words)


class Width(Case):
    def setUp(self):
        super().setUp()
        self.write('k.kc', '''kernel k(double a, istream<double> x, ostream<double> y) {
            loop (x) { double v; x >> v; y << a * v; } }''')

    def test_only_emulated_arithmetic_is_remarked_on(self):
        self.assertRegex(self.output('report', 'k.kc'), r'`mul\.double` takes up to \d+ operations')
        self.assertNotIn('32-bit cluster', self.output('report', 'k.kc', '--machine', 'merrimac'))
        self.assertIn('32-bit cluster', self.output('report', 'k.kc', '--machine', 'merrimac', '--set', 'cluster.bits=32'))

    def test_wide_microcode_runs_from_text_and_needs_its_machine(self):
        self.streamc('build', 'k.kc', '--machine', 'merrimac', '-o', 'k.asm')
        text = self.read('k.asm')
        for name in ('mul.double', 'read.int64', 'write.int64'):
            self.assertIn(name, text)
        self.assertEqual(float(self.output('run', 'k.asm', 'a=0.1', 'x=3')), 0.1 * 3)

        self.write('k.asm', text.replace('bits: 64', 'bits: 32'))
        self.refused('run', 'k.asm', 'a=0.1', 'x=3', saying='needs a 64-bit cluster')

    def test_a_wide_result_is_set_in_text(self):
        self.write('r.kc', 'kernel r(int n, int64& wide, int& after) { wide = int64(n) << 33 | 5; after = n; }')
        text = self.output('build', 'r.kc', '--emit', 'asm')
        self.assertEqual(self.output('run', self.write('r.asm', text), 'n=3'), self.output('run', 'r.kc', 'n=3', '--on', 'interp'))
        self.refused('run', self.write('r.asm', text.replace('wide[1]', 'wide[2]')), 'n=3', saying="'wide' has no word 2")

    def test_there_are_two_widths(self):
        for bits in (16, 48, 128):
            self.refused('machine', 'imagine', '--set', f'cluster.bits={bits}', saying='cluster.bits')


class Examples(Case):
    def check(self, name: str, output: str, expected: list[float], *words: str, **inputs: list[float]) -> None:
        for key, values in inputs.items():
            self.write(f'{key}.bin', struct.pack(f'{len(values)}d', *values))
        for machine in ('imagine', 'merrimac'):
            with self.subTest(machine):
                self.streamc('run', EXAMPLES / f'double/{name}.kc', *words, *(f'{key}={key}.bin' for key in inputs),
                             f'{output}=out.bin', '--on', 'sim', '--machine', machine)
                for got, exact in zip(unpack('d', self.read_bytes('out.bin')), expected, strict=True):
                    self.assertAlmostEqual(got, exact, delta=1e-12)

    def test_gemm(self):
        a, b = [math.sin(i) for i in range(25)], [math.cos(i) for i in range(25)]
        c = [sum(a[5 * i + k] * b[5 * k + j] for k in range(5)) for i in range(5) for j in range(5)]
        self.check('gemm', 'c', c, 'n=5', a=a, b=b)

    def test_spmv(self):
        self.check('spmv', 'y', [0.1 * math.pi + 0.2 / 3, 0, 0.3 * math.e], 'columns=0,2,1', 'starts=0,2,2,3',
                   values=[0.1, 0.2, 0.3], x=[math.pi, math.e, 1 / 3])

    def test_fft(self):
        def parts(numbers):
            return [part for z in numbers for part in (z.real, z.imag)]

        x = [complex(math.sin(i), 1 / (i + 1)) for i in range(32)]
        roots = [cmath.exp(-2j * math.pi * k / 32) for k in range(32)]
        order = [int(f'{k:05b}'[::-1], 2) for k in range(32)]
        spectrum = [sum(x[i] * roots[i * k % 32] for i in range(32)) for k in order]
        self.check('fft', 'y', parts(spectrum), x=parts(x), twiddles=parts(roots[:16]))


if __name__ == '__main__':
    main()
