"""Remarks and stream graphs: every target gives them, and the text, the JSON and Graphviz agree."""
import json
import re
from xml.etree import ElementTree

import support
from support import ROOT

SHAPES = ROOT / 'tests/cli/graph_shapes.kc'
ENGINES = 'sim', 'native', 'gpu'
SVG = '{http://www.w3.org/2000/svg}'


class ReportCase(support.Case):
    def report(self, *words):
        return json.loads(self.output('report', *words, '--format', 'json'))


class Remarks(ReportCase):
    def of_passes(self, body, engine='native'):
        self.write('k.kc', f'kernel k(int n, istream<int> x, ostream<int> y) {{\n{body} }}')
        kinds = 'loop_split', 'loop_not_split', 'loop_unrolled', 'loop_unswitched'
        return [remark for remark in self.report('k.kc', '--on', engine)['remarks'] if remark['kind'] in kinds]

    def test_every_target_has_the_remarks_of_the_passes(self):
        for engine in ENGINES:
            remark, = self.of_passes('loop (x) { int a; x >> a; y << a; }', engine)
            self.assertEqual(remark, {'kind': 'loop_split', 'outcome': 'done', 'entry': 'k', 'file': 'k.kc', 'line': 2,
                                      'column': 1, 'figures': {}, 'reason': None, 'text': remark['text']})
            self.assertIn(remark['text'], self.output('report', 'k.kc', '--on', engine))

    def test_a_loop_that_is_not_split_says_why_once(self):
        remark, = self.of_passes('int a; loop (x) { x >> a; while (a > n) x >> a; y << a; }')[:1]
        self.assertEqual((remark['kind'], remark['outcome']), ('loop_not_split', 'missed'))
        self.assertIn('how many rows of `x` a round takes', remark['reason']['text'])
        self.assertEqual(self.output('report', 'k.kc', '--on', 'native').count('how many rows'), 1)

    def test_unrolling_and_unswitching(self):
        remarks = self.of_passes('loop (x) { int a; x >> a;\nfor (int i = 0; i < 3; i++) a = a * a + 1; y << a; }')
        self.assertIn(('loop_unrolled', 3, {'rounds': 3}), [(it['kind'], it['line'], it['figures']) for it in remarks])

        remarks = self.of_passes('loop (x) { int a; x >> a; if (n > 0) a = ((a * a + 1) * a + 2) * a + 3; y << a; }', 'sim')
        self.assertEqual([remark['kind'] for remark in remarks], ['loop_split', 'loop_unswitched'])

    def test_the_text_says_every_remark(self):
        for engine in 'native', 'gpu':
            text = self.output('report', SHAPES, '--on', engine)
            for remark in self.report(SHAPES, '--on', engine)['remarks']:
                self.assertIn(remark['text'] + (f': {remark["reason"]["text"]}' if remark['reason'] else '\n'), text)

    def test_fates_and_state(self):
        self.write('p.kc', f'''import "{SHAPES}";
            kernel keep(istream<float> x, ostream<float> y) {{ loop (x) {{ float v; x >> v; y(v > 0) << v; }} }}
            program p(istream<float> x, ostream<float> y, ostream<float> z) {{
                stream<float> t; keep(x, t); gain(t, 2, y); smooth(t, z); }}''')
        remarks = self.report('p.kc', 'p', '--on', 'native')['remarks']
        fates = [(it['kind'], it['figures']['stream'], it['figures']['reader']) for it in remarks if 'reader' in it['figures']]
        self.assertEqual(fates[:3], [('stream_fused', 't', 'gain'), ('stream_in_strips', 't', 'smooth'),
                                     ('stream_not_fused', 't', 'smooth')])
        self.assertIn({'kernel': 'smooth', 'state_words': 1}, [it['figures'] for it in remarks if it['kind'] == 'resumable'])

    def test_a_step_is_shown_with_its_kernel(self):
        report = self.report(SHAPES, 'shifted')
        self.assertEqual({kernel['name']: kernel['step_of'] for kernel in report['kernels']},
                         {'gain': None, 'add': None, 'smooth': None, 'smooth_step': 'smooth'})
        step, = report['programs'][0]['steps']
        self.assertEqual([call['step'] for call in step['calls']], [None, 'smooth_step', None])
        self.assertIn('state', [buffer['role'] for buffer in step['buffers']])

        verdicts = self.output('report', SHAPES, 'shifted').split('\n\n')[1]
        self.assertEqual(re.findall(r'loop of (\w+)', verdicts), ['gain', 'add', 'smooth'])
        self.assertRegex(verdicts, r'would gain most .*\n  it runs for .*\n  in a chain, smooth runs as smooth_step, which keeps \d words')

    def test_the_manual_lists_every_kind(self):
        kinds = re.findall(r'^ +X\(\w+, "(\w+)"', (ROOT / 'ir/support/remark.h').read_text(), re.MULTILINE)
        manual = (ROOT / 'docs/reports.md').read_text()
        self.assertGreater(len(kinds), 20)
        self.assertEqual([kind for kind in kinds if f'`{kind}`' not in manual], [])


class NativeCosts(ReportCase):
    def remarks(self, kind, source, cpu='haswell'):
        self.write('k.kc', source)
        return [it for it in self.report('k.kc', '--on', 'native', '--cpu', cpu)['remarks'] if it['kind'] == kind]

    def test_costly_work_is_named_at_its_line(self):
        for line, work in [('y << t[a];', 'loading from a different address'), ('y << 1000 / a;', 'division'),
                           ('y(a > 0) << a;', 'packing'), ('y << scan_add(a);', 'across lanes')]:
            remark, = self.remarks('loop_cost', f'''kernel k(const int t[], istream<int> x, ostream<int> y) {{
                loop (x) {{ int a; x >> a;
                {line} }} }}''')
            self.assertIn(work, remark['figures']['work'])
            self.assertEqual(remark['line'], 3)

    def test_a_plain_map_has_no_cost_and_no_advice(self):
        source = 'kernel k(istream<float> x, ostream<float> y) { loop (x) { float a; x >> a; y << a * a + 1; } }'
        for kind in 'loop_cost', 'loop_wants_lanes', 'call_copies', 'call_clears':
            self.assertEqual(self.remarks(kind, source), [])

    def test_a_float_sum_wants_lanes_until_it_has_them(self):
        source = '''kernel k(istream<float> x, istream<float> y, float& dot) %s {
            float sum = 0; loop (x) { float a, b; x >> a; y >> b; sum += a * b; } dot = reduce_add(sum); }'''
        remark, = self.remarks('loop_wants_lanes', source % '')
        self.assertEqual(remark['figures'], {'lanes': 32})
        self.assertIn('`sum`', remark['reason']['text'])
        self.assertEqual(self.remarks('loop_wants_lanes', source % 'lanes(32)'), [])
        self.assertEqual(self.remarks('loop_wants_lanes', source % 'lanes(1)'), [])

    def test_what_each_call_pays(self):
        source = '''record Curve { uint8 at[2000]; };
            kernel k(Curve curve, istream<int> x, ostream<int> y) { int bins[1024];
                loop (x) { int a; x >> a; bins[a & 1023]++; y << int(curve.at[a]) + bins[3]; } }'''
        self.assertEqual(self.remarks('call_copies', source)[0]['figures'], {'parameter': 'curve', 'bytes': 2000})
        self.assertEqual(self.remarks('call_clears', source)[0]['figures'], {'array': 'bins', 'bytes': 1024 * 8 * 4})


class Graphs(ReportCase):
    def drawn(self, *words):
        """What Graphviz draws: by class, the lines of text of each group."""
        self.streamc('build', *words, '-o', 'graph.dot')
        done = self.command('dot', '-Tsvg', 'graph.dot')
        self.assertNotRegex(done.stderr, 'Warning|Error')

        groups = {'graph': [], 'cluster': [], 'node': [], 'edge': []}
        for group in ElementTree.fromstring(done.stdout).iter(f'{SVG}g'):
            lines = [text.text.strip() for text in group.findall(f'{SVG}text')]
            groups[group.get('class').split()[0]].append(lines)
        return groups

    def test_graphviz_shows_what_the_json_has(self):
        for engine in ENGINES:
            with self.subTest(engine):
                graphs = self.report(SHAPES, '--on', engine)['graphs'].values()
                drawn = self.drawn(SHAPES, '--on', engine)
                self.assertCountEqual([lines[0] for lines in drawn['node']],
                                      [node['name'] for graph in graphs for node in graph['nodes']])

                labels = [' '.join(lines) for lines in drawn['edge']]
                edges = [edge for graph in graphs for edge in graph['edges']]
                self.assertEqual(len(labels), len(edges))
                for edge in edges:
                    parts = f'{edge["stream"]}: float', edge['fate'].replace('_', ' '), (edge['reason'] or {}).get('text', '')
                    self.assertTrue(any(all(part in label for part in parts) for label in labels), edge)

                chains = sum(len({node['chain'] for node in graph['nodes']} - {None}) for graph in graphs)
                self.assertEqual(sum(lines[0].startswith('chain') for lines in drawn['cluster']), chains)

    def test_a_diamond_is_one_chain_on_the_model(self):
        graph = self.report(SHAPES, 'diamond')['graphs']['diamond']
        self.assertEqual([node['chain'] for node in graph['nodes']], [None, 1, 1, 1, 1, None])
        self.assertEqual(self.output('build', SHAPES, 'diamond', '--emit', 'graph'),
                         self.output('build', SHAPES, 'diamond', '--emit', 'graph', '--on', 'sim'))

    def test_a_kernel_is_drawn_with_its_rates_and_window(self):
        self.write('k.kc', '''kernel k(istream<int> x, ostream<float> y) {
            loop (x) { int next = peek(x, 3), a; x >> a; if (a < next) y << 1.0 << 2.0; } }''')
        edges = self.drawn('k.kc', '--on', 'native')['edge']
        self.assertCountEqual([lines[:2] for lines in edges], [['x: int', 'reads 1, window 11 ahead'], ['y: float', 'writes up to 2']])

    def test_names_and_paths_stay_text(self):
        path = 'a "q" \\N \\ <b>&amp; é ]; x -> y.kc'
        self.write(path, '''kernel node(istream<int> edge, ostream<int> graph) { loop (edge) { int a; edge >> a; graph << a; } }
            program digraph(istream<int> subgraph, ostream<int> strict) { node(subgraph, strict); }''')
        drawn = self.drawn(path)
        self.assertEqual(drawn['graph'][0][0], f'{path} on imagine')
        self.assertCountEqual([lines[0] for lines in drawn['node']], ['subgraph', 'node', 'strict'])

        self.write('\udcff\n.kc', SHAPES.read_text())
        self.assertEqual(self.drawn('\udcff\n.kc', 'gain')['graph'][0][0], '??.kc on imagine')

    def test_the_ending_chooses_it_and_options_must_suit_the_engine(self):
        self.streamc('build', SHAPES, '--on', 'native', '--cpu', 'haswell', '-o', 'g.GV')
        self.assertIn('on haswell', self.read('g.GV'))
        self.refused('build', SHAPES, '--cpu', 'haswell', '-o', 'g.dot', saying='not --emit graph --on sim', status=2)
        self.refused('build', SHAPES, '--on', 'interp', '-o', 'g.dot', saying='no graph for --on interp', status=2)
        self.refused('build', SHAPES, '--on', 'gpu', '-o', 'g.uc', saying='--on is for objects, libraries, headers and graphs', status=2)


if __name__ == '__main__':
    support.main()
