"""PTX on the emulator, through ptxas and on any GPU that there is, and the host against a stand-in driver."""
import random
import re
import shutil
import subprocess
import unittest

from support import EXAMPLES, ROOT, STREAMC, Case, main, pack

SOURCES = ROOT / 'tests/gpu'
IDIOMS, FORMS, PROGRAMS, CHOICES = (SOURCES / f'{name}.kc' for name in ('idioms', 'forms', 'programs', 'choices'))
SIZED = SOURCES / 'sized.kc'
STAND_IN = {'LD_LIBRARY_PATH': str(STREAMC.parent / 'tests/gpu'), 'STAND_IN_TIDY': '1'}
REALS = 'float', 'double', 'float16'


def choices_of(kind):
    """The kernel of choices.kc, with variables of another floating type."""
    return re.sub(r'(?<!bitcast<)\bfloat\b', kind, CHOICES.read_text()).replace('choices(', f'choices_{kind}(')


class GpuCase(Case):
    ENGINE = 'gpu-emulated'

    def outputs(self, words, names, engine, **options):
        done = self.streamc('run', *words, *(f'{name}={name}.bin' for name in names), '--on', engine,
                            '--stats', 'stats.json', **options)
        return [self.read_bytes(f'{name}.bin') for name in names], done.stderr

    def check(self, *words, names='z', engine=None, on_cpu=(), **options):
        """Compares with the interpreter and checks where the kernels ran. Gives the stats and the messages."""
        wanted, _ = self.outputs(words, names, 'interp')
        got, messages = self.outputs(words, names, engine or self.ENGINE, **options)
        stats = self.read_json('stats.json')
        self.assertEqual([kernel['name'] for kernel in stats['kernels'] if kernel['where'] != 'gpu'], list(on_cpu), messages)
        self.assertTrue(any(wanted))
        self.assertTrue(got == wanted, f'{words} differs from the interpreter')
        if not on_cpu:
            # Some tests give inputs of different lengths on purpose.
            self.assertEqual(re.sub(r'.*reads them in step\n', '', messages), '')
        return stats, messages


class Kernels(GpuCase):
    def test_the_common_kernels_stay_on_the_gpu_in_every_idiom(self):
        for lanes in 1, 8, 64:
            self.streamc('report', IDIOMS, '--on', 'gpu', '--lanes', lanes, '--format', 'json', '-o', 'r.json')
            for kernel in self.read_json('r.json')['kernels']:
                with self.subTest(kernel['name'], lanes=lanes):
                    self.assertEqual(kernel['where'], 'gpu', kernel['reason'])
                    shuffles = lanes > 1 and kernel['name'] in ('fir_read', 'fir_empty')
                    self.assertEqual(kernel['grids'][0]['lanes_interact'], shuffles)
                    # When y ends first, what is left of x still needs a grid.
                    self.assertGreaterEqual(len(kernel['grids']), 2 if kernel['name'].startswith('saxpy') else 1)

    def test_the_common_kernels_give_the_interpreters_bits(self):
        kernels = re.findall(r'^kernel (\w+)\((.*?)\)', IDIOMS.read_text(), re.MULTILINE)
        for index, (name, parameters) in enumerate(kernels):
            words = ['x=random:4507'] + ['a=0.4'] * ('float a' in parameters) + ['y=random:2203'] * ('> y' in parameters)
            with self.subTest(name):
                self.check(IDIOMS, name, *words, '--lanes', (8, 64, 2, 32, 1)[index % 5],
                           names='zw' if '> w' in parameters else 'z')

    def test_each_form_of_grid(self):
        entries = 'divergent_rows', 'replayed', 'carries', 'arrays', 'two_loops', 'looped', 'generator', 'three_lengths'
        for index, entry in enumerate(entries):
            for lanes in 64, (4, 8, 16, 8, 1, 2, 32, 8)[index]:
                with self.subTest(entry, lanes=lanes):
                    stats, _ = self.check(FORMS, entry, 'x=random:2603', 'y=random:701', '--lanes', lanes, names='zw')
                    self.assertTrue(stats['kernels'][0]['grids'])

    def test_kernels_that_run_in_parts(self):
        """So many arguments cannot be a launch's parameters."""
        source = self.write('f.kc', FORMS.read_text().replace('(istream<int> x,', '(int spare[800], istream<int> x,')
                            .replace('sides(x', 'sides(spare, x'))
        self.write('spare.bin', bytes(4 * 800))
        for entry, lanes in ('replayed', 8), ('carries', 64), ('delays', 4), ('generator', 32), ('three_lengths', 8):
            with self.subTest(entry):
                stats, _ = self.check(source, entry, 'spare=spare.bin', 'x=random:2603', 'y=random:701', '--lanes', lanes, names='zw')
                self.assertEqual(stats['kernels'][0]['launches'], 2 * len(stats['kernels'][0]['grids']) + 1)

    def test_sums_that_several_grids_add_to(self):
        source = self.write('s.kc', '''kernel s(istream<int> x, istream<int> y, ostream<int64> z) {
            int bins[4], most = -900, all = -1; uint least = 900; int64 wide = 5000;
            loop (x) { int a, b; x >> a; y >> b;
                bins[a % 4] += b + 1; most = max(most, b - a - 300); all &= a | 0xf80; least = min(least, uint(a + b + 3));
                wide = min(wide, int64(a - b)); }
            z << bins[cid() % 4] << most << all << least << wide; }''')
        stats, _ = self.check(source, 'x=random:9001', 'y=random:4507')
        self.assertEqual((len(stats['kernels'][0]['grids']), stats['kernels'][0]['launches']), (2, 1))

    def test_delays_in_loops_of_any_length(self):
        for lanes, x, y in (8, 0, 5), (8, 40, 40), (8, 64, 64), (8, 80, 80), (1, 2603, 701), (8, 2603, 701), (64, 2603, 2000):
            with self.subTest(lanes=lanes, x=x, y=y):
                self.check(FORMS, 'delays', f'x=random:{x}', f'y=random:{y}', '--lanes', lanes, names='zw')

    def test_a_scan_over_more_tiles_than_one_look_back_sees(self):
        self.check(IDIOMS, 'filter_loop', 'a=0.5', 'x=random:200003')

    def test_floats_are_not_fused_flushed_or_approximated(self):
        source = self.write('f.kc', '''kernel f(istream<float> x, ostream<float> z) { loop (x) { float a, b; x >> a >> b;
            z << a * b + a << a / b << sqrt(abs(a)) << min(a, 0.0) << max(a, -0.0) << max(1.0, b); } }''')
        generator = random.Random(1)
        values = [generator.choice([1e-41, 1e-20, 1, 1e9]) * generator.uniform(-1, 1) for _ in range(640)]
        self.write('x.bin', pack('f', [0.0] * 4 + [-0.0] * 4 + values))
        self.check(source, 'x=x.bin')
        self.assertNotRegex(self.output('build', source, '--emit', 'ptx'), r'fma|ftz|approx|(min|max)\.f32')
        self.assertIn('fma.rn.f32', self.output('build', source, '--emit', 'ptx', '--fast-math'))

    def test_choices_between_floats_keep_nans_and_signed_zeros(self):
        for kind, a in zip(REALS * 3, sorted(('nan', '-0.0', '3') * 3)):
            # As text, since arithmetic may give any NaN.
            words = 'run', self.write('c.kc', choices_of(kind)), f'a={a}', 'x=nan,-0.0,0.0,0.5,2,-3,inf,nan,1,nan,-0.0,0.0', '--on'
            done = self.streamc(*words, self.ENGINE)
            self.assertEqual((done.stdout, done.stderr), (self.output(*words, 'interp'), ''))

    def test_logic_on_a_sign_bit_keeps_the_rest_of_a_nan(self):
        source = self.write('n.kc', '''kernel n(istream<uint> x, ostream<uint> z) { loop (x) { uint a; x >> a;
            float f = bitcast<float>(a), g = f;
            uint w = bitcast<uint>(a > 5 ? f : f * 2);
            for (uint k = 0; k < a % 4; k++) g = bitcast<float>(bitcast<uint>(a > 5 ? g : g * 2) ^ 0x80000000);
            z << (w & 0x7fffffff) << (w ^ 0x80000000) << (w | 0x80000000) << bitcast<uint>(g)
              << (bitcast<uint>(max(1.0, f)) & 0x7fffffff); } }''')
        self.check(source, 'x=0xffc12345,0x7f800003,3,0x7fc00002', '--lanes', 2)

    def test_packed_words_are_compared_and_chosen_part_by_part(self):
        source = self.write('p.kc', '''kernel p(istream<uint> x, ostream<uint> z) { loop (x) { uint u; x >> u;
            uhalf2 a = bitcast<uhalf2>(u * 0x9e3779b1), b = bitcast<uhalf2>(u << 23 | u);
            byte4 c = bitcast<byte4>(a), d = bitcast<byte4>(b);
            z << bitcast<uint>((a < b) ^ (a == uhalf2(u)) ^ select(a <= 9000, a, subsat(b, a)))
              << bitcast<uint>((c < d) ^ (c != 0) & select(c <= d, mulhi(c, d), absdiff(c, d) >> 2)); } }''')
        self.check(source, 'x=random:300')

    def test_the_high_half_of_a_wide_product_carries(self):
        source = self.write('h.kc', '''kernel h(int64 p, int64& r, ostream<int64> z) {
            z << mulhi(p, ~r); r = comm(r, 0); }''')
        self.assertIn('.cc.', self.output('build', source, '--emit', 'ptx'))
        self.check(source, 'p=-1234567890123')

    def test_sized_types(self):
        self.write('x.bin', random.Random(2).randbytes(20011))
        for entry in 'bytes', 'wide', 'doubles', 'tables':
            for lanes in 1, 8, 64:
                with self.subTest(entry, lanes=lanes):
                    self.check(SIZED, entry, 'x=x.bin', '--lanes', lanes)
        self.assertNotRegex(self.output('build', SIZED, 'reals', '--emit', 'ptx'), r'fma|ftz|approx|(min|max)\.f')


class Programs(GpuCase):
    def test_records_of_any_size_are_moved_on_the_device(self):
        self.write('x.bin', random.Random(3).randbytes(3001))
        stats, _ = self.check(SIZED, 'moves', 'x=x.bin')
        self.assertLess(stats['bytes_from_device'], len(self.read_bytes('z.bin')) + 1000)

    def test_streams_stay_on_the_device(self):
        stats, _ = self.check(PROGRAMS, 'resident', 'x=random:5001', names=['sum'])
        self.assertLess(stats['bytes_from_device'], 1000)

    def test_a_dependent_kernel_runs_natively_between_the_others(self):
        stats, messages = self.check(PROGRAMS, 'mixed', 'x=random:3001', names='zw', on_cpu=['hash'])
        self.assertRegex(messages, r'\A.*note: hash runs on the CPU: `h` is carried .*programs.kc:17\)\n\Z')
        self.assertIn('`h` is carried', stats['kernels'][-1]['reason'])
        self.assertFalse([kernel for kernel in stats['fused_kernels'] if 'hash' in kernel['name']])

    def test_fused_maps_leave_no_inner_stream_on_the_device(self):
        records = 20001
        stats, _ = self.check(PROGRAMS, 'fused', f'x=random:{records}', names='zw')
        self.assertEqual([kernel['name'] for kernel in stats['kernels']], ['twice', 'small', 'to_float', 'pair_up'])
        self.assertEqual([kernel['where'] for kernel in stats['fused_kernels']], ['gpu'])
        # x, z and w take a word for each record, and so would any other stream.
        self.assertEqual(round(stats['bytes_allocated_on_device'] / (4 * records), 1), 3)

    def test_gathers_and_fields_are_fused_into_their_reader(self):
        self.write('p.kc', f'''import "{ROOT / 'tests/cli/streams/kernels.kc'}";
            program p(int n, istream<int> x, ostream<int> z) {{
                stream<Pair> table; stream<int> places;
                pair(x[:99], table); below(x, n, places);
                subtract(gather(table, places).b, gather(x, places), z);
            }}''')
        records = 20001
        stats, _ = self.check('p.kc', 'p', 'n=99', f'x=random:{records}')
        self.assertEqual([kernel['name'] for kernel in stats['fused_kernels']], ['gather_Pair+word_1_of_2+gather_int+subtract'])
        # x, places and z take a word for each record, and only z comes back.
        self.assertEqual(round(stats['bytes_allocated_on_device'] / (4 * records)), 3)
        self.assertLess(stats['bytes_from_device'], 4 * records + 1000)

        words = 'run', 'p.kc', 'p', 'n=200', f'x=random:{records}', '--on'
        self.assertEqual(self.refused(*words, self.ENGINE, saying='out of range'), self.refused(*words, 'interp', saying='p.kc:5'))

    def test_an_index_out_of_range_gets_the_usual_message(self):
        words = 'run', PROGRAMS, 'strays', 'x=0,1,9,7', '--on'
        self.assertEqual(self.refused(*words, self.ENGINE, saying='index 18 is out of range'),
                         self.refused(*words, 'interp', saying='index 18'))


class RealGpu(Kernels, Programs):
    ENGINE = 'gpu'

    @classmethod
    def setUpClass(cls):
        probe = subprocess.run([STREAMC, 'run', IDIOMS, 'split_loop', 'x=1', '--on', 'gpu'], capture_output=True, text=True)
        if re.search('no CUDA driver|finds no GPU|has compute capability', probe.stderr):
            raise unittest.SkipTest('there is no GPU')

    def test_more_blocks_than_run_at_once(self):
        self.check(IDIOMS, 'saxpy_loop', 'a=0.4', 'x=random:5000003', 'y=random:1000003')
        self.check(IDIOMS, 'filter_loop', 'a=0.5', 'x=random:5000003')
        self.check(IDIOMS, 'split_loop', 'x=random:5000003', names='zw')
        for entry in 'replayed', 'carries', 'arrays':
            self.check(FORMS, entry, 'x=random:3000003', 'y=random:701', names='zw')


class Commands(Case):
    def test_the_report_names_the_deciding_line(self):
        text = self.output('report', PROGRAMS, 'mixed', '--on', 'gpu')
        self.assertIn('programs.kc:3: twice runs on the GPU: its rounds are independent\n', text)
        self.assertIn('programs.kc:17: hash runs on the CPU: `h` is carried from one round to the next\n', text)
        self.assertIn('`y` is put in order by a scan', text)
        self.assertNotIn('total', text)

    def test_the_report_has_the_fate_of_each_stream(self):
        def fates(entry):
            self.streamc('report', PROGRAMS, entry, '--on', 'gpu', '--format', 'json', '-o', 'r.json')
            return [edge['fate'] for edge in self.read_json('r.json')['graphs'][entry]['edges']]

        self.assertEqual(fates('fused').count('fused'), 5)
        self.assertNotIn('in_strips', fates('mixed'))
        self.assertRegex(self.output('report', PROGRAMS, 'mixed', '--on', 'gpu'), r'`b` .*whole.*hash runs on the CPU')

    def test_the_report_says_why_a_kernel_is_not_one_launch(self):
        text = self.output('report', FORMS, 'arrays', '--on', 'gpu', '--lanes', 64)
        self.assertIn('arrays takes 5 launches in place of one: its arrays and variables do not fit shared memory', text)

    def test_the_ptx_of_a_program_has_each_kernels_own_entries(self):
        ptx = self.output('build', PROGRAMS, 'fused', '--emit', 'ptx', '--on', 'gpu')
        self.assertEqual(re.findall(r'\.entry (\S+)_grid0', ptx), ['twice', 'small', 'to_float', 'pair_up'])

    def test_the_report_blames_a_recurrence_and_not_a_delay(self):
        source = self.write('r.kc', '''kernel r(istream<float> x, ostream<float> z) { float a, b, c; loop (x) {
            float u; x >> u;
            b = u + a + c + 0.5 * b;
            z << b; c = a; a = u; } }''')
        self.assertIn('r.kc:3: r runs on the CPU: `b` is carried', self.output('report', source, '--on', 'gpu'))

    def test_a_dependent_kernel_is_still_emitted(self):
        done = self.streamc('build', PROGRAMS, 'hash', '--emit', 'ptx')
        self.assertIn('.entry hash_step0', done.stdout)
        self.assertIn('hash runs on one row of threads', done.stderr)

    def test_aligned_streams_move_four_words_at_once(self):
        ptx = self.output('build', EXAMPLES / 'saxpy.kc', '--emit', 'ptx')
        self.assertIn('ld.global.nc.v4', ptx)
        self.assertIn('st.global.v4', ptx)

    @unittest.skipUnless(shutil.which('ptxas'), 'ptxas is missing')
    def test_ptxas_accepts_every_example(self):
        for source in sorted(EXAMPLES.rglob('*.kc')):
            if not re.search(r'^(kernel|program) ', source.read_text(), re.M):
                continue  # it has only functions, for others to import
            with self.subTest(source.name):
                self.streamc('build', source, '-o', 'out.ptx')
                self.command('ptxas', '-arch=sm_90', '-O0', 'out.ptx', '-o', 'out.cubin')

    @unittest.skipUnless(shutil.which('ptxas'), 'ptxas is missing')
    def test_ptxas_accepts_joined_kernels_and_the_stream_operations(self):
        self.streamc('run', FORMS, 'carries', 'x=1', 'y=1', '--on', 'gpu', env=STAND_IN | {'STAND_IN_PTX': 'sums.ptx'})
        self.streamc('run', PROGRAMS, 'brief', 'x=0,1', '--on', 'gpu', env=STAND_IN | {'STAND_IN_PTX': 'last.ptx'})
        self.assertIn('.entry move', self.read('last.ptx'))
        self.streamc('run', PROGRAMS, 'fused', 'x=0,1', '--on', 'gpu', env=STAND_IN | {'STAND_IN_PTX': 'fused.ptx'})
        self.assertIn('.entry twice$pair_up$', self.read('fused.ptx'))
        self.streamc('build', SIZED, '-o', 'sized.ptx')
        for name in 'sums.ptx', 'sized.ptx', 'last.ptx', 'fused.ptx':
            self.command('ptxas', '-arch=sm_90', name, '-o', 'out.cubin')

    @unittest.skipUnless(shutil.which('ptxas'), 'ptxas is missing')
    def test_rows_of_64_take_one_barrier_each(self):
        self.streamc('build', FORMS, 'divergent_rows', '--lanes', 64, '-o', 'parts.ptx')
        self.streamc('run', FORMS, 'divergent_rows', 'x=1', 'y=1', '--lanes', 64, '--on', 'gpu', env=STAND_IN | {'STAND_IN_PTX': 'joined.ptx'})
        for name in 'parts.ptx', 'joined.ptx':
            usage = self.command('ptxas', '-arch=sm_90', '-v', name, '-o', 'out.cubin').stderr
            self.assertEqual(max(map(int, re.findall(r'used (\d+) barriers', usage))), 5)

    @unittest.skipUnless(shutil.which('ptxas') and shutil.which('nvdisasm'), 'ptxas or nvdisasm is missing')
    def test_ptxas_makes_no_minimum_or_saturation_of_a_choice(self):
        self.write('all.kc', '\n'.join(map(choices_of, REALS)))
        self.streamc('build', 'all.kc', '-o', 'out.ptx')
        for gpu in 'sm_75', 'sm_90':
            self.command('ptxas', f'-arch={gpu}', 'out.ptx', '-o', 'out.cubin')
            code = self.command('nvdisasm', 'out.cubin').stdout
            self.assertIn('FSETP', code)
            self.assertIn('DSETP', code)
            self.assertEqual(re.findall(r'.*(?:\.SAT|\b[FDH]MNMX|DSETP\.M).*', code), [])


class Driver(GpuCase):
    """tests/unit/gpu_test.c makes each call fail in turn."""
    WORDS = PROGRAMS, 'brief', 'x=3,1,1,0,2,9,9,9,8,1'

    def through(self, on_cpu=(), **settings):
        env = STAND_IN | {f'STAND_IN_{name}': str(value) for name, value in settings.items()}
        return self.check(*self.WORDS, engine='gpu', on_cpu=on_cpu, env=env)

    def test_a_run_keeps_the_drivers_rules(self):
        stats, _ = self.through()
        self.assertEqual(stats['device'], 'Stand-in 0')

    def test_a_fused_chain_is_one_launch(self):
        self.check(PROGRAMS, 'fused', 'x=random:5000', names='zw', engine='gpu', env=STAND_IN | {'STAND_IN_LOG': 'calls.txt'})
        self.assertEqual(self.read('calls.txt').count('cuLaunchKernel'), 1)

    def test_a_refused_kernel_runs_natively_and_the_other_does_not(self):
        _, messages = self.through(['small'], REFUSE='small_joined')
        self.assertRegex(messages, r'\A.*note: small runs on the CPU: CUDA error 218 .*\(ptxas fatal: refused\)\n\Z')

    def test_a_refused_fused_kernel_takes_its_members_with_it(self):
        source = self.write('f.kc', PROGRAMS.read_text() + '''
            program f(istream<int> x, ostream<int> z, int& sum) { stream<int> a; twice(x, a); small(a, z); total(z, sum); }''')
        _, messages = self.check(source, 'f', 'x=3,1,400,0', engine='gpu', on_cpu=['twice', 'small'],
                                 env=STAND_IN | {'STAND_IN_REFUSE': 'twice$small_joined'})
        self.assertRegex(messages, r'\A.*note: twice\+small runs on the CPU: CUDA error 218 .*\n\Z')

    def test_no_gpu_and_an_old_one(self):
        for generation, reason in (0, 'finds no GPU'), (6, 'compute capability 6'):
            stats, messages = self.through(['twice', 'small'], GENERATION=generation)
            self.assertRegex(messages, rf'\A.*note: brief runs on the CPU: .*{reason}.*\n\Z')
            self.assertIn(reason, stats['kernels'][0]['reason'])

    def test_a_library_that_does_not_load(self):
        self.write('broken/libcuda.so.1', 'not a library')
        _, messages = self.check(*self.WORDS, engine='gpu', on_cpu=['twice', 'small'], env={'LD_LIBRARY_PATH': 'broken'})
        self.assertIn('there is no CUDA driver', messages)

    def test_a_failure_in_the_middle_starts_again_natively(self):
        self.through(LOG='calls.txt')
        calls = self.read('calls.txt').split()
        last_launch = len(calls) - calls[::-1].index('cuLaunchKernel')
        _, messages = self.through(['twice', 'small'], FAIL=last_launch, STICKY=1)
        self.assertRegex(messages, r'\A.*note: brief runs on the CPU: CUDA error 719 while launching.*\n\Z')


if __name__ == '__main__':
    main()
