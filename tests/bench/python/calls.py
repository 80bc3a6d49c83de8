"""What a call from Python costs, beside numpy.multiply in the same run. `make bench-python` runs this.

The two sides take many short turns, so that a busy host slows both alike. Times and ratios are the medians of those.
"""
import pathlib
import tempfile
import time
import timeit

import numpy as np

import streamc

SOURCE = '''
kernel multiply(istream<float> x, istream<float> y, ostream<float> z) {
    loop (x) { float u, v; x >> u; y >> v; z << u * v; }
}
kernel scale(float a, istream<float> x, ostream<float> z) {
    loop (x) { float u; x >> u; z << a * u; }
}
kernel saxpy(float a, istream<float> x, istream<float> y, ostream<float> z) {
    loop (x) { float u, v; x >> u; y >> v; z << a * u + v; }
}
'''

RACES = [('multiply(x, y)', 'numpy_multiply(x, y)'),
         ('multiply(x, y, out=z)', 'numpy_multiply(x, y, out=z)'),
         ('scale(a, x)', 'numpy_multiply(a, x)'),
         ('saxpy(a, x, y)', 'numpy_multiply(x, y)'),
         ('fir(x)', 'numpy_multiply(x, y)'),
         ('push(x, y)', 'numpy_multiply(x, y)')]
SIZES = [16, 1024, 1 << 16, 1 << 24]
ROUNDS = 200


def race(statements, names, size):
    """The seconds that each of two statements takes, and their ratio."""
    calls = max(1, 1_000_000 // (size + 1000))
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    rounds = [[timer.timeit(calls) / calls for timer in timers] for _ in range(ROUNDS if calls > 1 else 30)]
    return np.median([(ours, theirs, ours / theirs) for ours, theirs in rounds], axis=0)


def first_call(cache):
    x = np.ones(4, np.float32)
    start = time.process_time()
    streamc.compile(SOURCE, cache=cache).multiply(x, x)
    return time.process_time() - start


def main():
    module = streamc.compile(SOURCE, threads=1, cache=False)
    fir = streamc.load(pathlib.Path(__file__).parents[3] / 'examples/fir.kc', threads=1, cache=False).fir
    print(f'NumPy {np.__version__}, one thread\n')
    print(f'{"floats":>10}  {"call":24}{"streamc":>14}{"numpy":>14}  streamc / numpy')

    for size in SIZES:
        x, y, z = (np.random.default_rng(seed).random(size, np.float32) for seed in range(3))
        assert np.array_equal(module.multiply(x, y), x * y) and np.array_equal(module.scale(0.5, x), 0.5 * x)
        names = dict(x=x, y=y, z=z, a=0.5, multiply=module.multiply, scale=module.scale, saxpy=module.saxpy, fir=fir,
                     push=module.multiply.blocks().push, numpy_multiply=np.multiply)
        for statements in RACES:
            ours, theirs, ratio = race(statements, names, size)
            print(f'{size:10,}  {statements[0]:24}{ours * 1e9:11,.0f} ns{theirs * 1e9:11,.0f} ns  {ratio:.2f}')

    with tempfile.TemporaryDirectory() as cache:
        cold, warm = first_call(cache), first_call(cache)
    print(f'\nLoading and a first call: {cold * 1e3:.1f} ms of CPU time, and from the cache {warm * 1e3:.1f} ms')


main()
