"""Data for a generated function, and calls of it in shared libraries.

A first call, under UBSan and trace.c, shows whether the C is defined on the data, and which elements it touches. A second
gives the C compiler's results. streamc's object then gets only those elements, next to a page that may not be touched,
and may not write at all to an array that the C only reads in that call.
"""
import ctypes
import dataclasses
import functools
import math
import mmap
import os
import pickle
import random
import signal
import struct

from generate import CODES, ROW

SLOTS, SLOT_BYTES = 8, 1 << 26
PERIOD = 1021
SECONDS = 20
CTYPES = {'i': ctypes.c_int, 'I': ctypes.c_uint, 'q': ctypes.c_int64, 'Q': ctypes.c_uint64, 'h': ctypes.c_short,
          'H': ctypes.c_ushort, 'b': ctypes.c_byte, 'B': ctypes.c_ubyte, '?': ctypes.c_bool, 'f': ctypes.c_float,
          'd': ctypes.c_double}


class Failure(Exception):
    """`symptom` stays the same while a case is shrunk."""

    def __init__(self, symptom, details):
        super().__init__(f'{symptom}: {details}')
        self.symptom = symptom


class Trace(ctypes.Structure):
    _fields_ = [('base', ctypes.c_size_t), ('accesses', ctypes.c_size_t), ('low', ctypes.c_size_t * SLOTS),
                ('high', ctypes.c_size_t * SLOTS), ('is_written', ctypes.c_bool * SLOTS)]


@dataclasses.dataclass
class Buffer:
    """The elements from `first` on. Once the call is traced, they are just those that it touches."""
    code: str
    first: int
    before: bytes
    is_written: bool
    after: bytes = b''

    @property
    def size(self):
        return struct.calcsize(self.code)


@dataclasses.dataclass
class Call:
    values: dict
    buffers: list
    pointers: list  # for each array, the number of its buffer and the element that it points to
    result: object = None

    def __str__(self):
        return f'{self.values}, pointers at {self.pointers}'


def random_number(chooser, code, has_edges):
    if code in 'fd':
        if has_edges and chooser.random() < .1:
            return chooser.choice([0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, 1e30])
        return chooser.choice([chooser.randint(-8, 8) / 2, chooser.uniform(-20, 20)])
    if code == '?':
        return chooser.random() < .5
    bits = 8 * struct.calcsize(code)
    if has_edges and code not in 'iq' and chooser.random() < .5:
        return chooser.getrandbits(bits) - (code.islower() << bits - 1)
    return chooser.randint(-12 * code.islower(), 15)


@functools.cache
def pool(code, flavour):
    chooser = random.Random(code + flavour)
    return b''.join(struct.pack(code, *(chooser.randrange(16) if flavour == 'index' else
                                        random_number(chooser, letter, flavour == 'edges') for letter in code))
                    for _ in range(PERIOD))


def random_call(chooser, function, n, overlaps):
    m = chooser.choice([0, 1, 2, 3, 4, 5, 7, 9] if n < 3 else [3, 4, 5, 7, 9, min(n, 12)])
    flavour = chooser.choice(['plain', 'edges'])
    usual = {'n': n, 'm': m, 's': chooser.choice([0, 1, 1, 2, 3]), 'width': ROW + chooser.randrange(3)}
    call = Call({value.name: usual.get(value.name, random_number(chooser, CODES[value.type], False))
                 for value in function.values}, [], [])
    for array in function.arrays:
        code = CODES[array.type]
        data, size = pool(code, 'index' if array.is_index else flavour), struct.calcsize(code)
        start, count = chooser.randrange(PERIOD), 2000 + min(200 * n, 20 * n + 8000)
        data = (data * (count // PERIOD + 2))[start * size:(start + count) * size]
        call.pointers.append((len(call.buffers), 0))
        call.buffers.append(Buffer(code, -200, data, array.is_written))

    free = [(k, array) for k, array in enumerate(function.arrays) if not array.is_restrict and not array.is_index]
    pairs = [(k, j) for k, a in free for j, b in free if k != j and a.is_written and a.type == b.type]
    if overlaps and pairs:
        written, other = chooser.choice(pairs)
        call.pointers[other] = (written, chooser.choice([0, 0, 0, 0, 1, -1, 3, n, -n, n - 1, n + 1, 1 - n, chooser.randint(-60, 60)]))
    return call if pairs or not overlaps else None


def isolated(action, seconds):
    """What `action` gives in a process of its own, or else the name of the signal that ends that."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            signal.alarm(seconds)
            with open(writing, 'wb') as pipe:
                pickle.dump(action(), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, 'rb') as pipe:
        data = pipe.read()
    status = os.waitpid(child, 0)[1]
    return signal.Signals(os.WTERMSIG(status)).name if status else pickle.loads(data)


def address_of(memory):
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def call_at(library, function, call, origins):
    """Calls with each buffer's element 0 at its origin, and gives the result and the buffers."""
    for buffer, origin in zip(call.buffers, origins):
        if buffer.is_written:
            ctypes.memmove(origin + buffer.first * buffer.size, buffer.before, len(buffer.before))
    entry = library[function.name]
    entry.argtypes = [CTYPES[CODES[value.type]] for value in function.values] + [ctypes.c_void_p] * len(call.pointers)
    entry.restype = CTYPES.get(CODES.get(function.result))
    result = entry(*call.values.values(), *(origins[k] + at * call.buffers[k].size for k, at in call.pointers))
    return result, [ctypes.string_at(origin + buffer.first * buffer.size, len(buffer.before))
                    for buffer, origin in zip(call.buffers, origins)]


def difference(code, expected, actual):
    """The first element that differs, in words; or None. Any NaN is as good as another."""
    if expected == actual:
        return None
    if len(expected) != len(actual):
        return f'{len(actual)} bytes, and not {len(expected)}'
    for k, (a, b) in enumerate(zip(struct.iter_unpack(code, expected), struct.iter_unpack(code, actual))):
        if repr(a) != repr(b):
            return f'element {k} is {b}, and not {a}'
    return None


def traced(traced_library, plain_library, function, call):
    """The call cut down to what it touches, with its results. None if C does not define them."""
    def action():
        memory = mmap.mmap(-1, SLOTS * SLOT_BYTES, mmap.MAP_PRIVATE)
        trace = Trace.in_dll(traced_library, 'trace')
        trace.base = address_of(memory)
        origins = [trace.base + k * SLOT_BYTES + SLOT_BYTES // 2 for k in range(len(call.buffers))]
        for buffer, origin in zip(call.buffers, origins):
            ctypes.memmove(origin + buffer.first * buffer.size, buffer.before, len(buffer.before))
        result, afters = call_at(traced_library, function, call, origins)
        call.result, plain_afters = call_at(plain_library, function, call, origins)

        for k, (buffer, origin) in enumerate(zip(call.buffers, origins)):
            size = buffer.size
            low = (trace.low[k] - origin) // size - buffer.first if trace.high[k] else -buffer.first
            high = -((origin - trace.high[k]) // size) - buffer.first if trace.high[k] else -buffer.first
            if low < 0 or high * size > len(buffer.before) or difference(buffer.code, afters[k], plain_afters[k]):
                return None
            buffer.first += low
            buffer.is_written = trace.is_written[k]
            buffer.before, buffer.after = buffer.before[low * size:high * size], plain_afters[k][low * size:high * size]
        return call if repr(result) == repr(call.result) else None

    outcome = isolated(action, 2)
    return outcome if isinstance(outcome, Call) else None


def compare(symptom, function, call, result, afters):
    if repr(result) != repr(call.result):
        raise Failure(symptom, f'the result is {result}, and not {call.result}, with {call}')
    for array, buffer, after in zip(function.arrays, call.buffers, afters):
        if found := difference(buffer.code, buffer.after, after):
            raise Failure(symptom, f'in {array.name}[{buffer.first}:], {found}, with {call}')


def fenced(buffer, at_end, held):
    """An origin that puts the buffer just after a forbidden page, or just before one."""
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    fence, room = 1 << 20, -(-len(buffer.before) // mmap.PAGESIZE) * mmap.PAGESIZE
    held.append(mmap.mmap(-1, room + 2 * fence, mmap.MAP_PRIVATE))

    inside = address_of(held[-1]) + fence
    start = inside + (room - len(buffer.before)) * at_end
    ctypes.memmove(start, buffer.before, len(buffer.before))
    protect(inside - fence, room + 2 * fence, 0)
    protect(inside, room, mmap.PROT_READ | mmap.PROT_WRITE * buffer.is_written)
    return start - buffer.first * buffer.size


def check_object(library, function, call):
    def action():
        held = []
        return [call_at(library, function, call, [fenced(buffer, at_end, held) for buffer in call.buffers])
                for at_end in (False, True)]

    outcomes = isolated(action, SECONDS)
    if isinstance(outcomes, str):
        ranges = [(buffer.first, buffer.first + len(buffer.before) // buffer.size) for buffer in call.buffers]
        raise Failure(f'object gets {outcomes}', f'with {call}, where the C touches {ranges}')
    for outcome in outcomes:
        compare('object differs', function, call, *outcome)
