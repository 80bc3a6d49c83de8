"""Usage, bindings, the choice of engine and of what to emit, and the examples."""
import os
import pathlib
import shutil
import unittest
import wave

from support import EXAMPLES, MACHINES, STREAMC, Case, main, pack, unpack

SAXPY = EXAMPLES / 'saxpy.kc'
DATA = 'a=2', 'x=1,2,3', 'y=10,20,30'
ANSWER = '12\n24\n36\n'


class Usage(Case):
    def test_a_long_option_stands_apart_from_its_help(self):
        self.assertRegex(self.output('report', '--help'), r'--technology NAME\|FILE.yaml\s+the constants')

    def test_help_and_version(self):
        self.assertRegex(self.output('--version'), r'^streamc \d+\.\d+\.\d+\n$')
        self.assertEqual(self.output('help', 'run'), self.output('run', '-h'))
        self.assertIn('--stats', self.output('run', '--help'))
        self.assertNotIn('--stats', self.output('build', '--help'))

    def test_bad_usage_reads_no_file(self):
        for line, saying in [
            ('', 'expected a command'), ('rnu', "did you mean 'run'"), ('run', 'expected a file'),
            ('run k.kc --machnie x', "did you mean '--machine'"), ('run k.kc -q', "unknown option '-q'"),
            ('run k.kc --on', 'needs a value'), ('run k.kc --on cpu', 'native, sim, interp'),
            ('run k.kc --fast-math=1', 'takes no value'), ('run k.kc --threads 0', 'from 1'),
            ('run k.kc --lanes many', 'power of two'), ('run k.kc -D N', 'NAME=VALUE'),
            ('run k.kc --list-cycles 9:3', 'FIRST:LAST'), ('explore k.kc --shard 0/2', 'I/N'),
            ('run k.kc a b', "unexpected 'b'"), ('build k.kc x=1 -o k.uc', "unexpected 'x=1'"),
            ('check k.kc --on sim', "--on does not apply to 'check'"), ('run k.kc -o y', 'does not apply'),
            ('run k.kc --on native --trace t.json', 'is for the simulator'), ('run k.kc --optimize vector', 'interp'),
            ('run k.uc --on native', 'only on the simulator'), ('run k.uc --machine tiny', 'holds its machine'),
            ('run k.ir -D N=1', 'only to source'), ('build k.kc', 'needs -o'), ('build k.uc -o k.so', 'needs source'),
            ('build k.kc --emit ir --depfile k.d', 'needs -o'), ('report k.kc --on interp', 'no report'),
            ('build k.kc --prefix p -o k.uc', 'C names'), ('build k.kc --cpu haswell -o k.uc', 'native code, not'),
            ('build k.kc --threads 2 -o k.ptx', 'not --emit ptx'), ('build k.kc --fast-math -o k.c', 'not --emit svm'),
            ('build k.kc --sched list -o k.o', 'machine model'), ('build k.kc --set srf.words=64 -o k.o', 'model'),
            ('run k.kc --on sim --fast-math', 'not --on sim'), ('report k.kc --cpu haswell', 'not --on sim'),
            ('explore --merge a.json --vary lanes=1,2', 'runs nothing'), ('build k.kc -o k.dll', 'add --emit KIND'),
            ('report k.kc --format csv', 'for explore'), ('machine --lanes 4', 'name of a machine'),
            ('k.kc', 'expected check, run, build'), ('run k.kc --on simulator', 'streamc run --help'),
            ('report k.kc -on native', 'two plain hyphens: --on'), ('run k.kc \u2013lanes=4', 'hyphens: --lanes=4'),
            ('run k.kc --gain=2', 'with no dashes'), ('run k.kc x=1, 2', 'with no spaces'),
            ('run k.kc data.csv', 'NAME=VALUE'), ('run a=2 k.kc', "expected a file before 'a=2'"),
            ('run k.kc -o y.txt', 'NAME=FILE'), ('build k.kc j.kc -o k.o', 'takes one file'),
            ('report k.kc m.yaml', 'after --machine'), ('check m.yaml', 'is a machine'),
            ('build k.kc -o k.kc', 'is source'), ('run --stats k.kc x=1', 'is source'),
        ]:
            with self.subTest(line):
                self.refused(*line.split(), saying=[saying, '--help'], status=2)

    def test_machine(self):
        self.assertEqual([line.split()[0] for line in self.output('machine').splitlines()], MACHINES)
        self.streamc('machine', 'tiny', '--lanes', 2, '-o', 'mine.yaml')
        self.assertIn('lanes: 2', self.output('machine', 'mine.yaml'))

    def test_works_when_copied_alone(self):
        shutil.copy(STREAMC, self.folder / 'alone')
        self.assertEqual(self.command('./alone', 'run', SAXPY, *DATA, '--on', 'all', env={'PATH': ''}).stdout, ANSWER)


class Bindings(Case):
    def test_wrong_bindings_list_the_parameters(self):
        self.write('k.kc', 'kernel k(float gain, int taps[2][3], istream<int> x, ostream<int> y, uint& n) {}')
        listed = 'k(float gain, int taps[2][3], istream<int> x, ostream<int> y, uint& n)'
        self.refused('run', 'k.kc', 'gian=1', saying=["no parameter 'gian'; did you mean 'gain'?", listed])
        self.refused('run', 'k.kc', 'gain=1', saying=["'taps' has no value", "'x' has no value", listed])
        self.refused('run', 'k.kc', 'gain=1', 'gain=2', saying="'gain' is bound twice")
        self.refused('run', 'k.kc', 'gain=1', 'taps=1,2', 'x=', saying="2 numbers, but 'taps' (int[2][3]) takes 6")
        self.refused('run', SAXPY, 'a=1', 'x=-', 'y=-', saying='cannot both be standard input')

    def test_entries(self):
        self.write('other.kc', 'kernel imported(int& r) { r = 3; }')
        self.write('k.kc', 'kernel first(int& r) { r = 1; } kernel last(int& r) { r = LANES; } import "other.kc";')
        run = 'run', 'k.kc', '--on', 'interp'
        self.assertEqual([self.output(*run), self.output(*run, 'first')], ['8\n', '1\n'])
        self.assertEqual(self.output(*run, '--set', 'lanes=2', '--lanes', 4), '4\n')
        self.assertEqual(self.output(*run, '--machine', 'merrimac'), '16\n')
        self.refused(*run, '--lanes', 3, saying='lanes')
        self.refused(*run, 'frist', saying="did you mean 'first'?")
        self.refused(*run, 'zzz', saying='expected first, last or imported')
        self.write('k.kc', 'const int N = 1;')
        self.streamc('check', 'k.kc')
        self.refused(*run, saying='has no kernel or program')

    def test_several_printed_outputs_are_named(self):
        run = 'run', EXAMPLES / 'filter.kc', '--on', 'interp', 'threshold=1', 'x=3,1,2'
        self.assertEqual(self.output(*run), 'kept:\n3\n2\ntotal: 2\n')
        done = self.streamc(*run, 'kept=-', text=False)
        self.assertEqual((unpack('f', done.stdout), done.stderr), ([3, 2], b'total: 2\n'))


class Engines(Case):
    def stats(self, *words):
        self.assertEqual(self.output('run', *words, *DATA, '--stats', 's.json'), ANSWER)
        return self.read_json('s.json')

    def test_the_engine_that_is_implied(self):
        for words, engine in [('', 'native'), ('--machine tiny', 'sim'), ('--max-cycles 99999', 'sim'),
                              ('--sched list', 'sim'), ('--set srf.words=4096', 'sim'), ('--lanes 4', 'native'),
                              ('--machine tiny --on native', 'native'), ('--on interp --optimize cluster', 'interp')]:
            stats = self.stats(SAXPY, *words.split())
            self.assertEqual(stats['engine'], engine)
            self.assertEqual('cycles' in stats, engine == 'sim')
            self.assertTrue(stats['seconds'] >= 0 and stats['compile_seconds'] > 0)

    def test_all(self):
        stats = self.stats(SAXPY, '--on', 'all')
        self.assertEqual([stats[name]['engine'] for name in ('interp', 'native', 'sim')], ['interp', 'native', 'sim'])
        self.assertEqual(stats['cycles'], stats['sim']['cycles'])

    @unittest.skipUnless(' fma ' in pathlib.Path('/proc/cpuinfo').read_text(), 'needs a fused multiply-add')
    def test_all_shows_the_first_difference(self):
        # The square of 1 + 2^-23 rounds to 1 + 2^-22. Fused, the 2^-46 is kept.
        self.write('k.kc', 'kernel k(istream<float> x, ostream<float> y) '
                           '{ loop (x) { float v; x >> v; y << v * v - 1.00000024; } }')
        self.refused('run', 'k.kc', 'x=0,0,1.0000001', 'y=y.txt', '--on', 'all', '--fast-math',
                     saying="'y' differs at record 2: interp gives 0 (0x00000000), native gives 1.4210855e-14")
        self.assertEqual(os.listdir(self.folder), ['k.kc'])

    def test_native_streams_standard_input(self):
        done = self.output('run', EXAMPLES / 'filter.kc', 'threshold=1', 'x=-', 'kept=-', 'total=t.txt',
                           input=pack('f', [3, 1, 2]), text=False)
        self.assertEqual((unpack('f', done), self.read('t.txt')), ([3, 2], '2\n'))

    def test_built_files_run(self):
        self.streamc('build', SAXPY, '--lanes', 4, '-o', 'k.ir')
        self.streamc('build', 'k.ir', '-o', 'k.uc')
        self.streamc('build', 'k.uc', '-o', 'k.asm')
        for name, engine in ('k.ir', 'native'), ('k.uc', 'sim'), ('k.asm', 'sim'):
            self.streamc('check', name)
            self.assertEqual(self.stats(name, 'saxpy', '--lanes', 4)['engine'], engine)
            self.refused('run', name, *DATA, '--lanes', 8, saying='made for 4 lanes')

    def test_microcode_is_known_under_any_name(self):
        self.streamc('build', EXAMPLES / 'saxpy.kc', '--emit', 'asm', '--set', 'clock_mhz=250', '-o', 'saxpy.s')
        self.streamc('build', 'saxpy.s', '-o', 'saxpy')
        self.assertEqual(self.output('run', 'saxpy', 'a=2', 'x=1', 'y=4', '--stats', 'stats.json'), '6\n')
        stats = self.read_json('stats.json')
        self.assertAlmostEqual(stats['simulated_seconds'] * 250e6, stats['cycles'], delta=0.1)

    def test_programs_run_from_built_files(self):
        data = 'width=6', 'height=4', 'limit=9'
        wanted = self.output('run', EXAMPLES / 'mandelbrot.kc', *data, '--on', 'interp')
        for name in 'k.ir', 'k.uc':
            self.streamc('build', EXAMPLES / 'mandelbrot.kc', '-o', name)
            self.assertEqual(self.output('run', name, *data), wanted)
            self.assertEqual(self.output('run', name, 'escape', 'limit=9', 'points=0,0,3,0'), '0\n8\n')

    def test_passes_are_shown(self):
        plain = self.output('build', SAXPY, '--emit', 'ir')
        done = self.streamc('build', SAXPY, '--emit', 'ir', '--optimize', 'cluster', '--dump-passes')
        self.assertNotEqual(done.stdout, plain)
        self.assertGreater(done.stderr.count('saxpy'), 1)

    def test_depfile_drives_make(self):
        names = ['a #1$.kc', 'b;c.kc', 'd|e.kc', 'f[1].kc', 'g[1].kc', 'h=i%j:k.kc']
        for name in names + ['g1.kc']:
            self.write(name, '')
        self.write('k.kc', ''.join(f'import "{name}";' for name in names) + 'kernel k(int& r) { r = 1; }')
        self.streamc('machine', 'tiny', '-o', 'm.yaml')
        self.write('Makefile', f'k.uc:\n\t"{STREAMC}" build k.kc --machine m.yaml -o $@ --depfile k.d\n-include k.d\n')
        self.command('make')
        os.utime(self.folder / 'g1.kc', (1 << 32, 1 << 32))
        for name in ['k.kc', 'm.yaml'] + names:
            self.command('make', '-q')
            os.utime(self.folder / name, (1 << 32, 1 << 32))
            self.command('make', '-q', status=1)
            os.utime(self.folder / name, (1, 1))
        for name in names:
            (self.folder / name).unlink()
        self.command('make', '-q', status=1)
        self.refused('build', SAXPY, '-o', 'k(o)', '--depfile', 'k.d', saying='make cannot read the name')

    def test_the_name_of_an_output_says_its_kind(self):
        for name, start in [('libk.a', b'!<arch>'), ('libk.so.1', b'\x7fELF'), ('libk.so.1.20', b'\x7fELF'),
                            ('k.hpp', b'/* Made'), ('k.HH', b'/* Made'), ('k.so.uc', b'\x89SUC'), ('v1.2/k', b'\x89SUC')]:
            self.write(name, '')
            self.streamc('build', SAXPY, '-o', name)
            self.assertTrue(self.read_bytes(name).startswith(start), name)
        self.write('main.c', """#include "k.hpp"
            int main(void) { float x = 3, y = 1, z; size_t n; saxpy(2, &x, 1, &y, 1, &z, 1, &n); return (int)z; }""")
        for library in '-lk', './libk.so.1':
            self.command('cc', 'main.c', '-L.', library, '-o', 'main')
            self.command('./main', status=7, env={'LD_LIBRARY_PATH': '.'})


class Examples(Case):
    def run_example(self, name, *words):
        return [float(v) for v in self.output('run', EXAMPLES / name, *words, '--on', 'all').split()]

    def test_biquad(self):
        self.assertEqual(self.run_example('biquad.kc', '-DCHANNELS=1', 'c=0.25,0.5,0.25,-0.5,0.25', 'x=1,0,0,0'),
                         [0.25, 0.625, 0.5, 0.09375])

    def test_histogram(self):
        self.assertEqual(self.run_example('histogram.kc', '-D', 'BINS=4', 'x=range:201'), [64, 64, 64, 9])
        self.assertEqual(self.run_example('histogram.kc', '-D', 'BINS=4', 'x=-1,0,255,256,1000'), [1, 0, 0, 1])

    def test_mandelbrot(self):
        shades = self.run_example('mandelbrot.kc', 'width=30', 'height=21', 'limit=50')
        rows = [shades[30 * y:30 * y + 30] for y in range(21)]
        self.assertEqual(rows, rows[::-1])
        self.assertEqual((rows[10][0], rows[10][22]), (8, 0))

    def test_fir_on_a_recording(self):
        recording = '/usr/share/sounds/alsa/Front_Center.wav'
        for engine in 'native', 'sim':
            self.streamc('run', EXAMPLES / 'fir.kc', f'x={recording}', f'y={engine}.wav', '--on', engine)
        self.assertEqual(self.read_bytes('native.wav'), self.read_bytes('sim.wav'))
        with wave.open(recording) as before, wave.open(str(self.folder / 'sim.wav')) as after:
            self.assertEqual(before.getparams(), after.getparams())
            x, y = (unpack('h', sound.readframes(sound.getnframes())) for sound in (before, after))
        taps = self.run_example('fir.kc', 'x=' + '0,' * 12 + '1')
        self.assertAlmostEqual(sum(taps), 1, places=5)
        for i in range(0, len(x), 7):
            self.assertAlmostEqual(y[i], sum(tap * sample for tap, sample in zip(taps, x[i:i + 13])), delta=0.51)


if __name__ == '__main__':
    main()
