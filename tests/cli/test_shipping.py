"""Objects as they are shipped: for several CPUs at once, and with what distributions ask of them."""
import json
import os
import platform
import re
import subprocess
import unittest

from support import EXAMPLES, ROOT, STREAMC, Case, main

SHIPPED = ROOT / 'tests/native/shipped'
SAXPY = EXAMPLES / 'saxpy.kc'
ARM_COMPILER = ['clang-19', '--target=aarch64-linux-gnu']
# This CPU enforces BTI and checks signed return addresses.
ARM_EMULATOR = ['qemu-aarch64', '-cpu', 'max,pauth-impdef=on', '-L', '/usr/aarch64-linux-gnu']
RUN = {'STREAMC_THREADS': '2', 'LD_LIBRARY_PATH': '.'}
ON_X86 = unittest.skipUnless(platform.machine() == 'x86_64', 'needs x86-64')


@ON_X86
class Shipped(Case):
    """One source, built once as a portable library and once for AArch64; shipped.c calls it."""

    @classmethod
    def setUpClass(cls):
        cls.built = cls.class_folder()

        for name, cpu in ('shipped.h', 'portable'), ('libx86.a', 'portable'), ('libarm.so', 'aarch64'):
            subprocess.run([STREAMC, 'build', SHIPPED.with_suffix('.kc'), '--blocks', '--cpu', cpu, '-o', name], cwd=cls.built, check=True)
        subprocess.run(['gcc', '-O1', '-I.', SHIPPED.with_suffix('.c'), '-L.', '-lx86', '-pthread', '-static', '-o', 'x86'],
                       cwd=cls.built, check=True)
        cls.hashes = subprocess.run(['./x86'], cwd=cls.built, env=os.environ | RUN, check=True, capture_output=True, text=True).stdout

    def emulate(self, cpu, program):
        """What a program prints on one of QEMU's CPUs, and the functions that it ran."""
        printed = self.command('qemu-x86_64', '-cpu', cpu, '-d', 'in_asm', '-D', 'log', program, env=RUN).stdout
        return printed, set(re.findall(r'^IN: (\S+)', self.read('log'), re.MULTILINE))

    def test_each_cpu_runs_its_own_variant_for_the_same_bits(self):
        self.assertRegex(self.hashes, r'^blocks 0 (\w+)\nwhole 0 \1\nshort 0 \w+\nlong 0 \w+\n$')
        for cpu, wanted in ('core2duo', 'x86-64'), ('SandyBridge', 'x86-64'), ('Haswell', 'x86-64-v3'), ('Haswell,-xsave', 'x86-64'):
            with self.subTest(cpu):
                printed, functions = self.emulate(cpu, self.built / 'x86')
                self.assertEqual(printed, self.hashes)
                self.assertEqual({name.rpartition('.')[2] for name in functions if '.x86-64' in name}, {wanted})
                for name in 'direct.blend', 'loop.blend', 'pack_pieces', 'entry.thinned_open', 'restack.push.thinned':
                    self.assertIn(f'{name}.{wanted}', functions)

    def test_a_cpu_that_is_older_than_all_gets_a_status(self):
        self.write('k.kc', 'kernel k(istream<int> x, ostream<int> y) { loop (x) { int a; x >> a; y << a; } }')
        for name in 'k.h', 'k.o':
            self.streamc('build', 'k.kc', '--blocks', '--cpu', 'znver4,nehalem', '-o', name)
        self.write('main.c', '''#include <stdio.h>
            #include "k.h"
            int main(void) {
                int32_t x[64] = {7}, y[64] = {0};
                size_t n;
                int whole = k(x, 64, y, 64, &n);
                k_state *state = k_open();
                int pushed = k_push(state, x, 64, y, 64, &n);
                k_close(state);
                printf("%d %d %d", whole, pushed, y[0]);
            }''')
        self.command('gcc', 'main.c', 'k.o', '-o', 'main')
        self.assertEqual(self.emulate('core2duo', './main')[0], '5 5 0')
        self.assertEqual(self.emulate('Nehalem', './main')[0], '0 0 7')

    def test_every_function_whose_address_is_taken_has_a_landing_pad(self):
        self.assertIn('x86 feature: IBT, SHSTK', self.command('readelf', '-n', self.built / 'libx86.a').stdout)
        self.command('ld', '-shared', '--whole-archive', self.built / 'libx86.a', '-o', 'k.so')
        code = self.command('objdump', '-d', '-j', '.text', '--no-show-raw-insn', 'k.so').stdout
        instructions = {int(at, 16): text for at, text in re.findall(r'^ +(\w+):\t(.*)', code, re.MULTILINE)}

        in_code = re.findall(r'\tlea .*# (\w+) <', code)
        in_tables = re.findall(r'R_X86_64_RELATIVE +(\w+)', self.command('readelf', '-rW', 'k.so').stdout)
        exported = re.findall(r'^(\w+) T', self.command('nm', '-D', 'k.so').stdout, re.MULTILINE)
        for addresses in in_code, in_tables, exported:
            self.assertEqual({instructions[int(at, 16)] for at in addresses if int(at, 16) in instructions}, {'endbr64'})

    def test_aarch64_code_runs_where_bti_is_enforced(self):
        library = self.built / 'libarm.so'
        self.assertIn('AArch64 feature: BTI, PAC', self.command('readelf', '-n', library).stdout)
        self.command(*ARM_COMPILER, '-O1', f'-I{self.built}', SHIPPED.with_suffix('.c'), library, '-o', 'arm')
        code = self.write('libarm.so', library.read_bytes()).read_bytes()
        self.assertEqual(self.command(*ARM_EMULATOR, './arm', env=RUN).stdout, self.hashes)

        # With no-ops for its landing pads, the library must be stopped.
        bti_c, nop = bytes.fromhex('5f2403d5'), bytes.fromhex('1f2003d5')
        self.write('libarm.so', code.replace(bti_c, nop))
        self.assertIn('Illegal instruction', self.command('sh', '-c', 'ulimit -c 0; "$@"', 'sh', *ARM_EMULATOR, './arm', env=RUN, status=None).stderr)

    def test_no_symbol_is_newer_than_glibc_2_28(self):
        self.streamc('build', SAXPY, '--cpu', 'x86-64', '-o', 'k.so')
        for library, first in ('k.so', '2.2.5'), (self.built / 'libarm.so', '2.17'):
            symbols = self.command('readelf', '--dyn-syms', '-W', library).stdout
            versions = re.findall(r'@GLIBC_2\.(\d+)', symbols)
            self.assertLessEqual(max(int(version) for version in versions), 28)

            # There, the loader looks for a symbol only in the library that its version is said to be of.
            index = re.search(rf'File: libpthread.so.0 .*\n.*Name: GLIBC_{first} .*Version: (\d+)', self.command('readelf', '-V', library).stdout)[1]
            for name in 'pthread_create', 'pthread_join', 'pthread_attr_setstacksize':
                self.assertIn(f'{name}@GLIBC_{first} ({index})', symbols)


@ON_X86
class Lists(Case):
    def variants(self, cpus):
        text = self.output('build', self.write('k.kc', 'kernel k(int& r) { r = 1; }'), '--emit', 'llvm', '--cpu', cpus)
        self.assertIn('cf-protection-branch', text)
        return re.findall(r'^define .*@"?entry\.k\.([\w-]+)', text, re.MULTILINE)

    def test_what_a_list_means(self):
        self.assertEqual(self.variants('portable'), ['x86-64', 'x86-64-v3', 'x86-64-v4'])
        self.assertEqual(self.variants('znver4,x86-64,znver4'), ['x86-64', 'znver4'])
        self.assertEqual(self.variants('znver3,portable'), ['x86-64', 'znver3', 'x86-64-v4'])
        self.assertEqual(self.variants('haswell,haswell'), [])

        every_level = ['core2', 'nehalem', 'haswell', 'skx', 'znver4']
        self.assertEqual(self.variants(','.join(['native', *every_level])), every_level)

    def test_run_and_report_take_the_newest_that_this_cpu_has(self):
        self.assertEqual(self.output('run', SAXPY, 'a=2', 'x=3', 'y=1', '--cpu', 'portable'), '7\n')
        for cpus, wanted in ('nehalem,core2', 'nehalem'), ('core2,native', json.loads(self.report('native'))['cpu']):
            self.assertEqual(json.loads(self.report(cpus))['cpu'], wanted)

    def report(self, cpus):
        return self.output('report', SAXPY, '--on', 'native', '--format', 'json', '--cpu', cpus)

    def test_refusals(self):
        for cpus, saying in [('x86-64,haswel', "did you mean 'haswell'"), ('portible', "did you mean 'portable'"),
                             ('haswell,', 'has an empty name'),
                             ('haswell,znver3', "'haswell' and 'znver3' both get AVX2 code"),
                             ('portable,apple-m1', "'apple-m1' is AArch64 and 'x86-64' is x86-64")]:
            for name in 'k.o', 'k.h':
                self.refused('build', SAXPY, '--cpu', cpus, '-o', name, saying=saying)
        self.assertEqual(os.listdir(self.folder), [])


class Libraries(Case):
    def setUp(self):
        super().setUp()
        self.write('k.kc', 'kernel k(int a, int& r) { r = a + 1; }')

    def test_the_soname(self):
        for name, options, wanted in [('libk.so.1.2.3', [], ['libk.so.1']), ('sub/libk.so', [], ['libk.so']), ('k.so', [], []),
                                      ('k.so', ['--soname', 'libother.so.4'], ['libother.so.4'])]:
            self.write(name, '')
            self.streamc('build', 'k.kc', '-o', name, *options)
            self.assertEqual(re.findall(r'soname: \[(.*)\]', self.command('readelf', '-d', name).stdout), wanted)

        self.refused('build', 'k.kc', '-o', 'k.o', '--soname', 'libk.so', saying='--soname is for --emit so', status=2)

    def test_a_library_is_hardened(self):
        self.streamc('build', SAXPY, '-o', 'libk.so')
        for library in self.folder / 'libk.so', STREAMC.with_name('libstreamc.so'):
            found = self.command('readelf', '-ldnW', library).stdout
            for wanted in r'GNU_STACK .* RW +0x', 'GNU_RELRO', 'BIND_NOW', 'Build ID', 'SHSTK|BTI':
                self.assertRegex(found, wanted)
            self.assertNotRegex(found, 'TEXTREL|RWE|RPATH|RUNPATH')

    @ON_X86
    def test_the_static_libraries_have_notes(self):
        self.assertIn('IBT, SHSTK', self.command('readelf', '-n', STREAMC.with_name('libstreamc-svm.a')).stdout)
        self.assertIn('SHSTK', self.command('readelf', '-n', STREAMC.with_name('libstreamc.a')).stdout)

    def test_the_bytes_depend_on_no_folder_or_number_of_cores(self):
        self.write('far away/k.kc', 'program p(istream<int> x, ostream<int> y) { assert(len(x) > 1, "short"); y << x[1:]; }')
        for name in 'libk.a', 'libk.so':
            self.streamc('build', 'k.kc', '--cpu', 'portable', '-o', name, cwd=self.folder / 'far away', env={'STREAMC_THREADS': '1'})
            self.streamc('build', self.folder / 'far away/k.kc', '--cpu', 'portable', '-o', name, env={'TMPDIR': str(self.folder)})
            self.assertEqual(self.read_bytes(name), self.read_bytes(f'far away/{name}'))

    def test_an_archive_is_what_ar_would_write(self):
        for name in 'libk.a', 'streamc.o':
            self.streamc('build', 'k.kc', '--cpu', 'portable', '-o', name)
        self.command('ar', 'rcsD', 'wanted.a', 'streamc.o')
        self.assertEqual(self.read_bytes('libk.a'), self.read_bytes('wanted.a'))


if __name__ == '__main__':
    main()
