"""Random C functions in streamc's subset.

Each seed picks a few features and types, so that most loops are plain enough to be spread over the lanes. The generator
leaves nothing uninitialised or unsequenced. It only makes overflow and stray subscripts unlikely: calls.py finds those.
"""
import dataclasses
import random
import re
import zlib

# The struct module's code for each type.
INTEGERS = {'int': 'i', 'unsigned': 'I', 'long': 'q', 'size_t': 'Q', 'short': 'h', 'unsigned short': 'H',
            'signed char': 'b', 'unsigned char': 'B', '_Bool': '?'}
FLOATS = {'float': 'f', 'double': 'd'}
STRUCTS = {'struct Pair': 'ff', 'struct Item': 'dihBB', 'struct Trio': 'iii'}
CODES = INTEGERS | FLOATS | STRUCTS
FIELDS = {'struct Pair': [('re', 'float'), ('im', 'float')],
          'struct Item': [('weight', 'double'), ('key', 'int'), ('level', 'short'), ('tag[0]', 'unsigned char'),
                          ('tag[1]', 'unsigned char')],
          'struct Trio': [('first', 'int'), ('rest[0]', 'int'), ('rest[1]', 'int')]}
ROW = 16

PRELUDE = '''typedef unsigned long size_t;
void *memset(void *, int, size_t), *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t);
double fabs(double), floor(double), rint(double), round(double), sqrt(double), fmin(double, double);
float fabsf(float), floorf(float), rintf(float), roundf(float), sqrtf(float), fminf(float, float);
int abs(int);
struct Pair { float re, im; };
struct Item { double weight; int key; short level; unsigned char tag[2]; };
struct Trio { int first, rest[2]; };
static const short table[8] = {3, -1, 4, 1, -5, 9, [7] = 6};
'''

FEATURES = '''conditions jumps switches appends histograms reductions flags carried inductions pointers locals helpers
              calls memory effects gathers rows flat odd_loops odd_counters shifts in_place temporaries sums recurrences contests delays edges'''.split()
IDIOMS = ['appends', 'appends in_place shifts', 'appends odd_loops', 'recurrences shifts', 'recurrences shifts in_place odd_loops',
          'histograms gathers', 'reductions odd_counters', 'inductions odd_loops', 'pointers shifts', 'gathers shifts',
          'contests', 'contests odd_loops conditions', 'delays', 'delays odd_loops shifts', 'conditions in_place', 'edges', 'edges in_place']


@dataclasses.dataclass
class Block:
    """A statement that holds others. A plain statement is a string."""
    head: str
    body: list
    tail: str = '}'


def text_of(statements, indent=''):
    return ''.join(f'{indent}{part}\n' if isinstance(part, str) else
                   f'{indent}{part.head}\n{text_of(part.body, indent + "    ")}{indent}{part.tail}\n' for part in statements)


@dataclasses.dataclass
class Array:
    name: str
    type: str
    is_written: bool = False
    width: str = ''  # of a row, if it has two dimensions
    is_flat: bool = False  # its rows are `i * width + j`
    is_index: bool = False  # its elements lie from 0 to 15
    size: int = 0  # of a local array, which is a power of two
    is_restrict: bool = False

    def declaration(self):
        restrict = 'restrict ' * self.is_restrict
        name = f'(*{restrict}{self.name})[{self.width}]' if self.width and not self.is_flat else f'*{restrict}{self.name}'
        return f'{"const " * (not self.is_written)}{self.type} {name}'


@dataclasses.dataclass
class Variable:
    name: str
    type: str
    least: int = 0  # of a counter


@dataclasses.dataclass
class Scope:
    arrays: list
    result: str
    counters: list = dataclasses.field(default_factory=list)
    scalars: list = dataclasses.field(default_factory=list)  # that expressions may read
    totals: list = dataclasses.field(default_factory=list)  # that only their own statements use, until the end
    cursors: list = dataclasses.field(default_factory=list)  # integers that step, and serve as subscripts
    pointers: list = dataclasses.field(default_factory=list)
    depth: int = 0
    may_continue: bool = False
    long_loops: int = 0
    is_callee: bool = False
    is_in_program: bool = True  # and not in a function that takes only values

    def inner(self, **changes):
        lists = {name: list(value) for name, value in vars(self).items() if isinstance(value, list)}
        return dataclasses.replace(self, **lists | changes)


@dataclasses.dataclass
class Function:
    seed: int
    name: str
    values: list
    arrays: list
    result: str
    items: list  # its callees, and then itself
    may_be_long: bool  # its time is linear in `n`

    def text(self):
        return text_of(self.items)


class Generator:
    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.features = set(self.random.sample(FEATURES, self.pick(1, 2, 3, 3, 4, 5, 7, 12)))
        numbers = [*INTEGERS, 'int', 'int', 'unsigned', 'float', 'float', 'float', 'double', 'double']
        self.types = self.random.sample(numbers, self.pick(1, 1, 2, 2, 4))
        self.deepest = self.pick(1, 1, 2, 2, 3) + bool(self.features & {'rows', 'flat'} and self.chance(.5))
        self.lengths = 1, 1, 2, 2, 3, 4  # of a loop's body
        self.is_dense = self.chance(.3)
        if self.is_dense:
            # Nests over matrices, which are the ones to be rearranged.
            self.features = {self.pick('rows', 'flat'), *self.random.sample(['in_place', 'shifts', 'sums', 'sums', 'conditions',
                                                                              'odd_loops'], self.pick(1, 2, 3))}
            self.types, self.deepest = [self.pick('float', 'double', 'unsigned')], self.pick(2, 3)
            self.lengths = 1, 1, 2
        elif self.chance(.4):
            # One idiom alone, since most other statements would spoil it.
            self.features = {*self.pick(*IDIOMS).split(), *self.random.sample(FEATURES, self.pick(0, 0, 1))}
            self.types, self.deepest = self.types[:self.pick(1, 2)], self.pick(1, 1, 1, 2)
            self.lengths = 1, 1, 1, 1, 2
        self.names = self.loops = 0
        self.callees = []
        self.helpers = []
        self.may_be_long = True

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def has(self, feature, probability=1):
        return feature in self.features and self.chance(probability)

    def name(self, stem):
        self.names += 1
        return f'{stem}{self.names}'

    def number_type(self):
        return self.pick(*self.types)

    # Subscripts

    def counter(self, scope):
        if not scope.counters:
            return Variable(self.pick('0', '1', '2', 'm', 's'), 'int')
        return scope.counters[-1] if self.chance(.6) else self.pick(*scope.counters)

    def near(self, counter, reach=2):
        """The counter, or a neighbour that is seldom below zero."""
        distance = self.random.randint(-counter.least if self.chance(.97) else -2, reach) if self.has('shifts', .6) else 0
        return f'{counter.name} {"-+"[distance > 0]} {abs(distance)}' if distance else counter.name

    def subscript(self, scope):
        i, j = self.counter(scope), self.counter(scope)
        indices = [array for array in scope.arrays if array.is_index]
        if self.has('gathers', .3):
            if indices and self.chance(.7):
                return f'{self.pick(*indices).name}[{self.near(i)}]' + self.pick('', '', f' + {j.name}')
            return self.pick(f'{self.integer(scope, 0)} & 15', f'{i.name} / 2', f'{i.name} % 3', f'{i.name} ^ 1')
        if scope.cursors and self.has('inductions', .5):
            return self.near(self.pick(*scope.cursors))
        if self.chance(.65):
            return self.near(i, self.pick(1, 2, 3, 9, 20))
        step = self.pick(2, 2, 3, 4)
        return self.pick(f'{step} * {i.name} + {self.random.randrange(step + 1)}', f'2 * {i.name}', f'2 * {i.name} + 1',
                         f'{i.name} + {j.name}', f'{i.name} + {j.name}', f'{i.name} - {j.name} + m + 3', f'{i.name} + s',
                         f'n + 3 - {i.name}', f'{i.name} * s', f'{i.name} + n', f'{self.random.randrange(4)}', 's',
                         f'{i.name} * (s - 2) + 2 * n + 9', f'2 * {i.name} + {j.name}', f'{i.name} * m + {j.name}')

    def element(self, scope, array):
        if array.size:
            counter = self.counter(scope)
            return f'{array.name}[({self.pick(counter.name, counter.name, self.subscript(scope))}) & {array.size - 1}]'
        if not array.width:
            return self.pick(*['{}[{}]'] * 9, '(*({} + ({})))').format(array.name, self.subscript(scope))
        if len(scope.counters) > 1 and self.chance(.8):
            row, column = self.random.sample(scope.counters, 2) if self.chance(.5) else scope.counters[-2:]
        else:
            row, column = self.random.sample([self.counter(scope), Variable(self.pick('0', '1', 's'), 'int')], 2)
        if array.is_flat:
            return f'{array.name}[({self.near(row, 1)}) * {array.width} + {self.near(column, 1)}]'
        return f'{array.name}[{self.near(row, 1)}][{self.near(column, 1)}]'

    def place(self, scope, array):
        """A number in the array, and its type."""
        element = self.element(scope, array)
        if array.type not in STRUCTS:
            return element, array.type
        field, kind = self.pick(*FIELDS[array.type])
        return f'{element}.{field}', kind

    # Expressions. Each is its text and its type, and has no side effect.

    def leaf(self, scope):
        sources = [array for array in scope.arrays if not array.is_written or array.size or self.has('in_place')]
        if sources and self.chance(.8 if self.is_dense else .6):
            return self.place(scope, self.pick(*sources))
        if self.chance(.75):
            variable = self.pick(*scope.scalars, *scope.scalars[-2:], self.counter(scope))
            return variable.name, variable.type
        kind = self.number_type()
        if kind in FLOATS:
            return self.pick('0.5', '1.25', '0.1', '3.0', '-2.0', '1e-3') + 'f' * (kind == 'float'), kind
        return self.pick('0', '1', '2', '3', '7', '-5', '100', '1u', "'a'", '40000', '3000000000u', '5000000000'), 'long'

    def converted(self, expression, kind):
        """Text that can be assigned to that type."""
        text, given = expression
        if given in FLOATS and kind not in FLOATS and kind != '_Bool':
            return f'(fabs({text}) < 100 ? (int){text} : 1)'
        return text

    def integer(self, scope, depth):
        return self.converted(self.expression(scope, depth), 'int')

    def value(self, scope, kind):
        return self.converted(self.expression(scope, self.pick(0, 1, 1, 2, 3)), kind)

    def condition(self, scope, depth=1):
        if depth and self.chance(.25):
            return f'({self.condition(scope, depth - 1)} {self.pick("&&", "||")} {self.condition(scope, depth - 1)})'
        comparison = self.pick('<', '>', '<', '>', '<=', '>=', '==', '!=')
        counter = self.counter(scope).name
        if self.chance(.3):
            return self.pick(f'{counter} {comparison} {self.pick("m", "2", "n - 2", self.counter(scope).name)}',
                             f'{counter} % 3', f'!({counter} & 1)', f's {comparison} 1')
        other = self.pick('0', '3', '9', self.leaf(scope)[0])
        return self.pick(*['{} {} {}'] * 6, '!({} {} {})', '{}').format(self.expression(scope, depth and self.chance(.3))[0],
                                                                         comparison, other)

    def expression(self, scope, depth):
        if depth <= 0:
            return self.leaf(scope)
        (a, left), (b, right) = self.expression(scope, depth - 1), self.expression(scope, depth - self.pick(1, 2))
        kind = 'double' if 'double' in (left, right) else 'float' if 'float' in (left, right) else 'long'
        if self.has('conditions', .2):
            return self.pick(f'({self.condition(scope, 0)} ? {a} : {b})', f'({a} {self.pick("<", ">", ">=")} {b} ? {a} : {b})'), kind
        if self.helpers and self.chance(.25):
            name, kinds = self.pick(*self.helpers)
            return f'{name}({self.converted((a, left), kinds[1])}, {self.converted((b, right), kinds[2])})', kinds[0]
        if self.chance(.12):
            kind = self.pick(*self.types, *INTEGERS, *FLOATS)
            return f'(({kind}){self.converted((a, left), kind)})', kind
        if self.chance(.55):
            return f'({a} {self.pick("+", "+", "-")} {b})', kind
        if kind in FLOATS:
            suffix = 'f' * (kind == 'float')
            return self.pick(*[f'({a} * {b})'] * 5, f'({a} / {b})', f'(- {a} + {b})', f'sqrt{suffix}(fabs{suffix}({a}))',
                             f'{self.pick("floor", "rint", "round")}{suffix}({a})', f'fmin{suffix}({a}, 2.5)'), kind
        unsigned = self.pick('(unsigned)', '(size_t)')
        return self.pick(f'({a} * 3)', f'({unsigned}{a} * {b})', f'({a} {self.pick("&", "|", "^")} {b})', f'(~{a})',
                         f'({a} {self.pick("/", "%")} {self.pick("3", "8", "-7", f"({b} | 1)")})', f'({a} >> ({b} & 7))',
                         f'({unsigned}{a} << ({b} & 15))', f'({a} < {b})', f'(!{a})', f'abs((short){a})',
                         f'table[{a} & 7]'), kind

    # Statements. Each gives a list.

    def written(self, scope, plain=False):
        arrays = [array for array in scope.arrays if array.is_written]
        if plain:
            arrays = [array for array in arrays if not array.width and not array.size and array.type not in STRUCTS]
        return self.pick(*arrays) if arrays else None

    def update(self, scope, target, kind, plainly=.5):
        if self.chance(plainly):
            return f'{target} = {self.value(scope, kind)};'
        if self.chance(.1):
            return self.pick(f'{target}++;', f'--{target};')
        operator = self.pick('+', '+', '-', '*' if kind in (*FLOATS, 'unsigned', 'size_t') else '+', '+' if kind in (*FLOATS, '_Bool') else '^')
        return f'{target} {operator}= {self.value(scope, kind)};'

    def store(self, scope):
        array = self.written(scope)
        if not array:
            return self.carried(scope)
        if array.type in STRUCTS and self.chance(.6):
            target = self.element(scope, array)
            if self.chance(.3):
                return [self.update(scope, f'{target}.{field}', kind, .8) for field, kind in FIELDS[array.type]]
            parts = ', '.join(self.value(scope, kind) for _, kind in FIELDS[array.type])
            twin = self.pick(*[other for other in scope.arrays if other.type == array.type])
            return [f'{target} = {self.pick(f"({array.type}){{{parts}}}", self.element(scope, twin))};']
        if scope.counters and not (array.width or array.size or array.type in STRUCTS) and self.chance(.12):
            step, counter = self.pick(2, 2, 3), scope.counters[-1].name
            return [self.update(scope, f'{array.name}[{step} * {counter} + {k}]', array.type, .7)
                    for k in self.random.sample(range(step), step)]
        return [self.update(scope, *self.place(scope, array), .65)]

    def conditions(self, scope):
        head = f'if ({self.condition(scope)}) {{'
        if self.chance(.6):
            return [Block(head, self.statements(scope.inner(), self.pick(1, 1, 2)))]
        return [Block(head, self.statements(scope.inner(), 1)), Block('else {', self.statements(scope.inner(), 1))]

    def jumps(self, scope):
        leave = 'return;' if scope.result == 'void' else f'return {self.value(scope, scope.result)};'
        jump = self.pick('break;', 'break;', *['continue;'] * 3 * scope.may_continue, leave) if scope.depth else leave
        before = self.statements(scope.inner(), 1) if self.chance(.3) else []
        return [Block(f'if ({self.condition(scope)}) {{', [*before, jump])]

    def switches(self, scope):
        labels = self.random.sample(['case 0:', 'case 1: case 5:', 'case 2:', 'case 3:', 'default:'], self.pick(2, 3, 4))
        arms = [Block(f'{label} {{', [*self.statements(scope.inner(), 1), *['break;'] * self.chance(.7)]) for label in labels]
        return [Block(f'switch ({self.integer(scope, 0)} & {self.pick(3, 7)}) {{', arms)]

    def appends(self, scope):
        array = self.written(scope, plain=True)
        if not array or not scope.cursors:
            return self.store(scope)
        y, k, test = array.name, self.pick(*scope.cursors).name, self.condition(scope)
        value = self.value(scope.inner(cursors=[]), array.type)
        if self.has('in_place', .6):
            value = f'{y}[{self.near(self.counter(scope))}]'
        other = self.written(scope, plain=True)
        both = f'{y}[{k}] = {value}; {other.name}[{k}] = {self.value(scope.inner(cursors=[]), other.type)}; {k}++;'
        return [self.pick(*[f'if ({test}) {y}[{k}++] = {value};'] * 4, f'if ({test}) {y}[++{k}] = {value};',
                          f'if ({test}) {{ {both} }}', f'{y}[{k}] = {value}; {k} += !!({test});',
                          f'if ({test}) {{ {y}[{k} + 2] = {value}; {k}++; }}', f'if ({test}) {y}[n + 9 - {k}++] = {value};',
                          f'if ({test}) {{ {y}[{k}++] = {value}; {y}[{k}++] = 1; }}')]

    def recurrences(self, scope):
        array, i = self.written(scope, plain=True), self.counter(scope).name
        if not array:
            return self.store(scope)
        step = self.pick('', '', '', '2 * ', 'm * ')
        written, *read = (f'{array.name}[{step}({i} + {self.pick(0, 1, 1, 2, 3, 9)})]' for _ in range(3))
        return [f'{written} = {read[0]} {self.pick("+", "-")} {self.pick(read[1], self.value(scope, array.type))};']

    def histograms(self, scope):
        array = self.written(scope)
        if not array or array.width or array.type in STRUCTS:
            return self.store(scope)
        return [self.update(scope, f'{array.name}[{self.integer(scope, 0)} & 3]', array.type, .1)]

    def reductions(self, scope):
        total = self.pick(*scope.totals)
        t, value = total.name, self.value(scope, total.type)
        typed = f'({total.type}){value}' if self.chance(.7) else value
        comparison = self.pick('<', '>', '<=', '>=')
        forms = [f'{t} += {value};', f'{t} = {value} + {t};', f'{t} -= {value};', f'{t} = {value} - {t};',
                 f'if ({typed} {comparison} {t}) {t} = {typed};', f'{t} = {t} {comparison} {typed} ? {t} : {typed};',
                 f'if ({self.condition(scope)}) {t}++;', f'{t} = {t} + {value} - {self.value(scope, total.type)};']
        if total.type not in FLOATS:
            value = self.integer(scope, 1)
            forms += [f'{t} {self.pick("&", "|", "^")}= {value};', f'{t} *= (size_t){value} | 1;']
        return [self.pick(*forms)]

    def flags(self, scope):
        t, test = self.pick(*scope.totals).name, self.condition(scope)
        return [self.pick(f'if ({test}) {t} = {self.pick(0, 1, 7)};', f'{t} = {t} {self.pick("||", "&&")} {test};',
                          f'if ({test}) {t} = {self.counter(scope).name};', f'{t} = {self.counter(scope).name};')]

    def contests(self, scope):
        """A record, and perhaps where it was set."""
        best, entrant = self.pick(*scope.totals), self.name('u')
        quiet = scope.inner(cursors=[])
        test = self.pick(f'{entrant} OP {best.name}', f'{best.name} OP {entrant}').replace('OP', self.pick('<', '>', '<=', '>='))
        other = self.condition(quiet, 0)
        test = self.pick(test, test, test, f'{test} && {other}', f'{other} && {test}')
        updates = [f'{best.name} = {entrant};', f'{self.pick(*scope.cursors).name} = {self.counter(scope).name};']
        updates += [f'{total.name} = {self.value(quiet, total.type)};' for total in scope.totals if total is not best]
        updates = updates[:self.pick(1, 2, 2, 3)]
        self.random.shuffle(updates)
        return [f'{best.type} {entrant} = {self.value(quiet, best.type)};', Block(f'if ({test}) {{', updates)]

    def delays(self, scope):
        """A store that uses what earlier rounds read."""
        array = self.written(scope, plain=True)
        if not array:
            return self.carried(scope)
        line = [total.name for total in scope.totals]
        store = f'{array.name}[{self.counter(scope).name}] = {" - ".join(line)};'
        shifts = [f'{older} = {newer};' for older, newer in zip(line, line[1:])]
        return [store, *shifts, f'{line[-1]} = {self.value(scope, scope.totals[-1].type)};']

    def edges(self, scope):
        """A filter whose taps are kept inside the array."""
        array = self.written(scope, plain=True)
        sources = [other for other in scope.arrays if not other.width and not other.size and other.type not in STRUCTS]
        if not array or not scope.counters:
            return self.carried(scope)
        i, k, total, x = f'(int){scope.counters[-1].name}', self.name('j'), self.name('u'), self.pick(*sources).name
        at = self.pick(f'{i} - {k}', f'{i} + {k}', f'{i} + {k} - s', f'{i} - {k} + 1')
        test = self.pick(f'{at} >= 0', f'{at} > 0', f'{at} < m', f'{at} >= 0 && {at} <= m + 20', f'{k} <= {i}', f'{at} != s')
        head, add = f'for (int {k} = {self.pick(0, 0, 1, "-s")}; {k} {self.pick("<", "<=")} m', f'{total} += {x}[{at}];'
        loop = self.pick(f'{head}; {k}++) if ({test}) {add}', f'{head} && {test}; {k}++) {add}',
                         f'{head}; {k}++) {{ if (!({test})) break; {add} }}', f'{head}; {k}++) {total} += {x}[{at} < 0 ? 0 : {at}];')
        return [f'{array.type} {total} = 0;', loop, f'{array.name}[{i}] = {total};']

    def carried(self, scope):
        variable = self.pick(*[variable for variable in scope.scalars if variable.name not in ('n', 'm', 's')])
        return [self.update(scope, variable.name, variable.type)]

    def inductions(self, scope):
        k = self.pick(*scope.cursors).name
        array = self.written(scope, plain=True)
        if array and self.chance(.4):
            return [f'{array.name}[{k}++] = {self.value(scope.inner(cursors=[]), array.type)};']
        return [self.pick(f'{k}++;', f'{k} += 2;', f'{k} += s;', f'{k} = {k} + m;', f'{k} = {self.near(self.counter(scope))};',
                          f'{k} = ({k} + 1) % 5;', f'{k} += {self.counter(scope).name} & 3;', f'if (++{k} == 4) {k} = 0;')]

    def temporaries(self, scope):
        if self.chance(.5):
            index = Variable(self.name('at'), self.pick('int', 'int', 'long', 'size_t', 'unsigned', 'short'))
            declaration = f'{index.type} {index.name} = {self.subscript(scope)};'
            scope.counters.insert(0, index)
            return [declaration, *self.store(scope)]
        variable = Variable(self.name('u'), self.number_type())
        declaration = f'{variable.type} {variable.name} = {self.value(scope, variable.type)};'
        scope.scalars.append(variable)
        return [declaration, *self.statements(scope, 1), *self.store(scope)]

    def sums(self, scope):
        """A variable that an inner loop adds to."""
        total = Variable(self.name('u'), self.number_type())
        declaration = f'{total.type} {total.name} = {self.pick("0", self.value(scope, total.type))};'
        scope.scalars += [total] * 3
        if scope.depth >= self.deepest:
            return [declaration]
        return [declaration, *self.loop(scope, total), *self.store(scope)]

    def new_pointer(self, scope):
        arrays = [array for array in scope.arrays if not array.width and not array.size and array.type not in STRUCTS]
        if not arrays:
            return []
        array = self.pick(*arrays)
        pointer = dataclasses.replace(array, name=self.name('p'), is_restrict=False)
        start = self.pick(array.name, array.name, f'{array.name} + s', f'&{self.element(scope, array)}')
        scope.pointers.append(pointer)
        return [f'{pointer.declaration()} = {start};']

    def pointers(self, scope):
        if not scope.pointers or self.chance(.15):
            return self.new_pointer(scope) or self.store(scope)
        p, q = self.pick(*scope.pointers), self.pick(*scope.pointers)
        if not p.is_written:
            total = self.pick(*scope.totals)
            return [f'{total.name} += {self.converted((f"*{p.name}", p.type), total.type)}; {p.name} += {self.pick(1, 1, 2)};']
        value = self.value(scope, p.type)
        if q is not p and (p.type in FLOATS or q.type not in FLOATS):
            value = self.pick(f'*{q.name}++', f'*++{q.name} + {value}', f'{q.name}[1]', value)
        return [self.pick(*[f'*{p.name}++ = {value};'] * 3, f'*{p.name}++ += {value};', f'{p.name}[1] = {value}; {p.name} += 2;',
                          f'if ({self.condition(scope)}) *{p.name}++ = {value};', f'{p.name}[{self.subscript(scope)}] = {value};')]

    def locals(self, scope):
        array = Array(self.name('v'), self.number_type(), is_written=True, size=self.pick(4, 4, 16, 128, 1024))
        start = f'{array.type} {array.name}[{array.size}]'
        fill = f'for (int e = 0; e < {array.size}; e++) {array.name}[e] = e % 5 + ({array.type}){self.value(scope, array.type)};'
        forms = [f'{start} = {{0}};', f'{start}; {fill}']
        if scope.is_in_program:
            forms += [f'{array.type} {array.name}[{array.size} + m]; {fill}']
        if array.size <= 16:
            forms += [f'{start} = {{{self.value(scope, array.type)}, 2, [3] = 1}};'] * 2
        scope.arrays += [array] * 2
        self.may_be_long &= array.size <= 16 or not scope.depth
        return [self.pick(*forms), *self.statements(scope, 2)]

    def memory(self, scope):
        array = self.written(scope, plain=True)
        if not array:
            return self.store(scope)
        twin = self.pick(*[other for other in scope.arrays if other.type == array.type and not other.width and not other.size])
        count = self.pick('3', 'm', 's', 'm' if scope.depth else 'n')
        to, size = f'{array.name} + ({self.subscript(scope)})', f'{count} * sizeof({array.type})'
        copy = 'memmove' if twin is array else self.pick('memcpy', 'memmove')
        return [self.pick(f'memset({to}, 0, {size});', f'{copy}({to}, &{self.element(scope, twin)}, {size});')]

    def effects(self, scope):
        """Side effects inside an expression, on a variable that the rest of the statement does not mention."""
        array = self.written(scope)
        if not array:
            return self.carried(scope)
        t = self.pick(*scope.totals)
        target, kind = self.place(scope, array)
        value, test = self.value(scope, t.type), self.condition(scope)
        effect = self.pick(f'{t.name}++', f'--{t.name}', f'({t.name} = {value})', f'({t.name} += {value})', f'({t.name}++, {t.name})')
        if t.type in FLOATS and kind not in FLOATS:
            effect = f'({effect} > 2)'
        return [self.pick(f'{target} = {effect};', f'{target} = {test} && {effect};', f'{target} = ({test}) ? {effect} : 2;',
                          f'if ({effect} > 3 || {test}) {target} = 1;', f'{t.name} = ({target}++ > 1);',
                          f'({test}) ? (void){effect} : (void)({target} = 3);', f'{t.name} = 2 < ({target} = 5);')]

    def calls(self, scope):
        arrays = [array for array in scope.arrays if not array.width and not array.size]
        if scope.is_callee or not arrays or len(self.callees) > 3:
            return self.store(scope)
        total, name = self.pick(*scope.totals), self.name(f'f{self.seed}_part')
        given = [self.pick(*arrays) for _ in range(2)]
        own = [dataclasses.replace(array, name=self.name('q'), is_restrict=False) for array in given]
        inner = Scope(list(own), self.pick('void', total.type), is_callee=True, long_loops=scope.long_loops,
                      scalars=[Variable('n', 'int'), Variable('a', self.number_type())])
        deepest, self.deepest = self.deepest, int(scope.depth < 3)
        body = self.body(inner, '*out += {};', total.type)
        self.deepest = deepest
        parameters = f'int n, int m, int s, {inner.scalars[1].type} a, {total.type} *out, ' + ', '.join(map(Array.declaration, own))
        self.callees.append(Block(f'static {inner.result} {name}({parameters}) {{', body))

        arguments = ['n', 'm', 's', self.value(scope, inner.scalars[1].type), f'&{total.name}']
        arguments += [self.pick(array.name, f'{array.name} + ({self.subscript(scope)})') for array in given]
        return [f'{total.name} = ' * (inner.result != 'void') + f'{name}({", ".join(arguments)});']

    def add_helper(self):
        kinds, name = [self.number_type() for _ in range(3)], self.name(f'f{self.seed}_helper')
        scope = Scope([], kinds[0], is_callee=True, is_in_program=False,
                      scalars=[Variable('a', kinds[1]), Variable('b', kinds[2])])
        deepest, self.deepest = self.deepest, self.pick(0, 0, 1)
        body = ['int n = 4, m = 3, s = 1;', *self.body(scope, 'a += {};', kinds[1])]
        self.deepest = deepest
        if self.chance(.3) and not FLOATS.keys() & kinds:
            body = [self.pick('return a > b ? a : b;', 'if (a <= b) return a; else return b;', 'return a * 2 + b - 1;')]
        self.callees.append(Block(f'static {kinds[0]} {name}({kinds[1]} a, {kinds[2]} b) {{', body))
        self.helpers.append((name, kinds))

    # Loops

    def loop_bounds(self, scope):
        least = self.pick(0, 0, 1, 2) if self.has('shifts') else self.pick(0, 0, 0, 0, 1)
        start, end = str(least), self.pick('n', 'n', 'n', 'm', '5') if not scope.depth else self.pick('n', 'm', 'm', '3', '4')
        if scope.depth and scope.counters and self.chance(.3):
            outer = scope.counters[-1]
            start, end, least = self.pick((start, outer.name, least), (f'{outer.name} + 1', 'n', outer.least + 1),
                                          (outer.name, f'{outer.name} + 3', outer.least), (outer.name, 'm', outer.least))
        elif self.has('odd_loops', .3):
            indices = [f'{array.name}[{self.counter(scope).name}]' for array in scope.arrays if array.is_index]
            start, end, least = self.pick(('s', end, 0), (start, f'(int){end} - s', least), (start, f'{end} / 2', least),
                                          (start, '(n < m ? n : m)', least), (start, self.pick(*indices, 's'), least))
        return start, end, least

    def loop(self, scope, total=None):
        start, end, least = self.loop_bounds(scope)
        kind = self.pick(*list(INTEGERS)[:-1]) if self.has('odd_counters') else self.pick('int', 'int', 'int', self.count_type)
        i = self.name('i')
        self.loops += not scope.is_callee
        inner = scope.inner(depth=scope.depth + 1, may_continue=True, long_loops=scope.long_loops + (end[0] not in 'ms345'))
        inner.counters.append(Variable(i, kind, least))
        self.may_be_long &= inner.long_loops < 2 and 'char' not in kind

        own, step = f'{kind} {i}', self.pick(2, 3, 's + 1', 5)
        loop = Block(f'for ({own} = {start}; {i} < {end}; {i}++) {{', [])
        if self.has('odd_loops', .8) or self.chance(.1):
            loop = self.pick(
                Block(f'for ({own} = {start}; {i} <= {end}; ++{i}) {{', []),
                Block(f'for ({own} = {start}; {end} > {i}; {i} += {step}) {{', []),
                Block(f'for ({own} = {start}; {i} + 1 < {end}; {i} += 2) {{', []),
                Block(f'for ({own} = {end}; {i} > {start}; {i}--) {{', []),
                Block(f'for ({own} = {end}; {i}-- > {start};) {{', []),
                Block(f'for (long {i} = (long){end} - 1; {i} >= (long){start}; {i} -= {self.pick(1, 1, step)}) {{', []),
                Block(f'for (int {i} = (int){end} - 1; {i} >= (int){start}; {i}--) {{', []),
                Block(f'if ({start} <= {end}) for ({own} = {start}; {i} != {end}; {i}++) {{', []),
                Block(f'for ({own} = {start} + 1; {i} < {end}; {i} *= 2) {{', []),
                Block(f'for ({own} = {start}; {i} < {end} && {self.condition(inner, 0)}; {i}++) {{', []),
                Block(f'{{ {own} = {start}; while ({i} < {end}) {{', [], f'{i}++; }} }}'),
                Block(f'{{ {own} = {start}; while ({i}++ < {end}) {{', [], '} }'),
                Block(f'{{ {own} = {start}; do {{', [], f'}} while (++{i} < {end}); }}'),
                Block(f'{{ {own} = {start}; for (int left = {end}; left-- > 0; {i}++) {{', [], '} }'),
                Block(f'{{ {own} = {start}; for (;;) {{ if ({i} >= {end}) break;', [], f'{i}++; }} }}'),
                Block(f'{{ {own}; for ({i} = {start}; {i} < {end}; {i} += {self.pick(1, 1, step)}) {{', [],
                      f'}} {self.pick(*scope.totals).name} += {i}; }}'))
            inner.may_continue = not loop.tail.startswith(i)
        elif self.has('pointers', .5) and (declared := self.new_pointer(scope)):
            p = scope.pointers.pop()
            inner.counters.pop()
            inner.scalars += [Variable(f'(*{p.name})', p.type)] * p.is_written
            seen = self.pick(*scope.totals)
            loop = Block(f'for ({declared[0][:-1]}, *{i} = {p.name} + {end}; {p.name} < {i}; {p.name} += {self.pick(1, 1, 2)}) {{',
                         [f'{seen.name} += {self.converted((f"*{p.name}", p.type), seen.type)};'])

        if total:
            others = inner.inner(scalars=[variable for variable in inner.scalars if variable is not total])
            loop.body += [f'{total.name} += {self.value(others, total.type)};', *self.statements(inner, self.pick(0, 0, 1))]
        elif inner.depth < self.deepest and self.chance(.45):
            loop.body += self.loop(inner)
        else:
            loop.body += self.statements(inner, self.pick(*self.lengths))
        return [loop]

    def statements(self, scope, count):
        statements = []
        for _ in range(count):
            self.budget -= 1
            makers = [getattr(self, feature) for feature in FEATURES if feature in self.features and
                      feature != 'helpers' and hasattr(self, feature)]
            if self.budget < 0:
                maker = self.store
            elif scope.depth < self.deepest and self.chance(.35 if scope.depth else .7 if self.loops else .95):
                maker = self.loop
            else:
                maker = self.pick(*makers) if makers and self.chance(.7) else self.store
            statements += maker(scope)
        return statements

    def body(self, scope, keep, kept_type):
        """Declarations, statements, and then a use of each variable, through the statement `keep`."""
        declarations = []
        for stem, variables, kinds in ('c', scope.scalars, self.types), ('t', scope.totals, self.types), (
                'k', scope.cursors, ['int', 'int', 'size_t', 'unsigned', 'long', 'short']):
            for _ in range(self.pick(1, 2)):
                variables.append(Variable(self.name(stem), self.pick(*kinds)))
                declarations.append(f'{variables[-1].type} {variables[-1].name} = {self.pick(0, 0, 0, 1, "s")};')
        variables = [*scope.scalars[-2:], *scope.totals, *scope.cursors]
        for _ in range(2 * self.has('pointers')):
            declarations += self.new_pointer(scope)

        statements = self.statements(scope, self.pick(1, 1, 2) if scope.is_callee else self.pick(1, 1, 1, 2, 3))
        text = text_of(statements)
        uses = [keep.format(self.converted((variable.name, variable.type), kept_type), k)
                for k, variable in enumerate(variables) if variable.name in text and self.chance(.8)]
        leave = [f'return {self.value(scope.inner(scalars=scope.scalars + scope.totals), scope.result)};'] * (scope.result != 'void')
        return [*declarations, *statements, *uses, *leave]

    def function(self):
        self.count_type = self.pick('int', 'int', 'int', 'size_t', 'size_t', 'long', 'unsigned')
        self.budget = 4
        for _ in range(self.has('helpers') * self.pick(1, 2)):
            self.add_helper()

        arrays = []
        records = [self.pick(*STRUCTS)] * 3 * self.chance(.2)
        for k in range(self.pick(2, 2, 3, 4)):
            array = Array('yxzw'[k], self.pick(*self.types, *records), is_written=k == 0 or (k > 1 and self.chance(.5)),
                          is_restrict=self.chance(.15))
            if self.has('rows', .85):
                array.width = self.pick(str(ROW), 'width')
                self.may_be_long = False
            elif self.has('flat', .85):
                array.width, array.is_flat = self.pick('m', 'm', 'n', 'width'), True
            arrays.append(array)
        if self.has('gathers'):
            arrays.append(Array('index', self.pick('int', 'unsigned char', 'size_t'), is_index=True))

        values = [Variable('n', self.count_type), Variable('m', 'int'), Variable('s', 'int'), Variable('width', 'int'),
                  Variable('a', self.number_type())]
        scope = Scope(list(arrays), self.pick('void', 'void', self.number_type()), scalars=[values[0], values[4]])
        self.budget = self.pick(6, 10, 16)
        body = self.body(scope, 'last[{1}] = {0};', 'double')
        arrays.append(Array('last', 'double', is_written=True, is_restrict=True))

        name = f'f{self.seed}'
        parameters = [f'{value.type} {value.name}' for value in values] + [array.declaration() for array in arrays]
        items = [*self.callees, Block(f'{scope.result} {name}({", ".join(parameters)}) {{', body)]
        return Function(self.seed, name, values, arrays, scope.result, items, self.may_be_long)


def generate(seed):
    return Generator(seed).function()


def functions_in(text):
    """The functions of a file that is written by hand in the generator's manner. Each has all that stands above it since the
    one before. Its values, which come first, are among `n`, `m`, `s`, `width` and `a`."""
    kind = '|'.join(sorted(CODES, key=len, reverse=True))
    functions = []
    for whole, result, name, listed in re.findall(rf'(.*?^(void|{kind}) (\w+)\((.*?)\) {{.*?^}})', text, re.M | re.S):
        parameters = re.findall(rf'(const )?({kind}) \(?(\*)?(restrict )?(\w+)', listed)
        values = [Variable(name, kind) for _, kind, star, _, name in parameters if not star]
        arrays = [Array(name, kind, not const, is_index=name == 'index', is_restrict=bool(restrict))
                  for const, kind, star, restrict, name in parameters if star]
        functions.append(Function(zlib.crc32(name.encode()), name, values, arrays, result, [whole], True))
    return functions
