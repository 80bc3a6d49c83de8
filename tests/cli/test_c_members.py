"""Arrays inside a struct that a C function takes by pointer."""
import ctypes
import random

from support import Case, main, pack

SOURCE = '''#include <string.h>
typedef struct { float gain, level; } Band;
typedef struct { char tag; short table[3][50]; struct { int at; double total; } count; Band bands[40]; float line[600]; } State;
typedef struct { int n; float block[64]; } Block;
typedef struct { double low, high, more[2]; } Span;

static void scale(int n, float *y, float by) { for (int i = 0; i < n; i++) y[i] *= by; }

void fill(int n, State *s, const float *x) {
    memmove(s->line, s->line + n, (600 - n) * sizeof(float));
    for (int i = 0; i < n; i++) s->line[600 - n + i] = x[i] * s->bands[1].gain;
    scale(n, s->line, 3);
    s->tag++;
}

void bands(int n, State *s, const float *x) {
    for (int k = 0; k < 40; k++) if (x[k] > s->bands[k].level) s->bands[k].level = x[k];
    for (int r = 0; r < 3; r++) for (int c = 0; c < 50; c++) s->table[r][c] = r * n - c;
}

void echo(int n, State *s, const float *x) {
    s->count.at &= 511;
    s->count.total = 0;
    for (int i = 0; i < n; i++) {
        s->line[s->count.at] = x[i] + s->line[(s->count.at + 500) % 600] / 2;
        s->count.total += s->line[s->count.at++];
        if (s->count.at == 600) s->count.at = 0;
    }
}

void block(int n, Block *s, const float *x) {
    s->n = n / 2;
    for (int i = 0; i < s->n; i++) s->block[i] += x[i];
}

Span ends(int n, const State *restrict a, int k, State *b) {
    b->line[k] = a->line[n];
    return (Span){a->line[0], b->line[k]};
}
'''
BYTES = {'fill': 3040, 'bands': 3040, 'echo': 3040, 'block': 260}


class Span(ctypes.Structure):
    _fields_ = [('values', ctypes.c_double * 4)]


def floats(count, seed):
    chooser = random.Random(seed)
    return pack('f', (chooser.uniform(-1, 1) for _ in range(count)))


def state(name):
    """Programs give zeros for padding, so it starts as that."""
    data = bytearray(floats(BYTES[name] // 4, 1))
    if name != 'block':
        data[1], data[302:304], data[308:312] = 0, bytes(2), bytes(4)
    return bytes(data)


class Members(Case):
    def setUp(self):
        super().setUp()
        self.write('f.c', SOURCE)
        self.command('cc', '-shared', '-fPIC', '-ffp-contract=off', 'f.c', '-o', 'cc.so')

    def after(self, library, name):
        struct = ctypes.create_string_buffer(state(name), BYTES[name])
        ctypes.CDLL(str(self.folder / library))[name](100, struct, floats(100, 2))
        return struct.raw

    def test_objects(self):
        self.streamc('build', 'f.c', '-o', 'ours.so')
        for name in BYTES:
            self.assertEqual(self.after('ours.so', name), self.after('cc.so', name), name)

        def ends(library):
            function = ctypes.CDLL(str(self.folder / library)).ends
            function.restype = Span
            other = ctypes.create_string_buffer(BYTES['fill'])
            return list(function(7, state('fill'), 9, other).values), other.raw
        self.assertEqual(ends('ours.so'), ends('cc.so'))

    def test_engines(self):
        self.write('x.bin', floats(100, 2))
        for name in BYTES:
            self.write('s.bin', state(name))
            for engine in ['--on=interp', '--on=native'] + ['--on=sim'] * (name == 'block'):
                with self.subTest(name, engine=engine):
                    self.streamc('run', 'f.c', name, engine, 'n=100', 's=s.bin', 'x=x.bin', 's.out=out.bin')
                    self.assertEqual(self.read_bytes('out.bin'), self.after('cc.so', name))

    def test_a_cluster_takes_a_struct_with_narrow_members_whole(self):
        self.write('g.c', 'struct S { short first, rest[1200]; }; int f(int at, const struct S *s) { return s->rest[at]; }')
        self.write('s.bin', pack('h', range(1201)))
        self.assertEqual(self.output('run', 'g.c', '--on', 'sim', 'at=700', 's=s.bin').split()[-1], '701')

    def test_structs_of_many_members(self):
        for count in 12, 100:
            members = [f'c{k}' for k in range(count)]
            self.write('g.c', f'struct S {{ float {", ".join(members)}, b[600]; }};\nvoid f(struct S *s, const struct S *p) {{' +
                       ''.join(f's->{name} = p->{name} * 2;' for name in members) + '}')
            self.streamc('build', 'g.c', '-o', f'{count}.so')
            struct = (ctypes.c_float * (count + 600))(*range(count + 600))
            ctypes.CDLL(str(self.folder / f'{count}.so')).f(struct, struct)
            self.assertEqual(struct[count - 1:count + 1], [2 * count - 2, count])

    def test_a_reordered_sum_is_the_same_on_a_cluster(self):
        self.write('g.c', '''struct S { short tag; float b[4]; };
            float f(int n, struct S *s) { float t = 0;
                #pragma omp simd reduction(+: t)
                for (int i = 0; i < n; i++) { t += s->b[i]; s->b[i] = 0; }
                return t; }''')
        self.write('s.bin', pack('f', [0, 1e8, 1, -1e8, 1]))
        for engine in 'native', 'sim':
            self.assertEqual(self.output('run', 'g.c', '--on', engine, '--lanes', 2, 'n=4', 's=s.bin', 's.out=out.bin').split(), ['2'])

    def test_their_loops_are_spread_over_the_lanes(self):
        for name in 'fill', 'bands', 'block':
            source = self.output('build', 'f.c', name, '--emit', 'kc')
            self.assertIn('\nkernel ', source)
            self.assertNotIn('lanes(1)', source)


if __name__ == '__main__':
    main()
