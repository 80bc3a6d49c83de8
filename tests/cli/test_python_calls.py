"""Calls and blocks from Python: what they take, what they give, and what they refuse."""
import array
import concurrent.futures
import gc
import inspect
import os
import pickle
import sys
import threading
import time

import numpy as np
import pandas as pd

from package import PackageCase, streamc
from support import EXAMPLES, main

NUMBERS = {'int8': 'i1', 'uint8': 'u1', 'int16': 'i2', 'uint16': 'u2', 'int': 'i4', 'uint': 'u4', 'int64': 'i8',
           'uint64': 'u8', 'float16': 'f2', 'float': 'f4', 'double': 'f8'}
PACKED = {'half2': ('i2', 2), 'uhalf2': ('u2', 2), 'byte4': ('i1', 4), 'ubyte4': ('u1', 4)}
TYPES = [*NUMBERS, *PACKED, 'bool']

K = streamc.compile('''
record Pair { float re, im; };
record Mixed { uint8 tag; double weight; Pair at; int16 marks[3]; };
record Switches { bool on[2]; int level; };

kernel saxpy(float a, istream<float> x, istream<float> y, ostream<float> z) {
    loop (x) { float u, v; x >> u; y >> v; z << a * u + v; }
}
kernel split(int limit, istream<int> in, ostream<int> low, ostream<int> out, int& count) lanes(1) {
    loop (in) { int v; in >> v; low(v < limit) << v; out(v >= limit) << v; count++; }
}
kernel repeat(const int times[], istream<int> x, ostream<int> y) lanes(1) {
    loop (x) { int v; x >> v; for (int k = 0; k < times[v]; k++) y << v; }
}
kernel ahead(istream<float> x, ostream<float> y) { loop (x) { float next = peek(x, 1), v; x >> v; y << next - v; } }
kernel conjugate(istream<Pair> x, ostream<Pair> y) { loop (x) { Pair p; x >> p; y << Pair(p.re, -p.im); } }
kernel shift(Mixed by, istream<Mixed> x, ostream<Mixed> y) {
    loop (x) { Mixed m; x >> m; m.weight += by.weight; m.at.im += by.at.im; m.marks[2] += by.marks[2]; y << m; }
}
kernel level(Switches s, float grid[2][3], float& r) { r = s.on[1] ? s.level + grid[1][0] : 0; }
kernel nothing(int a) {}
program pick(int at, istream<int> x, ostream<int> y) { assert(at != 7, "not seven"); y = x[at:]; }
program bytes(istream<half2> x, ostream<byte4> y, istream<float16> h, ostream<float16> g) { y = bitcast<byte4>(x); g = h; }
kernel spin(int rounds, uint& r) lanes(1) { r = 1; for (int k = 0; k < rounds; k++) r = r * r + 3; }
''' + f'''
kernel echo({", ".join(f"{name} v_{name}, {name}& r_{name}" for name in TYPES)}) {{
    {"".join(f"r_{name} = v_{name};" for name in TYPES)}
}}''')

X = np.arange(100, dtype=np.float32)
INTS = np.arange(100, dtype=np.int32)
MIXED = K.shift.parameters['x'].dtype


def echo(name, value):
    zeros = {f'v_{each}': [0] * PACKED[each][1] if each in PACKED else 0 for each in TYPES}
    return getattr(K.echo(**zeros | {f'v_{name}': value}), f'r_{name}')


def misaligned(values, offset=1):
    moved = np.zeros(values.nbytes + offset, np.uint8)[offset:].view(values.dtype).reshape(values.shape)
    moved[...] = values
    return moved


def read_only(values):
    return np.frombuffer(values.tobytes(), values.dtype)


class Arguments(PackageCase):
    def test_by_position_or_name(self):
        for got in K.saxpy(2, X, X), K.saxpy(2.0, y=X, x=X), K['saxpy'](**{''.join(['a']): 2, 'x': X, 'y': X}):
            self.assertSame(got, 3 * X)
        self.assertSame(K.split(3, in_=INTS).low, K.split(**{'in': INTS, 'limit': 3}).low)
        self.assertEqual(str(inspect.signature(K.split)), '(limit, in_, *, out=None)')
        self.assertEqual(repr(K.level), '<kernel level(Switches s, float grid[2][3], float& r)>')
        self.assertIsNone(K.nothing(1))

    def test_mistakes_in_matching(self):
        self.assertRefused(TypeError, "saxpy() is missing 'y'; it is kernel saxpy(float a, ", K.saxpy, 2, X)
        self.assertRefused(TypeError, 'takes 3 arguments by position, not 4', K.saxpy, 2, X, X, X)
        self.assertRefused(TypeError, "got 'x' twice", K.saxpy, 2, X, x=X)
        self.assertRefused(TypeError, "got 'z' twice", K.saxpy, 2, X, X, z=X.copy(), out=X.copy())
        self.assertRefused(TypeError, "has no parameter 'w'", K.saxpy, 2, X, X, w=X)
        self.assertRefused(TypeError, "its result 'count'", K.split, 2, INTS, count=1)
        self.assertRefused(TypeError, 'has no output stream', K.nothing, 1, out=X)
        self.assertRefused(TypeError, 'a tuple of 2', K.split, 2, INTS, out=(INTS,))

    def test_integers_must_fit(self):
        for name in (name for name in NUMBERS if 'int' in name):
            limits = np.iinfo(NUMBERS[name])
            for value in limits.min, limits.max, np.dtype(NUMBERS[name]).type(limits.max), np.int64(5), 5.0, True:
                self.assertEqual((got := echo(name, value), type(got)), (int(value), int))
            for value in limits.min - 1, limits.max + 1, 2.5, float('nan'), float('inf'):
                self.assertRefused(ValueError, f"'v_{name}'", echo, name, value)

        self.assertEqual([echo('bool', value) for value in (True, False, 1, np.True_)], [True, False, True, True])
        for value in 2, -1, np.uint32(2):
            self.assertRefused(ValueError, "'v_bool' needs a number from 0 to 1", echo, 'bool', value)
        for value in '1', None, 1j, [1]:
            self.assertRefused(TypeError, "'v_int'", echo, 'int', value)

    def test_floats_are_rounded_but_never_lost(self):
        for name in 'float16', 'float', 'double':
            number, limits = np.dtype(NUMBERS[name]).type, np.finfo(NUMBERS[name])
            exact = 2 ** (limits.nmant + 1)
            for value in 0.1, np.float64(0.1), number(0.1), -exact, 4 * exact, float('inf'), float(limits.smallest_subnormal):
                self.assertEqual(echo(name, value), number(value))
            self.assertTrue(np.isnan(echo(name, float('nan'))) and np.signbit(echo(name, -0.0)))
            for value in exact + 1, 10 ** 400:
                self.assertRefused(ValueError, 'exactly', echo, name, value)

        for value in 1e39, -1e39, 1e-60:
            self.assertRefused(ValueError, "'v_float' is a float, and", echo, 'float', value)
        self.assertRefused(TypeError, "'v_float' needs float32, not float64", echo, 'float', np.array(0.5))
        self.assertRefused(TypeError, "'v_double' needs float64", echo, 'double', np.longdouble('1e4000'))
        self.assertRefused(TypeError, "'v_uint64' needs uint64", echo, 'uint64', np.longdouble(2 ** 63) + 1)

    def test_packed_words_are_rows_of_parts(self):
        for name, (code, parts) in PACKED.items():
            wanted = np.array([np.iinfo(code).min, np.iinfo(code).max, 3, 4][:parts], code)
            self.assertSame(echo(name, wanted.tolist()), wanted)
            self.assertRefused(ValueError, f"'v_{name}'[1]", echo, name, [0, 70000, 0, 0][:parts])

        halves, small = np.arange(-6, 6, dtype=np.int16).reshape(6, 2), np.linspace(0, 1, 5, dtype=np.float16)
        for given in halves, misaligned(halves, 2), halves.tolist():
            y, g = K.bytes(given, small)
            self.assertSame(y, halves.view(np.int8))
            self.assertSame(g, small)
        self.assertRefused(ValueError, "'x' needs the shape (n, 2), not (12,)", K.bytes, halves.ravel(), small)
        self.assertRefused(TypeError, "'h' needs float16, not float32", K.bytes, halves, X)

    def test_inputs_that_lose_nothing_are_taken(self):
        for given in (np.repeat(X, 2)[::2], X[::-1].copy()[::-1], X.astype('>f4'), misaligned(X), read_only(X),
                      X.astype(np.int16), X.astype(np.float16), X.tolist(), tuple(range(100)), range(100),
                      [0, *X[1:]], bytes(range(100)), array.array('f', X), pd.Series(X), X.view(np.recarray)):
            self.assertSame(K.saxpy(2, given, X), 3 * X)
        self.assertSame(K.saxpy(2, [], X[:0]), X[:0])

    def test_other_inputs_are_refused_by_name(self):
        for given in X.astype(np.float64), INTS, X.astype(np.complex64), X.astype(object), X.astype(str):
            self.assertRefused(TypeError, f"saxpy(): 'y' needs float32, not {given.dtype}", K.saxpy, 2, X, given)
        for given in X.reshape(10, 10), X[:, None], X[0]:
            self.assertRefused(ValueError, "'y' needs the shape (n,)", K.saxpy, 2, X, given)
        for given in 1.0, 'text', None, iter(X), np.ma.masked_less(X, 3), [[1.0]], [1, None]:
            self.assertRefused(TypeError, "'y'", K.saxpy, 2, X, given)

        self.assertRefused(TypeError, "'in_' needs int32, not int64", K.split, 1, np.arange(3))
        self.assertRefused(TypeError, "'times' needs int32, not uint32", K.repeat, np.ones(3, np.uint32), INTS)
        self.assertRefused(ValueError, "'y'[1] is a float, which cannot hold 16777217", K.saxpy, 2, X, [0, 2 ** 24 + 1])
        self.assertRefused(ValueError, "'y'[1] is a float, and 1e+300", K.saxpy, 2, X, [0.0, 1e300])
        self.assertRefused(ValueError, "'in_'[2] needs a number from", K.split, 1, [0, 1, 2 ** 31])

    def test_records_go_by_the_names_of_their_fields(self):
        pair = [('re', 'f4'), ('im', 'f4')]
        self.assertEqual(MIXED, np.dtype([('tag', 'u1'), ('weight', 'f8'), ('at', pair), ('marks', 'i2', 3)], align=True))
        x = np.array([(1, 0.1, (2, 3), [4, 5, 6]), (7, 8, (9, 10), [11, 12, 13])], MIXED)
        wanted = np.array([(1, 0.6, (2, 5), [4, 5, 9]), (7, 8.5, (9, 12), [11, 12, 16])], MIXED)

        other = np.zeros(2, [('marks', '>i2', 3), ('at', 'c8'), ('tag', 'u1'), ('weight', 'f8')])
        for name in MIXED.names:
            other[name] = x[name].copy().view('c8') if name == 'at' else x[name]
        by = dict(weight=0.5, tag=0, at=2j, marks=[0, 0, 3])
        as_tuple = (0, 0.5, (0, 2), (0, 0, 3))
        for value, given in (by, x), (as_tuple, other), (np.array(as_tuple, MIXED)[()], x.tolist()), (by, misaligned(x)):
            self.assertSame(K.shift(value, given), wanted)

        self.assertRefused(TypeError, "'x' needs the fields of Mixed", K.shift, by, x[['tag', 'weight']])
        self.assertRefused(TypeError, "'x' needs a structured array of Mixed", K.shift, by, X)
        self.assertRefused(ValueError, "'by', field 'tag', needs a number from 0 to 255", K.shift, by | {'tag': 256}, x)
        wide = np.zeros(2, [('re', 'f8'), ('im', 'f4')])
        self.assertRefused(TypeError, "'x', field 're', needs float32, not float64", K.conjugate, wide)

    def test_pairs_may_be_complex_or_rows(self):
        z = X.view(np.complex64)
        frame = pd.DataFrame({'im': z.imag, 're': z.real})
        for given in z, z.astype('>c8'), np.repeat(z, 2)[::2], X.reshape(-1, 2), z.tolist(), frame:
            self.assertSame(K.conjugate(given).view(np.complex64), z.conj())
        out = np.zeros(60, np.complex64)
        self.assertSame(K.conjugate(z, out=out), z.conj())
        self.assertSame(out[:50], z.conj())

        self.assertRefused(TypeError, "'x' needs pairs of float32, not complex128", K.conjugate, z.astype(complex))
        self.assertRefused(ValueError, "'x' needs the shape (n, 2), not (2, 50)", K.conjugate, X.reshape(2, -1))

    def test_arrays_and_bools_in_values(self):
        grid = X[:6].reshape(2, 3)
        self.assertEqual([K.level(([False, True], 10), given) for given in (grid, grid.tolist(), np.asfortranarray(grid))], [13] * 3)
        self.assertRefused(ValueError, "'grid' needs the shape (2, 3), not (3, 2)", K.level, ([0, 1], 10), grid.T)
        self.assertRefused(ValueError, "'grid'[0] needs 3 elements, not 2", K.level, ([0, 1], 10), [[1, 2], [3, 4]])
        bad = np.array(([0, 2], 10), K.level.parameters['s'].dtype)
        self.assertRefused(ValueError, "'s', field 'on', is a bool", K.level, bad, grid)

    def test_inputs_in_step_should_have_one_length(self):
        with self.assertWarnsRegex(streamc.SourceWarning, "'x' has the length 100 and 'y' 5") as caught:
            K.saxpy(2, X, X[:5])
        self.assertEqual(caught.filename, __file__)


class Outputs(PackageCase):
    def test_they_size_themselves(self):
        low, out, count = outputs = K.split(30, INTS)
        self.assertEqual((outputs._fields, count), (('low', 'out', 'count'), 100))
        self.assertSame(low, INTS[:30])
        self.assertSame(out, INTS[30:])
        self.assertTrue(low.flags.writeable and low.flags.aligned)
        self.assertSame(K.split(0, INTS).low, INTS[:0])
        self.assertSame(K.repeat([0, 1_000_000, 2], [2, 0, 1]), np.repeat(np.int32([2, 1]), [2, 1_000_000]))

    def test_one_that_is_a_slice_of_an_input_is_still_its_own(self):
        self.assertFalse(np.shares_memory(y := K.pick(10, INTS), INTS))
        self.assertSame(y, INTS[10:])

    def test_out_is_filled_and_returned(self):
        out = np.full(120, -1, np.float32)
        self.assertIs(K.saxpy(2, X, X, out=(exact := out[:100])), exact)
        self.assertIs(K.saxpy(3, X, X, z=out).base, out)
        self.assertSame(out[:100], 4 * X)

        room = np.zeros(100, np.int32)
        for named in {'out': (None, room)}, {'out': room}:
            outputs = K.split(30, INTS, **named)
            self.assertIs(outputs.out.base, room)
            self.assertSame(np.concatenate(outputs[:2]), INTS)

    def test_out_may_overlap_an_input(self):
        long = np.arange(10_001, dtype=np.float32)
        for function, wanted in (lambda x, out: K.saxpy(2, x, x, out=out), 3 * long[:-1]), (K.ahead, K.ahead(long[:-1])):
            for place in slice(0, -1), slice(1, None):
                memory = long.copy()
                self.assertSame(function(memory[:-1], out=memory[place]), wanted)

    def test_an_unfit_out_is_refused(self):
        self.assertRefused(TypeError, "'z' is an output, and needs float32, not float64", K.saxpy, 2, X, X, out=np.zeros(100))
        self.assertRefused(TypeError, "'z' is an output, and needs float32, not >f4", K.saxpy, 2, X, X, out=X.astype('>f4'))
        self.assertRefused(TypeError, "'z' is an output, and needs a NumPy array", K.saxpy, 2, X, X, out=[0] * 100)
        self.assertRefused(ValueError, "'z' needs the shape (n,)", K.saxpy, 2, X, X, out=np.zeros((10, 10), np.float32))
        for flaw, out in ('read-only', read_only(X)), ('not contiguous', np.repeat(X, 2)[::2]), ('not aligned', misaligned(X)):
            self.assertRefused(ValueError, f"'z' is an output, and its array is {flaw}", K.saxpy, 2, X, X, out=out)

        room = np.zeros(100, np.int32)
        self.assertRefused(ValueError, "'low' and 'out' are both written", K.split, 1, INTS, out=(room, room[50:]))
        error = self.assertRefused(streamc.SpaceError, "'low' needs room for 30 records, and has room for 5",
                                   K.split, 30, INTS, low=room[:5])
        self.assertEqual(error.needed, {'low': 30, 'out': 70})
        self.assertFalse(room[5:].any())

    def test_a_stopped_program_shows_its_line(self):
        self.assertRefused(streamc.RunError, 'assertion failed: not seven', K.pick, 7, INTS)
        error = self.assertRefused(streamc.RunError, 'y = x[at:]; }\n', K.pick, 101, INTS)
        self.assertEqual(error.messages[0].text, 'slice [101:100] is out of range for a stream of 100 records')
        self.assertEqual(pickle.loads(pickle.dumps(error)).messages, error.messages)

    def test_calls_keep_no_references_or_objects(self):
        x, out, strided = INTS.copy(), INTS.copy(), INTS[::2]

        def call_in_many_ways():
            K.split(3, x, low=out), K.split(3, strided), K.saxpy(np.float32(2), X, X), echo('half2', [1, 2])
            with K.split.blocks(limit=3) as blocks:
                blocks.push(x), blocks.finish(x, low=out)
            for arguments, named in ((7, x), {}), ((1, x), {'out': out[:1]}), ((1, X), {}), ((1, x), {'w': out}):
                self.assertRaises((streamc.Error, TypeError), K.pick, *arguments, **named)

        def counts():
            for _ in range(100):
                call_in_many_ways()
            sys._clear_type_cache()
            gc.collect()
            return [sys.getrefcount(each) for each in (x, out, strided, X, K.split)], sys.getallocatedblocks()

        (references, blocks), (later_references, later_blocks) = counts(), counts()
        self.assertEqual(later_references, references)
        self.assertLess(later_blocks - blocks, 50)


class Blocks(PackageCase):
    def test_any_cuts_give_the_bits_of_one_call(self):
        fir = streamc.load(EXAMPLES / 'fir.kc').fir
        x = np.random.default_rng(0).random(5000, np.float32)
        with fir.blocks() as blocks:
            for cuts in [0, 0, 1, 20, 4000], [256, 512, 768]:
                *most, last = np.split(x, cuts)
                self.assertSame(np.concatenate([*map(blocks.push, most), blocks.finish(last)]), fir(x))
        self.assertRefused(ValueError, 'closed', blocks.push, x)

    def test_values_last_until_they_are_changed(self):
        with K.split.blocks(limit=2) as blocks:
            self.assertEqual(blocks.push([1, 2])._fields, ('low', 'out'))
            self.assertEqual(blocks.push([3, 5], limit=4).low.tolist(), [3])
            self.assertEqual(blocks.push([3, 5]).low.tolist(), [3])
            self.assertEqual(blocks.finish().count, 6)
        with K.split.blocks() as blocks:
            self.assertRefused(TypeError, "is missing 'limit'", blocks.push, in_=[1])
            blocks.push(2, [1, 2])
            self.assertEqual(blocks.finish(in_=[1, 2]).out.tolist(), [2])
        self.assertRefused(TypeError, "no value or table 'in_'", K.split.blocks, in_=[1])

    def test_values_go_to_blocks_by_position_too(self):
        self.assertEqual(K.split.blocks(2).finish([1, 2]).out.tolist(), [2])
        self.assertRefused(TypeError, "got 'limit' twice", K.split.blocks, 2, limit=3)
        self.assertRefused(TypeError, 'the inputs go to push', K.split.blocks, 2, INTS)

    def test_an_output_grows_or_keeps_what_does_not_fit(self):
        with K.repeat.blocks(times=[1, 100_000, 3]) as blocks:
            self.assertSame(blocks.push([0, 1, 0]), np.repeat(np.int32([0, 1, 0]), [1, 100_000, 1]))
            error = self.assertRefused(streamc.SpaceError, "'y' needs room for 4", blocks.push, [0, 2], out=INTS[:2].copy())
            self.assertEqual(error.outputs.tolist(), [0, 2])
            self.assertEqual(blocks.push([0]).tolist(), [2, 2, 0])

    def test_failures_show_their_lines(self):
        with K.pick.blocks() as blocks:
            self.assertRefused(streamc.RunError, 'assertion failed: not seven', blocks.push, 7, INTS)
            self.assertSame(blocks.finish(1, INTS), INTS[1:])

        whole = streamc.compile('program last(istream<int> x, int& r) { r = x[len(x) - 1]; }').last
        self.assertRefused(streamc.CompileError, "'last' cannot run in blocks", whole.blocks)


class Threads(PackageCase):
    def test_a_call_lets_other_threads_run(self):
        # With so long an interval, this thread gets the GIL back only when the other gives it up or ends.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        K.spin(1)
        seen = []

        def call_until_seen():
            for _ in range(1000):
                if not seen:
                    K.spin(1_000_000)

        thread = threading.Thread(target=call_until_seen)
        thread.start()
        seen.append(thread.is_alive())
        thread.join()
        self.assertEqual(seen, [True])

    def test_many_threads_share_a_function_from_its_first_call(self):
        module = streamc.load(EXAMPLES / 'saxpy.kc')

        def work(a):
            return (all((module.saxpy(a, X, X) == (a + 1) * X).all() for _ in range(200))
                    and (module.saxpy.simulate(a, X, X).outputs == (a + 1) * X).all())

        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            self.assertTrue(all(pool.map(work, range(8))))

    def test_a_child_can_compile_although_its_parent_was_compiling(self):
        module = streamc.load(EXAMPLES / 'saxpy.kc')
        K.ahead(X)
        thread = threading.Thread(target=module.saxpy, args=(2, X, X))
        thread.start()
        time.sleep(0.005)

        child = os.fork()
        if not child:
            try:
                os._exit(int(module.saxpy(2, X, X)[1] + module.saxpy.simulate(3, X, X).outputs[1] + K.ahead(X)[0]))
            finally:
                os._exit(1)
        thread.join()
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 3 + 4 + 1)

    def test_functions_and_outputs_can_be_pickled(self):
        module, split, outputs = pickle.loads(pickle.dumps((K, K.split, K.split(30, INTS))))
        self.assertEqual(list(module), list(K))
        self.assertSame(split(30, INTS).low, outputs.low)


if __name__ == '__main__':
    main()
