"""Loading from Python, the cache on disk, and simulations, reports and sweeps beside the command's."""
import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import unittest.mock

import numpy as np
import pandas as pd

from browser import Browser
from package import BUILT, PackageCase, streamc
from support import EXAMPLES, ROOT, STREAMC, main

SOURCE = '''import "step.kc";
const int GAIN = 1;
program move(int at, istream<int> x, int& r) {
    r = GAIN * x[at] + STEP + LANES;
}
'''
X = np.arange(64, dtype=np.float32)


class Loading(PackageCase):
    def test_an_error_shows_its_caret(self):
        error = self.assertRefused(streamc.CompileError, '', streamc.compile, 'kernel k() {\n  flaot v;\n}', name='k.kc')
        self.assertEqual(str(error), "k.kc:2:3: error: no type 'flaot' is declared here; did you mean 'float'?\n"
                                     '    2 |   flaot v;\n'
                                     '      |   ^')
        self.assertEqual(error.messages[0][2:5], ('k.kc', 2, 3))
        self.assertRaises(FileNotFoundError, streamc.load, self.folder / 'none.kc')

    def test_a_warning_comes_once(self):
        with self.assertWarnsRegex(streamc.SourceWarning, r'<source>:1:\d+: warning: .*\n.*\n.*\^'):
            module = streamc.compile('kernel k(int a, int& r) { r = a << 40; }')
        self.assertEqual([module.k(1), module.k.simulate(1, machine='tiny').outputs], [256, 256])

    def test_wrong_options(self):
        path = EXAMPLES / 'fir.kc'
        self.assertRefused(streamc.CompileError, "did you mean 'TAPS'", streamc.load, path, defines={'TAP': 3})
        self.assertRefused(streamc.CompileError, 'power of two', streamc.load, path, lanes=3)
        self.assertRefused(ValueError, 'threads', streamc.load, path, threads=-1)
        self.assertRefused(ValueError, "'modulo', 'list', 'exact'", streamc.load, path, scheduler='best')
        self.assertRefused(streamc.CompileError, "did you mean 'haswell'", streamc.load(path, cpu='haswel').fir, X)

        for option, given in ('cpu', 3), ('machine', 3), ('threads', 2.5), ('settings', X), ('defines', ['TAPS=3']):
            self.assertRefused(TypeError, f'{option} needs', streamc.load, path, **{option: given})

    def test_cpus_may_be_a_list(self):
        path = EXAMPLES / 'fir.kc'
        self.assertSame(streamc.load(path, cpu=['x86-64', 'haswell']).fir(X), streamc.load(path).fir(X))
        self.assertRefused(streamc.CompileError, 'keep one', streamc.load(path, cpu=('znver3', 'haswell')).fir, X)

    def test_a_module_stays_what_was_loaded(self):
        self.write('step.kc', 'const int STEP = 100;')
        self.write('k.kc', SOURCE)
        with contextlib.chdir(self.folder):
            move = streamc.load('k.kc').move
        self.write('k.kc', 'broken')
        self.assertEqual([move(0, [1]), move.simulate(0, [1], settings={'lanes': 4}).outputs], [109, 105])

        self.write('step.kc', 'const int STEP = 200;')
        self.assertRefused(streamc.CompileError, 'has changed; load it again', move.simulate, 0, [1], machine='tiny')


class CFunctions(PackageCase):
    SOURCE = """#include "gain.h"
int lambda(int n) { return lambda(n); }
static int kernel(int n, float *y) {
    for (int i = 0; i < n; i++) y[i] *= GAIN;
#if LOUD
    n += 100;
#endif
    return n;
}
"""

    def load(self, gain=2, **options):
        self.write('headers/gain.h', f'#define GAIN {gain}')
        self.write('k.c', self.SOURCE)
        with contextlib.chdir(self.folder):
            return streamc.load('k.c', **{'includes': ['headers']} | options)

    def test_a_pointer_that_is_written_comes_back(self):
        kernel, y = self.load().kernel, X[:3].copy()
        outputs = kernel(2, y)
        self.assertEqual((list(outputs.y_out), outputs.result, list(y)), ([0, 2, 2], 2, [0, 1, 2]))
        self.assertSame(kernel.simulate(2, y, machine='merrimac').outputs.y_out, outputs.y_out)

        kernel(3, y, out=y)
        self.assertEqual(list(y), [0, 2, 4])
        self.assertEqual(self.assertRefused(streamc.RunError, 'out of range', kernel, 4, y).messages[0].line, 4)

    def test_a_refused_function_does_not_stop_the_others(self):
        module = pickle.loads(pickle.dumps(self.load()))
        self.assertEqual((list(module), hasattr(module, 'other')), (['kernel'], False))
        self.assertRefused(streamc.CompileError, "k.c:2:28: error: cannot take 'lambda'", getattr, module, 'lambda_')
        self.assertRefused(streamc.CompileError, 'is recursive', module.__getitem__, 'lambda')
        self.assertRefused(streamc.CompileError, 'is recursive', streamc.compile, 'int f(int n) { return f(n); }', name='f.c')

    def test_macros_and_headers(self):
        got = [self.load(defines={'LOUD': value}).kernel(0, X).result for value in (None, True, False, 0)]
        self.assertEqual(got, [100, 100, 0, 0])
        self.assertEqual([self.load(gain, cache=self.folder / 'cache').kernel(2, X).y_out[1] for gain in (2, 3, 2)], [2, 3, 2])
        self.assertRefused(streamc.CompileError, "'gain.h' file not found", self.load, includes=[])
        self.assertRefused(TypeError, 'a list of folders', self.load, includes='headers')


class Cache(PackageCase):
    def setUp(self):
        super().setUp()
        self.cache = self.folder / 'cache'
        self.write('step.kc', 'const int STEP = 100;')
        self.write('k.kc', SOURCE)

    def move(self, at=0, **options):
        return streamc.load(self.folder / 'k.kc', **{'cache': self.cache} | options).move(at, [1])

    def files(self):
        """A file that has been written again has another inode."""
        return {path.name: path.stat().st_ino for path in self.cache.iterdir()}

    def test_code_is_found_again_and_still_knows_its_lines(self):
        self.assertEqual(self.move(), 109)
        files = self.files()
        self.assertEqual([path.stat().st_mode & 0o777 for path in (self.cache, *self.cache.iterdir())], [0o700, 0o600])

        self.assertEqual(self.move(threads=1), 109)
        error = self.assertRefused(streamc.RunError, 'index 3 is out of range', self.move, 3)
        self.assertEqual((error.messages[0].line, self.files()), (4, files))

    def test_blocks_and_calls_in_place_are_found_again(self):
        for _ in range(2):
            saxpy, x = streamc.load(EXAMPLES / 'saxpy.kc', cache=self.cache).saxpy, X.copy()
            self.assertSame(saxpy.blocks().finish(2, X, X), 3 * X)
            self.assertSame(saxpy(2, X, X), saxpy(2, x, x, out=x))
        self.assertEqual(len(self.files()), 2)

    def test_whatever_changes_the_code_changes_the_key(self):
        got = [self.move(), self.move(defines={'GAIN': 2}), self.move(lanes=4), self.move(settings={'lanes': 2}),
               self.move(cpu='core2'), self.move(fast_math=True), self.move(flush_subnormals=True)]
        self.write('step.kc', 'const int STEP = 200;')
        got.append(self.move())
        self.write('k.kc', SOURCE.replace('+ STEP', '- STEP'))
        got.append(self.move())
        self.assertEqual((got, len(self.files())), ([109, 110, 105, 103, 109, 109, 109, 209, -191], 9))

    def test_another_build_of_streamc_has_other_keys(self):
        library = (STREAMC.parent / 'libstreamc.so.0').read_bytes()
        at = library.index(b'\x03\0\0\0GNU\0') + 8
        self.write('other/libstreamc.so.0', library[:at] + bytes([library[at] ^ 1]) + library[at + 1:])
        shutil.copytree(BUILT / 'streamc', self.folder / 'other/python/streamc')

        self.move()
        self.command(sys.executable, '-c', 'import streamc; streamc.load("k.kc", cache="cache").move(0, [1])',
                     env={'PYTHONPATH': 'other/python'})
        self.assertEqual(len(self.files()), 2)

    def test_a_damaged_file_is_replaced(self):
        self.move(lanes=4)
        another, = self.cache.iterdir()
        self.move()
        path, = set(self.cache.iterdir()) - {another}
        whole = path.read_bytes()

        for damaged in b'', whole[:-1], whole[:200] + bytes([whole[200] ^ 1]) + whole[201:], another.read_bytes(), None:
            path.unlink()
            os.mkfifo(path) if damaged is None else path.write_bytes(damaged)
            self.assertEqual((self.move(), path.read_bytes()), (109, whole))

    def test_a_folder_that_cannot_be_used_is_done_without(self):
        self.assertEqual([self.move(cache=path) for path in (self.folder / 'k.kc', '/proc/self/no/such')], [109, 109])

        self.move()
        path, = self.cache.iterdir()
        path.unlink()
        path.mkdir()
        self.assertEqual((self.move(), list(self.cache.iterdir())), (109, [path]))

    def test_what_another_user_can_write_is_not_used(self):
        self.move()
        files = self.files()
        path, = self.cache.iterdir()
        path.chmod(0o666)
        self.move()
        self.assertNotEqual(self.files(), files)

        os.utime(path, (1, 1))
        self.cache.chmod(0o777)
        self.assertEqual([self.move(), self.move(lanes=4)], [109, 105])
        self.assertEqual((len(self.files()), path.stat().st_mtime), (1, 1))

    def test_the_code_that_was_used_longest_ago_goes_first(self):
        self.move()
        used, = self.cache.iterdir()
        old, newer = (self.write(f'cache/{digit * 64}.code', bytes(600_000)) for digit in '01')
        notes = self.write('cache/notes.txt', bytes(2_000_000))
        for age, path in enumerate([notes, used, old, newer]):
            os.utime(path, (age, age))

        with unittest.mock.patch.dict(os.environ, STREAMC_CACHE_MB='1'):
            self.move()
            self.move(lanes=4)
        self.assertEqual([path.exists() for path in (notes, used, old, newer)], [True, True, False, True])

    def test_processes_share_the_usual_folder(self):
        script = 'import streamc; print(streamc.load("k.kc").move(0, [1]))'
        env = os.environ | {'PYTHONPATH': str(BUILT), 'STREAMC_CACHE': '', 'XDG_CACHE_HOME': str(self.folder / 'home')}
        racers = [subprocess.Popen([sys.executable, '-c', script], cwd=self.folder, env=env, stdout=subprocess.PIPE) for _ in range(4)]
        self.assertEqual([racer.communicate()[0] for racer in racers], [b'109\n'] * 4)
        self.assertEqual(len(list((self.folder / 'home/streamc').iterdir())), 1)


class Model(PackageCase):
    PATH = EXAMPLES / 'saxpy.kc'
    DATA = ['a=0.1', 'x=range:64', 'y=range:64']

    def setUp(self):
        super().setUp()
        self.saxpy = streamc.load(self.PATH).saxpy

    def test_a_simulation_is_the_commands(self):
        run = self.saxpy.simulate(0.1, X, y=X, machine='dsp', settings={'memory.channels': 2}, scheduler='list')
        self.streamc('run', self.PATH, *self.DATA, '--on', 'sim', '--machine', 'dsp', '--set', 'memory.channels=2',
                     '--sched', 'list', '--stats', 'stats.json')
        stats = self.read_json('stats.json')
        self.assertSame(run.outputs, self.saxpy(0.1, X, X))
        self.assertEqual((run.cycles, run.energy, run.stats['kernels']), (stats['cycles'], stats['energy'], stats['kernels']))

        self.assertRefused(streamc.RunError, 'stopped after 10 cycles', self.saxpy.simulate, 2, X, X, max_cycles=10)
        self.assertRefused(streamc.SpaceError, "'z' needs room for 64", self.saxpy.simulate, 2, X, X, out=X[:3].copy())
        self.assertRefused(streamc.CompileError, "did you mean 'imagine'", self.saxpy.simulate, 2, X, X, machine='imagin')
        self.assertRefused(TypeError, "'x' needs float32", self.saxpy.simulate, 2, np.zeros(64), X)

    def test_an_edited_machine_is_read_again(self):
        machine = (ROOT / 'machines/imagine.yaml').read_text()
        runs = [self.saxpy.simulate(2, X, X, machine=self.write('m.yaml', machine.replace('clock_mhz: 400', f'clock_mhz: {mhz}')))
                for mhz in (100, 800)]
        self.assertEqual([round(run.cycles / run.seconds / 1e6) for run in runs], [100, 800])

    def test_microcode_can_be_simulated(self):
        self.streamc('build', self.PATH, '-o', 'k.uc')
        saxpy = streamc.load(self.folder / 'k.uc').saxpy
        self.assertSame(saxpy.simulate(2, X, X).outputs, 3 * X)
        self.assertRefused(streamc.CompileError, 'microcode', saxpy, 2, X, X)

    def test_a_report_is_the_commands(self):
        self.assertEqual(self.saxpy.report(on='native').text, self.output('report', self.PATH, 'saxpy', '--on', 'native'))
        report = self.saxpy.report(0.1, X, y='range:64')
        self.assertEqual(f'{report}\n', self.output('report', self.PATH, 'saxpy', *self.DATA).replace('x=range:64', 'x=array'))
        self.assertIsInstance(report.json, dict)
        self.assertRefused(TypeError, "'x' needs float32", self.saxpy.report, 2, np.zeros(64), X)
        self.assertRefused(TypeError, "no value or input 'z'", self.saxpy.report, z=X)

    def test_a_sweep_is_the_commands_table(self):
        rows = self.saxpy.sweep({'cluster.units.io.count': np.arange(3), 'lanes': [4, 8]}, 0.1, X, X)
        words = ['explore', self.PATH, *self.DATA, '--vary', 'cluster.units.io.count=0,1,2', '--vary', 'lanes=4,8']
        self.streamc(*words, '-o', 'sweep.csv')
        wanted = pd.read_csv(self.folder / 'sweep.csv').drop(columns='kept_from')
        pd.testing.assert_frame_equal(pd.DataFrame(rows)[wanted.columns], wanted, check_dtype=False)
        self.assertEqual(rows.text, self.output(*words))
        self.assertIn('<iframe', rows._repr_html_())

        self.assertRefused(streamc.CompileError, "unknown key 'mul'", self.saxpy.sweep, {'mul': [1]})
        self.assertRefused(TypeError, "the axis 'machine' needs a list", self.saxpy.sweep, {'machine': 'tiny'})

    def test_axes_keep_their_values(self):
        row, = self.saxpy.sweep({'a': [2.5], 'length': [16], 'machine': ['tiny'], 'cluster.units.alu.inputs': [[8, 8, 8]]})
        self.assertEqual(list(row.values())[:5], [1, 2.5, 16, 'tiny', [8, 8, 8]])

    def test_a_suite_has_columns_for_its_applications(self):
        suite = self.write('suite.yaml', f'applications:\n  - {{file: "{self.PATH}", data: {{a: 2, x: "range:64", y: "range:64"}}}}')
        row, = streamc.sweep_suite(suite, {'lanes': [8]})
        self.assertEqual(row['saxpy.cycles'], self.saxpy.simulate(2, X, X).cycles)

    def test_a_notebook_and_the_page_leave_each_other_alone(self):
        notebook = f'<!DOCTYPE html><style>a {{ display: none }}</style><body>{self.saxpy.report()._repr_html_()}'
        with unittest.mock.patch.dict(os.environ, LD_PRELOAD=''):
            browser = Browser()
        self.addCleanup(browser.close)
        browser.open(self.write('notebook.html', notebook))
        self.assertEqual(browser.evaluate('[document.body.children.length, document.styleSheets.length]'), [1, 1])
        self.assertIsNone(browser.first('iframe', 'e.contentDocument'))

        # A sandboxed frame has a process, and so a target, of its own.
        frame, = (target for target in browser.call('Target.getTargets')['targetInfos'] if target['type'] == 'iframe')
        browser.session = browser.call('Target.attachToTarget', targetId=frame['targetId'], flatten=True)
        self.assertIn('loop of saxpy runs a row', browser.first('.verdicts', 'e.innerText'))
        browser.evaluate('new Promise(done => { addEventListener("hashchange", () => done(true));'
                         'document.querySelector(".others a").click() })')
        self.assertEqual(browser.first('.others a', 'e.getAttribute("aria-current")'), 'true')
        self.assertEqual(browser.problems, [])


if __name__ == '__main__':
    main()
