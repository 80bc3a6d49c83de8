"""Gathers and scatters within the SRF, in host code written by hand: results, time, counts and faults."""
import support

SOURCE = 'program p(istream<int> table, istream<int> data, istream<int> indices, ostream<int> y) { y = data; }\n'
KERNEL = '''kernel k(istream<int> x)
    0: control0 cid => bus0 io0.0[0]
    1: io0 ACCESS => bus0 io0.0[1]
end
'''
# Descriptors 0 and 1 have the table and the data, as pairs, and 2 the indices. Kernel 0 is loaded, and `streams` suits it.
HOST = '''
routine fetch(d, width, segment, words) {
    set_stream(0, d, 1024 * d, width, words / width, 0); set_memory(1, 0, segment, 0, 0, 0, 0);
    barrier(2); load(3, d, 0); barrier(4);
}
routine entry_p() {
    at(0);
    var y = new_segment(), streams = new(1);
    for (var s = 0; s < 3; s += 1) fetch(s, s == 2 ? 1 : 2, input_segment(s), input_words(s));
    fetch(3, 1, microcode_segment(0), 2 * 18); load_microcode(0, 3, 0, 0, 0); barrier(1);
    streams[0] = 2;
    BODY
    barrier(20); set_memory(21, 0, y, 0, 0, 0, 0); barrier(22); store(23, SHOWN, 0);
    give_output(3, y, 0, input_words(SHOWN));
}
'''
GATHER, SCATTER, ADD = 'gather_srf(5, 1, 0, 2);', 'scatter_srf(5, 1, 0, 2);', 'add_srf(5, 1, 0, 2, 0, 0, 0);'
SMALL = ['table=10,20,30,40,50,60', 'data=1,2,3,4,5,6', 'indices=2,0,2']
LARGE = ['table=range:602', 'data=range:602', 'indices=range:301']


class IndexedSrf(support.Case):
    def setUp(self):
        super().setUp()
        self.write('p.kc', SOURCE)
        text = self.output('build', 'p.kc', '--emit', 'asm', '--set', 'srf.indexed_words=4', '-o', '-')
        self.machine = text[:text.index('\nend\n')] + '\nend\n'
        self.entries = text[text.index('\nprograms\n'):text.index('\nhost\n')] + '\nhost\n'

    def assemble(self, body, shown=0, access='read x'):
        host = HOST.replace('BODY', body).replace('SHOWN', str(shown))
        return self.write('p.asm', self.machine + KERNEL.replace('ACCESS', access) + self.entries + host)

    def words(self, body, shown=0):
        return [int(word) for word in self.output('run', self.assemble(body, shown), 'p', *SMALL).split()]

    def stats(self, body):
        self.streamc('run', self.assemble(body), 'p', *LARGE, '--stats', 'stats.json')
        return self.read_json('stats.json')

    def spans(self, body, access='read x'):
        """The track, first cycle and end of each instruction that has a slot from 5 to 9."""
        self.streamc('run', self.assemble(body, access=access), 'p', *LARGE, '--trace', 'trace.json')
        events = self.read_json('trace.json')['traceEvents']
        tracks = {event['tid']: event['args']['name'] for event in events if event['name'] == 'thread_name'}
        ran = [(event['args'], tracks[event['tid']]) for event in events if event.get('cat') in ('transfer', 'kernel')]
        return [(track, args['cycle'], args['cycle'] + args['cycles'])
                for args, track in sorted(ran, key=lambda pair: pair[0]['slot']) if 5 <= args['slot'] <= 9]

    def test_results(self):
        self.assertEqual(self.words(GATHER, shown=1), [50, 60, 10, 20, 50, 60])
        self.assertEqual(self.words(SCATTER), [3, 4, 30, 40, 5, 6])
        self.assertEqual(self.words(ADD), [13, 24, 30, 40, 56, 68])
        self.assertEqual(self.words('add_srf(5, 1, 0, 2, 0, 1, 1);'), [10, 24, 30, 40, 50, 68])

    def test_time_and_words(self):
        idle = self.stats('')
        for body, cycles, words in [(GATHER, 151, 301 + 2 * 602), (SCATTER, 151, 301 + 2 * 602), (ADD, 301, 301 + 3 * 602),
                                    ('add_srf(5, 1, 0, 2, 0, 1, 1);', 151, 301 + 3 * 301)]:
            with self.subTest(body):
                stats = self.stats(body)
                self.assertEqual(stats['time']['memory_wait'] - idle['time']['memory_wait'], cycles)
                self.assertEqual(stats['srf_words'] - idle['srf_words'], words)
                self.assertEqual(stats['memory_words'], idle['memory_words'])
                self.assertEqual(sum(stats['time'].values()), stats['cycles'])

    def test_one_runs_at_a_time_beside_a_transfer(self):
        first, second, store = self.spans('set_stream(10, 4, 8192, 2, 301, 0); set_memory(11, 1, y, 0, 0, 0, 0);'
                                          f'barrier(12); {GATHER} gather_srf(6, 4, 0, 2); store(7, 2, 1);')
        self.assertEqual((first[0], second[0], store[0]), ('indexed port', 'indexed port', 'transfer 0'))
        self.assertEqual(second[1], first[2])
        self.assertLess(store[1], first[2])

    def test_only_a_kernel_with_a_lookup_shares_the_port(self):
        gather, kernel = self.spans(GATHER + 'run(6, 0, 0, streams);')
        self.assertLess(kernel[2], gather[2])
        gather, kernel = self.spans(GATHER + 'run(6, 0, 0, streams);', 'lookup x io0.0[0]')
        self.assertEqual(kernel[1], gather[2])

        self.machine = self.machine.replace('kernel_start: 8', 'kernel_start: 100')
        gather, kernel = self.spans('run(6, 0, 0, streams);' + GATHER, 'lookup x io0.0[0]')
        self.assertEqual(gather[1], kernel[2])

    def test_an_index_outside_the_table_stops_the_run(self):
        for body in GATHER, SCATTER, ADD:
            for index in 3, -1:
                self.refused('run', self.assemble(body), 'p', *SMALL[:2], f'indices=0,{index},1',
                             saying=f'index {index} is out of range for a stream of 3')

    def test_breaches_are_faults(self):
        def described(stream, body):
            return f'set_stream(10, {stream}); barrier(11); {body}'
        for body, saying in [(GATHER + 'scatter_srf(6, 1, 0, 2);', 'missing dependence: `scatter_srf` in slot 6'),
                             (ADD + 'add_srf(6, 1, 0, 2, 0, 0, 0);', 'missing dependence: `add_srf` in slot 6 writes'),
                             ('gather_srf(5, 0, 0, 2);', 'overlapping buffers'),
                             ('gather_srf(5, 1, 9, 2);', 'stream descriptor 9, which has not been set'),
                             ('gather_srf(5, 1, 32, 2);', 'there is no stream descriptor 32'),
                             ('gather_srf(5, 1, 3, 2);', 'has records of 2 words, and its table of 1'),
                             ('gather_srf(5, 1, 0, 3);', 'needs one index of one word for each record'),
                             ('add_srf(5, 1, 0, 2, 0, 1, 2);', 'names 2 words from word 1 of a record of 2'),
                             ('add_srf(5, 1, 0, 2, 8, 0, 1);', '64-bit numbers in an odd number of words'),
                             (described('0, 0, 2, 304, 8', GATHER), 'is not whole in the SRF'),
                             (described('0, 8192, 2, 301, 0', SCATTER), 'SRF word 8192, which holds nothing'),
                             (described('1, 8192, 2, 301, 0', ADD), 'SRF word 8192, which holds nothing')]:
            with self.subTest(saying):
                self.refused('run', self.assemble(body), 'p', *LARGE, saying=saying)

    def test_compiled_code_does_without_them_on_two_descriptors(self):
        self.write('g.kc', '''kernel twice(istream<int> x, ostream<int> y) { loop (x) { int v; x >> v; y << 2 * v; } }
            program g(istream<int> x, ostream<int> y) { stream<int> t; twice(range(400), t); y = gather(t, x); }''')
        settings = '--set', 'srf.indexed_words=4', '--set', 'controller.stream_descriptors=2'
        self.assertEqual(self.output('run', 'g.kc', 'x=range:300', *settings).split(), [str(2 * i) for i in range(300)])

    def test_they_need_an_indexed_srf(self):
        self.machine = self.machine.replace('indexed_words: 4', 'indexed_words: 0')
        for body in GATHER, SCATTER, ADD:
            self.refused('run', self.assemble(body), 'p', *SMALL, saying='needs a machine with `srf.indexed_words`')


if __name__ == '__main__':
    support.main()
