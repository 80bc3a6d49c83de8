"""`build --on gpu`: libraries against the stand-in driver, and against any GPU that there is."""
import concurrent.futures
import ctypes
import os
import pathlib
import platform
import random
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from unittest import mock

from gpu_caller import ASSERT, CUDA, FULL, MEMORY, NO_GPU, OK, OVERLAP, RANGE, Driver, Library, Place
from support import EXAMPLES, ROOT, SANITIZED, STREAMC, Case, main, pack

SOURCE = ROOT / 'tests/gpu/library.kc'
STAND_IN = STREAMC.parent / 'tests/gpu/libcuda.so.1'
# A process has one libcuda.so.1, so `RealGpu` starts another with this set.
IS_REAL = bool(os.environ.get('STREAMC_REAL_GPU'))
NOT_SANITIZED = unittest.skipIf(SANITIZED, 'the stand-in needs the sanitizers in its caller')
built = None


def ints(count, seed=1):
    generator = random.Random(seed)
    return pack('i', (generator.randrange(256) for _ in range(count)))


def setUpModule():
    global built
    folder = tempfile.TemporaryDirectory(prefix='streamc-')
    unittest.addModuleCleanup(folder.cleanup)
    built = pathlib.Path(folder.name)
    for name, engine in ('cpu.so', 'native'), ('cpu.h', 'native'), ('libgpu.so.1.2', 'gpu'), ('gpu.h', 'gpu'):
        subprocess.run([STREAMC, 'build', SOURCE, '--on', engine, '-o', name], cwd=built, check=True)


@NOT_SANITIZED
class LibraryCase(Case):
    """Each test has a context and a stream of its own."""

    def setUp(self):
        super().setUp()
        self.driver = Driver('libcuda.so.1' if IS_REAL else STAND_IN)
        self.cpu = Library(built / 'cpu.so', (built / 'cpu.h').read_text())
        self.gpu = Library(built / 'libgpu.so.1.2', (built / 'gpu.h').read_text())
        self.context, self.stream = self.driver.new_context()
        self.addCleanup(lambda: self.driver.cuCtxDestroy_v2(self.context))

    def compare(self, entry, memory, arguments, status=OK, stream=None, **options):
        wanted = self.cpu.on_cpu(entry, memory, arguments)
        got = self.gpu.on_gpu(entry, memory, arguments, self.driver, self.stream if stream is None else stream, **options)
        self.assertEqual((got.status, wanted.status, got.numbers), (status, status, wanted.numbers), entry)
        self.assertTrue(got.memory == wanted.memory, f'{entry} differs from the CPU')
        return got.numbers

    def check(self, entry, status=OK, shift=0, stream=None, around=lambda call: call(), **given):
        return self.compare(entry, *self.gpu.lay_out(entry, shift, **given), status, stream, around=around)

    def check_twice(self, **options):
        self.check('twice', x=ints(50), y=50, **options)


class Entries(LibraryCase):
    def test_kernels(self):
        for count in 0, 5, 4099:
            x = ints(count)
            self.assertEqual(self.check('twice', x=x, y=count), {'y': count})
            self.check('add', x=x, y=ints(count // 3), z=count + 9)
            self.check('below', limit=100, x=x, y=count)
            self.check('total', x=x)
            self.check('count_to', n=count, y=count + 8)

    def test_values_of_every_kind(self):
        line = pack('f', [1.5]) + pack('I', [7]) + pack('h', [-3, 77])
        self.check('values', scale=0.1, line=line, small=pack('h', [-1, 2, -3, 4, -5]), table=ints(99, 2), x=ints(300), y=300)
        self.check('look_up', words=ints(1200, 2), x=ints(2100), y=2100)

    def test_programs(self):
        x = ints(2500)
        for entry in 'maps', 'filtered':
            self.check(entry, x=x, z=2500)
        self.check('summed', x=x)
        self.check('steered', third=3, x=x, z=2501)
        for n in 10, 20000:
            self.check('foreseen', n=n, x=x, z=2000 + n)

    def test_a_full_output_has_what_fits_and_the_whole_length(self):
        x = ints(2100)
        for capacity in 0, 1, 1023:
            self.assertEqual(self.check('twice', FULL, x=x, y=capacity), {'y': 2100})
            self.check('below', FULL, limit=200, x=x, y=capacity)
            self.check('count_to', FULL, n=4800, y=capacity)
            self.check('filtered', FULL, x=x, z=capacity)
        self.check('split', FULL, x=x, y=2100, z=2099)
        self.check('steered', FULL, third=3, x=x, z=2100)

        # A buffer that is below the compiler's bound may still be enough.
        self.check('below', limit=100, x=x, y=self.check('below', FULL, limit=100, x=x, y=0)['y'])

    def test_a_program_stops_as_on_a_cpu(self):
        self.check('steered', ASSERT, third=3, x=ints(20), z=30)
        self.check('steered', RANGE, third=3, x=pack('i', [-1] * 30), z=30)
        self.check('foreseen', RANGE, n=-1, x=ints(30), z=30)

    def test_an_input_that_is_too_long(self):
        self.assertEqual(self.gpu.invoke('twice', 0, {'x': Place(None, 1 << 31), 'y': Place(None, 0)}, self.stream)[0], RANGE)

    def test_buffers_may_overlap(self):
        memory = ints(3000)
        for y in 0, 4, 400:
            self.compare('twice', memory, {'x': Place(y and 40, 2500), 'y': Place(y, 2500)})
        self.compare('below', memory, {'limit': 99, 'x': Place(0, 2500), 'y': Place(0, 2500)})
        self.compare('crossed', memory, {'x': Place(0, 90), 'y': Place(400, 90), 'z': Place(0, 90), 'w': Place(400, 90)})
        self.compare('split', memory, {'x': Place(0, 90), 'y': Place(400, 900), 'z': Place(760, 90)})
        self.compare('split', memory, {'x': Place(0, 90), 'y': Place(400, 900), 'z': Place(756, 90)}, OVERLAP)

    def test_buffers_need_only_the_alignment_of_c(self):
        self.check('swap', shift=1, x=random.Random(1).randbytes(4 * 2100), y=2100)
        self.check('twice', shift=4, x=ints(2100), y=2100)

    def test_padding_comes_out_as_zeros(self):
        for count in 7, 5500:
            self.check('copied', x=random.Random(1).randbytes(12 * count), y=count, z=count)

    @unittest.skipUnless(platform.machine() == 'x86_64', 'the constant is that of x86-64')
    def test_the_hosts_scalar_code_ignores_the_callers_rounding(self):
        def rounding_down(call):
            libm, downward = ctypes.CDLL('libm.so.6'), 0x400
            libm.fesetround(downward)
            result = call()
            mode = libm.fegetround()
            libm.fesetround(0)
            self.assertEqual(mode, downward)
            return result

        self.check('steered', third=3, x=bytes(4 * 30), z=31, around=rounding_down)


class Contexts(LibraryCase):
    def current(self):
        return self.driver.get('cuCtxGetCurrent')

    def in_a_new_thread(self, call):
        """Which has no context, and must have none afterwards."""
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            result = thread.submit(call).result()
            self.assertEqual(thread.submit(self.current).result(), 0)
        return result

    def test_each_context_and_device_has_its_own_code(self):
        other, stream = self.driver.new_context(self.driver.get('cuDeviceGetCount') - 1)
        for context, own in [(other, stream), (self.context, self.stream)] * 2:
            self.driver.cuCtxSetCurrent(context)
            self.check('steered', third=3, x=ints(300), z=301, stream=own)
            self.assertEqual(self.current(), context)
        self.driver.cuCtxDestroy_v2(other)

    def test_a_context_that_replaces_another(self):
        for _ in range(3):
            self.check_twice()
            self.driver.cuCtxDestroy_v2(self.context)
            self.context, self.stream = self.driver.new_context()

    def test_the_default_streams(self):
        for stream in 0, 1, 2:
            self.check_twice(stream=stream)

    def test_a_thread_with_no_context_uses_that_of_the_stream(self):
        self.check('below', limit=99, x=ints(50), y=50, around=self.in_a_new_thread)

    def test_with_neither_it_uses_the_primary_context_and_keeps_it(self):
        device = self.driver.get('cuDeviceGet', 0)
        for _ in range(2):
            self.assertEqual(self.in_a_new_thread(lambda: self.gpu.invoke('total', 0, {'x': Place(None, 0)}, 0))[0], OK)
            self.driver.cuCtxPushCurrent_v2(self.driver.get('cuDevicePrimaryCtxRetain', device))
            self.check_twice(stream=0, around=self.in_a_new_thread)

            self.driver.get('cuCtxPopCurrent_v2')
            self.driver.cuDevicePrimaryCtxRelease_v2(device)
            self.driver.cuDevicePrimaryCtxReset_v2(device)

    def test_many_threads_at_once(self):
        def work(seed):
            if seed % 2:
                context, stream = self.driver.new_context()
            else:
                self.driver.cuCtxSetCurrent(self.context)
                context, stream = None, self.driver.get('cuStreamCreate', 1)
            for _ in range(3):
                self.check('filtered', x=ints(99, seed), z=99, stream=stream)
            if context:
                self.driver.cuCtxDestroy_v2(context)

        with concurrent.futures.ThreadPoolExecutor(6) as threads:
            list(threads.map(work, range(6)))


class DriverCalls(LibraryCase):
    """What only the stand-in can show."""

    def steered_by(self, **settings):
        """Gives an `around` for which the stand-in has these settings."""
        def around(call):
            with mock.patch.dict(os.environ, {f'STAND_IN_{name}': str(value) for name, value in settings.items()}):
                return call()
        return around

    def calls(self, entry, **given):
        """Those of a second call that do or wait for something."""
        self.check(entry, **given)
        self.check(entry, **given, around=self.steered_by(LOG=self.write('log', '')))
        return [name.removesuffix('_v2') for name in self.read('log').split() if 'Get' not in name]

    def test_a_fused_chain_is_one_launch(self):
        x = ints(4099)
        self.assertEqual(self.calls('maps', x=x, z=4099), ['cuLaunchKernel'])
        waited_for = ['cuMemAllocAsync', 'cuMemsetD32Async', 'cuLaunchKernel', 'cuMemcpyDtoHAsync', 'cuStreamSynchronize',
                      'cuMemFreeAsync']
        self.assertEqual(self.calls('filtered', x=x, z=3000), waited_for)
        self.assertEqual(self.calls('summed', x=x), waited_for)

    def test_work_that_needs_nothing_from_the_device_does_not_wait(self):
        self.assertEqual(self.calls('add', x=ints(2500), y=ints(70), z=2500), ['cuLaunchKernel'])

        foreseen = self.calls('foreseen', n=20000, x=ints(99), z=20099)
        in_parts = self.calls('look_up', words=ints(1200), x=ints(99), y=99)
        self.assertEqual(in_parts.count('cuLaunchKernel'), 3)
        for name in foreseen + in_parts + self.calls('twice', status=FULL, x=ints(99), y=50):
            self.assertRegex(name, r'cuLaunchKernel|cuMem(Alloc|Free|cpy[HD]toD)Async')

    def test_a_device_with_no_memory_pools(self):
        self.check('foreseen', n=10, x=ints(99), z=200, around=self.steered_by(POOLS=0))

    def test_an_old_gpu(self):
        arguments = {'x': Place(None, 0), 'y': Place(None, 0)}
        self.assertEqual(self.steered_by(GENERATION=6)(lambda: self.gpu.invoke('twice', 0, arguments, 0))[0], NO_GPU)

    def test_any_call_of_the_driver_may_fail(self):
        """Each try has a new context, so that loading the code is among what fails."""
        stand_in = self.driver.library
        memory, arguments = self.gpu.lay_out('steered', third=3, x=pack('i', range(22)), z=9)
        wanted = self.cpu.on_cpu('steered', memory, arguments)
        statuses, made = [], []

        def failing(call):
            before = stand_in.stand_in_calls()
            result = self.steered_by(FAIL=before + len(statuses) + 1)(call)
            made.append(stand_in.stand_in_calls() - before)
            return result

        while not made or made[-1] >= len(statuses):
            context, stream = self.driver.new_context()
            got = self.gpu.on_gpu('steered', memory, arguments, self.driver, stream, failing)
            self.assertTrue(got == wanted or got.status in (CUDA, MEMORY), got.status)
            self.assertEqual((stand_in.stand_in_allocations(), self.driver.get('cuCtxGetCurrent')), (0, context))
            statuses.append(got.status)
            self.driver.cuCtxDestroy_v2(context)
        self.assertEqual(set(statuses), {FULL, CUDA, MEMORY})


class Files(Case):
    CALLER = '''#include <stdio.h>
        #include "k.h"
        int main(void) {
            size_t n = 7;
            int status = gpu_k(NULL, 0, NULL, 0, &n, NULL);
            printf("%d %zu", status, n);
            return status == STREAMC_CUDA;
        }'''

    def build_caller(self, library, *options, compiler=('gcc',)):
        self.write('k.kc', 'kernel k(istream<int> x, ostream<int> y) { loop (x) { int v; x >> v; y << v; } }')
        for name in 'k.h', library:
            self.streamc('build', 'k.kc', '--on', 'gpu', '--prefix', 'gpu_', *options, '-o', name)
        self.command(*compiler, '-Wall', '-Werror', self.write('main.c', self.CALLER), library, '-o', 'main')

    @NOT_SANITIZED
    def test_the_driver_is_loaded_by_the_first_call(self):
        self.build_caller('libk.a')
        self.write('broken/libcuda.so.1', 'not a library')
        with_stand_in = {'LD_LIBRARY_PATH': str(STAND_IN.parent), 'STREAMC_GPU_LOG': '1'}

        for env, printed, logged in [({'LD_LIBRARY_PATH': 'broken'}, f'{NO_GPU} 7', r'\A\Z'),
                                     (with_stand_in | {'LD_LIBRARY_PATH': 'broken'}, f'{NO_GPU} 7', 'gpu_k: there is no CUDA driver'),
                                     (with_stand_in | {'STAND_IN_GENERATION': '0'}, f'{NO_GPU} 7', 'finds no GPU'),
                                     (with_stand_in | {'STAND_IN_REFUSE': 'k_joined'}, f'{CUDA} 7', 'CUDA error 218'),
                                     (with_stand_in, f'{OK} 0', r'\A\Z')]:
            done = self.command('./main', env=env, status=None)
            self.assertEqual(done.stdout, printed)
            self.assertRegex(done.stderr, logged)

    @unittest.skipUnless(platform.machine() == 'x86_64', 'needs x86-64')
    def test_a_library_for_an_aarch64_host(self):
        self.build_caller('k.o', '--cpu', 'grace', compiler=('clang-19', '--target=aarch64-linux-gnu'))
        self.assertIn('AArch64 feature: BTI, PAC', self.command('readelf', '-n', 'k.o').stdout)
        done = self.command('qemu-aarch64', '-L', '/usr/aarch64-linux-gnu', './main')
        self.assertEqual(done.stdout, f'{NO_GPU} 7')

    @unittest.skipUnless(platform.machine() == 'x86_64', 'needs x86-64')
    def test_what_packagers_ask_for(self):
        library = built / 'libgpu.so.1.2'
        about = self.command('readelf', '-dnW', '--dyn-syms', library).stdout
        self.assertIn('Library soname: [libgpu.so.1]', about)
        self.assertIn('x86 feature: IBT, SHSTK', about)
        self.assertLessEqual(set(re.findall(r'Shared library: \[(.*)\]', about)), {'libc.so.6', 'libdl.so.2'})
        self.assertLessEqual(max(map(int, re.findall(r'@GLIBC_2\.(\d+)', about))), 28)

        defined = self.command('nm', '-D', '--defined-only', '-j', library).stdout.split()
        self.assertCountEqual(defined, re.findall(r'^(?:kernel|program) (\w+)', SOURCE.read_text(), re.MULTILINE))
        self.assertNotRegex(self.command('objdump', '-d', library).stdout, '%[yz]mm')

    def test_the_header_goes_with_the_cpus_in_c_and_cxx(self):
        self.streamc('build', SOURCE, '--prefix', 'cpu_', '-o', 'cpu.h')
        self.write('main.c', f'''#include "cpu.h"
            #include "{built}/gpu.h"
            typedef struct CUstream_st *cudaStream_t;
            int f(cudaStream_t s) {{ return twice(0, 0, 0, 0, 0, s) == STREAMC_NO_GPU && cpu_twice(0, 0, 0, 0, 0); }}''')
        for language in 'c', 'c++':
            self.command('gcc', '-x', language, '-Wall', '-Wextra', '-pedantic', '-Werror', '-fsyntax-only', 'main.c')

    @NOT_SANITIZED
    @unittest.skipUnless(shutil.which('nvcc'), 'it needs cuda.h')
    def test_the_example(self):
        for name in 'loud.h', 'loud.o':
            self.streamc('build', EXAMPLES / 'gpu/loud.kc', '--on', 'gpu', '-o', name)
        self.command('nvcc', '-I.', '-c', EXAMPLES / 'gpu/main.c', '-o', 'main.o')
        self.command('gcc', 'main.o', 'loud.o', '-l:libcuda.so.1' if IS_REAL else STAND_IN, '-o', 'loud')
        done = self.command('./loud', env={} if IS_REAL else {'LD_LIBRARY_PATH': str(STAND_IN.parent)})
        self.assertEqual(done.stdout, '4 of 10 are loud: 4 16 9 36\n')

    def test_what_would_run_on_the_cpu_is_refused(self):
        programs = ROOT / 'tests/gpu/programs.kc'
        carried = '`h` is carried from one round to the next'
        for output in 'k.o', 'k.h':
            self.refused('build', programs, 'hash', '--on', 'gpu', '-o', output,
                         saying=['programs.kc:17:', f'hash cannot run on a GPU: {carried}'])
        self.refused('build', programs, 'mixed', '--on', 'gpu', '-o', 'k.so',
                     saying=[f'mixed cannot run on a GPU, because it calls hash: {carried}', 'programs.kc:53:', '`scatter_add` is of float'])
        self.refused('build', programs, '--on', 'gpu', '-o', 'k.a', saying=[carried, 'give its name'])
        self.assertEqual(os.listdir(self.folder), [])
        self.streamc('build', programs, 'brief', '--on', 'gpu', '-o', 'k.h')

    def test_options_that_do_not_apply(self):
        for words, saying in [(['--blocks', '-o', 'k.o'], '--blocks'), (['--threads', '2', '-o', 'k.o'], '--threads'),
                              (['-o', 'k.uc'], '--on is for')]:
            self.refused('build', SOURCE, '--on', 'gpu', *words, saying=saying, status=2)
        self.refused('build', SOURCE, '--on', 'gpu-emulated', '-o', 'k.o', saying='native or gpu', status=2)


class RealGpu(Case):
    @unittest.skipIf(IS_REAL, 'this is that run')
    def test_the_libraries_on_a_gpu(self):
        probe = self.streamc('run', SOURCE, 'twice', 'x=1', '--on', 'gpu')
        if re.search('no CUDA driver|finds no GPU|has compute capability', probe.stderr):
            self.skipTest('there is no GPU')
        self.command(sys.executable, __file__, 'Entries', 'Contexts', 'Files.test_the_example',
                     env={'STREAMC_REAL_GPU': '1', 'STREAMC': str(STREAMC)})


if __name__ == '__main__':
    main()
