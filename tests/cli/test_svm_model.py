"""SVM control code on the simulator, as users link it: the example, the programs of tests/svm, and files good and bad."""
import gzip
import json
import os
import random
import re
import struct
import subprocess
import zlib

from support import EXAMPLES, ROOT, SANITIZED, STREAMC, Case, main

BUILD = STREAMC.parent
KERNELS = ROOT / 'tests/svm/kernels.kc'
INSTRUMENTS = ['-fsanitize=address,undefined'] if SANITIZED else ['--coverage'] if BUILD.name == 'coverage' else []
COMPILE = ['gcc', '-std=c11', '-Wall', '-Wextra', '-Werror', f'-I{BUILD}/include', *INSTRUMENTS]
LINK = [f'-L{BUILD}', '-lstreamc-svm-model', '-lstreamc-svm', '-lyaml', '-lz', '-lm', '-pthread']

# So few slots, descriptors and instructions that every one is used again at once.
TIGHT = ['controller.slots=2', 'controller.stream_descriptors=3', 'controller.memory_descriptors=1', 'controller.host_interval=0',
         'microcode.instructions=400', 'srf.words=16384', 'srf.indexed_words=4']


class Linked(Case):
    """`kernels.uc` and the programs of tests/svm are built once, in `self.shared`."""

    @classmethod
    def setUpClass(cls):
        cls.shared = cls.class_folder()

        commands = [[STREAMC, 'build', KERNELS, '--machine', 'merrimac', '-o', 'kernels.uc'],
                    [STREAMC, 'build', KERNELS, '--machine', 'merrimac', '--emit', 'svm', '-o', 'work.c'],
                    [*COMPILE, '-c', 'work.c']]
        commands += [[*COMPILE, ROOT / f'tests/svm/{name}.c', 'work.o', *LINK, '-lcmocka', '-o', name]
                     for name in ('model_test', 'random_control', 'call_once')]
        for command in commands:
            subprocess.run(command, cwd=cls.shared, check=True)

    def call_once(self, file, kernel, status=0):
        return self.command(self.shared / 'call_once', file, kernel, status=status)

    def test_calls_and_their_errors(self):
        self.command(self.shared / 'model_test', self.shared / 'kernels.uc')

    def test_random_programs_agree_with_threads(self):
        done = self.command(self.shared / 'random_control', self.shared / 'kernels.uc', 1, 30, status=None)
        self.assertRegex(done.stdout, r'^30 programs of \d{4} kernels, 0 failed', done.stderr)

    def test_random_programs_on_a_tight_machine_that_indexes_its_srf(self):
        self.streamc('build', KERNELS, '--machine', 'merrimac', *(f'--set={setting}' for setting in TIGHT), '-o', 'tight.uc')
        done = self.command(self.shared / 'random_control', 'tight.uc', 101, 20, '--indexed', status=None)
        self.assertRegex(done.stdout, r'^20 programs of \d+ kernels, 0 failed', done.stderr)

    def test_the_trace_and_the_breakdown_agree(self):
        lines = self.call_once(self.shared / 'kernels.uc', 'wander').stdout
        events = [event for event in json.loads(self.read('trace.json'))['traceEvents'] if event['ph'] == 'X']
        self.assertLessEqual({'load for a move', 'store for a move', 'wander_scratchpad'}, {event['name'] for event in events})

        end = max(event['args']['cycle'] + event['args']['cycles'] for event in events if event['cat'] != 'host')
        self.assertIn(f'\n{end} cycles on merrimac', lines)

    def test_a_kernel_takes_the_cycles_that_it_does_in_a_compiled_program(self):
        self.write('x.txt', ' '.join(map(str, range(100))))
        compiled = self.output('run', self.shared / 'kernels.uc', 'channels', 'x=x.txt', 'y=y.txt', '--breakdown', stderr=subprocess.STDOUT)
        by_hand = self.call_once(self.shared / 'kernels.uc', 'channels').stdout

        self.assertEqual(by_hand.splitlines()[0].split(), self.read('y.txt').split())
        for line in r'  channels +\d+', r'  DRAM, microcode +\d+', r'  DRAM +\d+':
            self.assertEqual(re.search(line, by_hand)[0], re.search(line, compiled)[0])

    def test_text_with_and_without_its_programs(self):
        text = self.output('build', self.shared / 'kernels.uc', '--emit', 'asm')
        expected = self.call_once(self.shared / 'kernels.uc', 'repeat').stdout.splitlines()[0]
        for contents in text, text[:text.index('\nprograms\n') + 1]:
            self.assertEqual(self.call_once(self.write('k.asm', contents), 'repeat').stdout.splitlines()[0], expected)

    def test_files_of_the_first_release(self):
        self.write('main.c', '''#include <streamc/svm_model.h>
            int main(int count, char **words) {
                int32_t dram[5];
                struct { int32_t n; svm_Stream at; } data = {.n = 5};
                svm_Model m; svm_Work work; svm_Stream out; svm_Kernel kernel, store;
                if (count != 2 || svm_modelOpen(&m, words[1], &(svm_ModelOptions){.dram = dram, .dramSize = sizeof dram})) return 1;
                int failed = svm_modelFindWork(m.machine, "backwards", &work) ||
                    svm_streamInitRAM(&data.at, m.srf, 0, 5, 4, 0, 0) || svm_streamInitRAM(&out, m.dram, 0, 5, 4, 0, 0) ||
                    svm_kernelInit(&kernel, m.clusters, NULL, &data, sizeof data, work) ||
                    svm_moveInit(&store, m.dma, &data.at, &out, SVM_TO_END, true) || svm_kernelAddDependence(&store, &kernel) ||
                    svm_kernelRun(&kernel) || svm_kernelRun(&store) || svm_kernelWait(&store);
                for (int i = 0; i < 5 && !failed; i++) printf("%d ", dram[i]);
                svm_machineDestroy(m.machine);
                return failed;
            }''')
        self.command(*COMPILE, 'main.c', *LINK)
        for name in 'imagine.uc', 'tiny.asm':
            self.write(name, gzip.decompress((ROOT / f'tests/released/{name}.gz').read_bytes()))
            self.assertEqual(self.command('./a.out', name).stdout, '4 3 2 1 0 ')

    def test_bad_files_are_explained(self):
        good = (self.shared / 'kernels.uc').read_bytes()
        text = self.output('build', self.shared / 'kernels.uc', '--emit', 'asm')
        cases = [(b'', 'is not microcode'), (KERNELS.read_bytes(), 'is not microcode'), (good[:len(good) // 2], 'damaged'),
                 (text.replace(' read x', ' read nothing', 1), r'bad:\d+: '),
                 (re.sub(r'(socket\(kernel_6, 2, CARRIES_STREAM,) 0', r'\1 1', text), 'kernel window cannot be called')]
        for contents, words in cases:
            self.write('bad', contents)
            self.assertRegex(self.call_once('bad', 'window', status=1).stderr, words)

    def test_a_length_that_the_host_code_gets_wrong_stops_the_machine(self):
        text = self.output('build', self.shared / 'kernels.uc', '--emit', 'asm')
        self.write('k.asm', text.replace('set_bound(recipe_7, 1, 0 *', 'set_bound(recipe_7, 1, 1 *'))
        self.assertRegex(self.call_once('k.asm', 'wander', status=1).stderr, 'stopped the machine.* wrote 100 records to y')

    def test_damage_behind_a_good_checksum_is_no_crash(self):
        good = (self.shared / 'kernels.uc').read_bytes()[:-4]
        described = good.index(b'var kernel_0 ='), good.index(b'routine entry_')
        digits = [at for at in range(*described) if good[at:at + 1].isdigit()]
        chance = random.Random(1)

        statuses = set()
        for trial in range(40):
            damaged = bytearray(good)
            if trial % 2:
                damaged[chance.randrange(12, good.index(b'const LANES'))] ^= 1 << chance.randrange(8)
            for at in [] if trial % 2 else chance.sample(digits, 3):
                damaged[at] = chance.choice(b'0123456789')
            self.write('bad.uc', damaged + struct.pack('<I', zlib.crc32(damaged)))
            statuses.add(self.call_once('bad.uc', 'wander', status=None).returncode)
        self.assertEqual(statuses, {0, 1})

    def test_only_the_first_1024_kernels_can_be_found(self):
        self.write('many.kc', ''.join(f'kernel k{i}(istream<int> x, ostream<int> y) {{ y << {i}; }}\n' for i in range(1, 1026)))
        self.streamc('build', 'many.kc', '--machine', 'merrimac', '-o', 'many.uc')
        self.assertEqual(set(self.call_once('many.uc', 'k1024').stdout.splitlines()[0].split()), {'1024'})
        self.assertIn('only the first 1024 can be found', self.call_once('many.uc', 'k1025', status=1).stderr)

    def test_an_srf_with_no_room_for_the_caller(self):
        self.write('k.kc', 'kernel k(istream<int> x, ostream<int> y) { loop (x) { int v; x >> v; y << v; } }')
        self.streamc('build', 'k.kc', '--set', 'srf.words=128', '-o', 'k.uc')
        self.assertIn('has 128 words, and the library needs 160', self.call_once('k.uc', 'k', status=1).stderr)


class Shipped(Case):
    def test_the_example_gives_the_same_bits_with_the_installed_library(self):
        source = EXAMPLES / 'svm/convolution.kc'
        self.streamc('build', source, '--machine', 'merrimac', '-o', 'convolution.uc')
        self.streamc('build', source, '--machine', 'merrimac', '--emit', 'svm', '-o', 'work.c')
        self.command('make', '-C', ROOT, 'install-svm-model', f'BUILD={os.path.relpath(BUILD, ROOT)}', f'PREFIX={self.folder}/usr',
                     '--assume-old=svm', '--assume-old=svm-model', env={'MAKEFLAGS': ''})
        flags = self.command('pkg-config', '--cflags', '--libs', 'streamc-svm-model', env={'PKG_CONFIG_PATH': 'usr/lib/pkgconfig'})
        self.command('gcc', '-O1', *INSTRUMENTS, EXAMPLES / 'svm/convolution.c', 'work.c', *flags.stdout.split())
        self.command('g++', '-Wall', '-Wpedantic', '-Werror', '-fsyntax-only', '-x', 'c++', 'usr/include/streamc/svm_model.h')

        for job in (1, 64, 2), (64, 64, 2), (1000, 128, 1):
            self.assertIn('the same bits', self.command('./a.out', 'convolution.uc', *job).stdout)

        def cycles(buffers):
            lines = self.command('./a.out', 'convolution.uc', 65536, 8192, buffers).stdout
            return int(re.match(r'the same bits.*\n(\d+) cycles', lines)[1])
        self.assertLess(cycles(2), 0.85 * cycles(1))

    def test_the_library_shows_only_its_own_names(self):
        names = re.findall(r'^[0-9a-f]+ [A-Z] (\S+)', self.command('nm', BUILD / 'libstreamc-svm-model.a').stdout, re.MULTILINE)
        self.assertCountEqual(names, re.findall(r'^svm_Error (\w+)', (ROOT / 'driver/svm/svm_model.h').read_text(), re.MULTILINE))

    def test_the_library_needs_no_llvm(self):
        commands = self.command('make', '-C', ROOT, '--dry-run', 'svm-model', f'BUILD={self.folder}/build', 'LLVM_CONFIG=false',
                                env={'MAKEFLAGS': ''}).stdout
        self.assertIn('libstreamc-svm-model.a', commands)
        self.assertEqual(re.findall('llvm|clang|lemon|re2c|-isystem', commands), [])


if __name__ == '__main__':
    main()
