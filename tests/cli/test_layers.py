"""The includes keep to the rooms of docs/architecture.md, and no room uses another's private headers."""
import re
from pathlib import PurePosixPath

from support import ROOT, Case, main

# A room is a folder, with those of its subfolders that have no row of their own. It may include its own headers, and the
# public headers of the rooms that its row names; `ir/*` names `ir` and all the rooms under it. The headers of a folder
# are never private to its subfolders. BASE stands for what nearly every room needs.
BASE = 'ir ir/support'
MODEL = f'{BASE} ir/machine ir/microcode'

ROOMS = {
    # room                  public headers, or * for all     may include
    'ir/support':           ('*',                            ''),
    'ir':                   ('*',                            'ir/support'),
    'ir/machine':           ('machine topology spec_tree',            BASE),
    'ir/microcode':         ('*',                            f'{BASE} ir/machine'),
    'ir/cost':              ('cost technology',              MODEL),
    'ir/analysis':          ('facts usage history masks demand rounds summary suspension cold bulk_operands lane_shares float_ranges integer_ranges', BASE),
    'ir/passes':            ('passes distribute nests units',      f'{BASE} ir/analysis'),
    'ir/graph':             ('catalog graph partition recompute', f'{BASE} ir/analysis ir/passes'),

    'frontend':             ('frontend',                     f'{BASE} frontend/*'),
    'frontend/syntax':      ('syntax',                       f'{BASE} frontend'),
    'frontend/check':       ('',                             f'{BASE} frontend frontend/syntax'),
    'frontend/lower':       ('',                             f'{BASE} ir/analysis frontend frontend/c'),
    'frontend/c':           ('c',                            f'{BASE} frontend frontend/c/*'),
    'frontend/c/read':      ('read',                         f'{BASE} frontend frontend/c'),
    'frontend/c/loops':     ('loops polynomial',             f'{BASE} frontend/c'),
    'frontend/c/write':     ('write',                        f'{BASE} frontend/c frontend/c/loops'),

    'sched':                ('sched',                        f'{MODEL} ir/analysis sched/list sched/stream'),
    'sched/lower':          ('lower reach',                  f'{MODEL} ir/analysis ir/passes'),
    'sched/modulo':         ('modulo',                       f'{MODEL} sched'),
    'sched/list':           ('list',                         f'{MODEL} ir/analysis ir/passes sched sched/lower sched/modulo'),
    'sched/stream':         ('stream library',               'ir/* sched sched/list'),

    'runtime':              ('run',                          BASE),
    'runtime/host':         ('host buffer',                  f'{BASE} runtime'),
    'runtime/data':         ('data',                         BASE),
    'runtime/interp':       ('interp frame',                 f'{BASE} runtime runtime/host'),
    'runtime/sim':          ('sim',                          f'{MODEL} ir/cost runtime runtime/host'),
    'runtime/native':       ('native chain short',           f'{BASE} runtime/host'),
    'runtime/blocks':       ('blocks',                       'runtime/host runtime/native'),
    'runtime/svm':          ('svm state',                    f'{BASE} runtime/host runtime/native runtime/blocks'),
    'runtime/gpu':          ('gpu frame code library',       f'{BASE} ir/analysis ir/graph runtime runtime/host runtime/interp runtime/native'),

    'backend':              ('json',                         f'{BASE} ir/cost runtime/host runtime/svm'),
    'backend/microcode':    ('microcode',                    MODEL),
    'backend/blocks':       ('blocks',                       'ir/* runtime/blocks'),
    'backend/svm':          ('svm',                          'ir/* backend backend/blocks'),
    'backend/llvm':         ('llvm',                         'ir/* runtime'),
    'backend/llvm/common':  ('*',                            'ir/*'),
    'backend/llvm/cpu':     ('',                             'ir/* backend backend/blocks backend/llvm backend/llvm/common runtime/native'),
    'backend/llvm/cpu/gpu_library': ('gpu_library',          'ir/* backend/llvm/* runtime/gpu'),
    'backend/llvm/gpu':     ('placement ptx',                'ir/* backend/llvm/common runtime/gpu'),
    'backend/report':       ('report model loop_energy whole_run', 'ir/* backend sched sched/stream backend/llvm backend/llvm/gpu runtime/sim'),
    'backend/report/text':  ('text model',                   'ir/* backend backend/report'),
    'backend/report/json':  ('json',                         'ir/* backend backend/report'),
    'backend/report/html':  ('html',                         'ir/* backend backend/report/* backend/explore runtime/sim'),
    'backend/explore':      ('explore',                      'ir/* backend backend/report sched runtime/sim'),

    'driver/api':           ('streamc',                      'ir/* frontend sched backend/* runtime/*'),
    'driver/svm':           ('svm_model',                    f'{MODEL} ir/cost sched/stream backend/microcode runtime/sim runtime/svm'),
    'driver/cli':           ('',                             'ir/support driver/api'),
    'driver/python':        ('',                             'driver/api'),
}

# The libraries that are fenced into one folder, by the start of their headers' paths.
FENCED = {'clang-c/': 'frontend/c', 'isl/': 'frontend/c', 'llvm-c/': 'backend/llvm', 'ccadical.h': 'sched/modulo', 'Python.h': 'driver/python'}

LAYERS = sorted({room.split('/')[0] for room in ROOMS})
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def room_of(path):
    return next((str(folder) for folder in path.parents if str(folder) in ROOMS), None)


def may_include(room, other):
    return any(PurePosixPath(other).is_relative_to(name[:-2]) if name.endswith('/*') else other == name
               for name in ROOMS[room][1].split())


def objection(source, header):
    """What is wrong with this include, or None. Both paths are from the root."""
    for start, folder in FENCED.items():
        if str(header).startswith(start) and not source.is_relative_to(folder):
            return f'only {folder} may use it'
    if '..' in header.parts:
        return 'includes are spelled from the root'

    room, other = room_of(source), room_of(header)
    if other is None or other == room:
        return None
    if not may_include(room, other):
        return f'{room} may not include {other}'

    public = ROOMS[other][0].split()
    is_public = public == ['*'] or header.stem in public or header.suffix != '.h'
    return None if is_public or source.is_relative_to(other) else f'it is private to {other}'


def violations(root):
    found = []
    for layer in LAYERS:
        for path in sorted((root / layer).rglob('*')):
            if path.suffix not in ('.c', '.h', '.y', '.re'):
                continue
            source = PurePosixPath(path.relative_to(root))
            for header in INCLUDE.findall(path.read_text()):
                if reason := objection(source, PurePosixPath(header)):
                    found.append(f'{source} includes {header}: {reason}')
    return found


class Layers(Case):
    def test_the_tree_keeps_to_its_rooms(self):
        for layer in LAYERS:
            self.assertTrue(any((ROOT / layer).rglob('*.c')), layer)
        self.assertEqual(violations(ROOT), [])

    def test_the_table_names_only_rooms(self):
        for room, (_, allowed) in ROOMS.items():
            for name in allowed.split():
                self.assertIn(name.removesuffix('/*'), ROOMS, room)

    def test_violations_are_found(self):
        cases = [('ir/support/a.c', '"ir/ir.h"', 'ir/support may not include ir'),
                 ('sched/modulo/a.c', '"sched/list/list.h"', 'sched/modulo may not include sched/list'),
                 ('sched/modulo/new/a.c', '"backend/json.h"', 'sched/modulo may not include backend'),
                 ('sched/list/a.h', '"sched/modulo/state.h"', 'it is private to sched/modulo'),
                 ('sched/a.c', '"sched/list/route.h"', 'it is private to sched/list'),
                 ('driver/api/a.c', '<llvm-c/Core.h>', 'only backend/llvm may use it'),
                 ('runtime/sim/a.c', '"../../sched/sched.h"', 'includes are spelled from the root'),
                 ('sched/list/b.c', '"sched/modulo/modulo.h"', None),
                 ('sched/list/c.c', '"sched/loop.h"', None)]
        for source, header, _ in cases:
            self.write(source, f'#include <stdio.h>\n#include {header}\n')

        expected = [f'{source} includes {header[1:-1]}: {reason}' for source, header, reason in cases if reason]
        self.assertCountEqual(violations(self.folder), expected)


if __name__ == '__main__':
    main()
