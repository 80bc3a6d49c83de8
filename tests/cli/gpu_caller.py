"""Calls the entries of a library through ctypes, as its header declares them, on the CPU or through a CUDA driver."""
import ctypes
import dataclasses
import re

OK, FULL, RANGE, ASSERT, MEMORY, _, OVERLAP, NO_GPU, CUDA = range(9)
SCALARS = {f'{u}int{bits}_t': getattr(ctypes, f'c_{u}int{bits}') for u in ('', 'u') for bits in (8, 16, 32, 64)}
SCALARS |= {'float': ctypes.c_float, 'double': ctypes.c_double, 'bool': ctypes.c_bool}
GAP, NON_BLOCKING = 64, 1


class Driver:
    """Its methods are the driver's, and must succeed. Integers are passed with 64 bits."""

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.cuInit(0)

    def __getattr__(self, name):
        def call(*arguments):
            status = getattr(self.library, name)(*(ctypes.c_int64(a) if isinstance(a, int) else a for a in arguments))
            assert status == 0, f'{name} gave {status}'
        return call

    def get(self, name, *arguments):
        """For a function whose first parameter gets its result."""
        result = ctypes.c_uint64()
        getattr(self, name)(ctypes.byref(result), *arguments)
        return result.value

    def new_context(self, ordinal=0):
        """Makes it current, and gives it with a stream that is in order with no other."""
        context = self.get('cuCtxCreate_v2', 0, self.get('cuDeviceGet', ordinal))
        return context, self.get('cuStreamCreate', NON_BLOCKING)


@dataclasses.dataclass
class Place:
    """A stream in the one block of memory that a call has. With no offset its pointer is null."""
    offset: int | None
    records: int


@dataclasses.dataclass
class Outcome:
    status: int
    numbers: dict  # lengths and results
    memory: bytes


class Library:
    def __init__(self, path, header):
        self.code = ctypes.CDLL(str(path))
        self.types = dict(SCALARS)
        for name, body in re.findall(r'typedef struct (\w+) \{(.*?)\}', header, re.DOTALL):
            fields = [(field, self.sized(kind, sizes)) for kind, field, sizes in re.findall(r'(\w+) (\w+)(\S*);', body)]
            self.types[name] = type(name, (ctypes.Structure,), {'_fields_': fields})
        self.entries = {name: self.parameters(text) for name, text in re.findall(r'^int (\w+)\((.*?)\);', header, re.M | re.S)}

    def sized(self, name, sizes):
        kind = self.types[name]
        for size in reversed(re.findall(r'\d+', sizes)):
            kind *= int(size)
        return kind

    def parameters(self, text):
        """By name, the role and the type."""
        found = {}
        pattern = r'(const )?(\w+) \(?(\*?)(\w+)\)?([\d\[\]]*)(, size_t \w+)?(, size_t \*\w+)?'
        for const, kind, pointer, name, sizes, count, length in re.findall(pattern, re.sub(r'struct CUstream_st.*', '', text)):
            role = 'output' if length else 'input' if count else 'result' if pointer and not const else 'value'
            found[name] = role, self.sized(kind, sizes)
        return found

    def lay_out(self, entry, shift=0, **given):
        """Takes the bytes of each input and the capacity of each output. Gives the memory and the arguments."""
        memory, arguments = b'', dict(given)
        for name, (role, kind) in self.entries[entry].items():
            if role in ('input', 'output'):
                data = given[name] if role == 'input' else b'\xee' * (given[name] * ctypes.sizeof(kind))
                memory += b'\xee' * (GAP + -len(memory) % GAP + shift)
                arguments[name] = Place(len(memory) if data else None, len(data) // ctypes.sizeof(kind))
                memory += data
        return memory + b'\xee' * GAP, arguments

    def invoke(self, entry, base, arguments, *stream):
        """Gives the status, and the lengths and results."""
        passed, numbers = [], {}
        for name, (role, kind) in self.entries[entry].items():
            given = arguments.get(name)
            if role == 'value':
                passed.append(ctypes.byref(kind.from_buffer_copy(given)) if isinstance(given, bytes) else kind(given))
            if role in ('input', 'output'):
                passed += [ctypes.c_void_p(None if given.offset is None else base + given.offset), ctypes.c_size_t(given.records)]
            if role in ('output', 'result'):
                numbers[name] = ctypes.c_size_t() if role == 'output' else kind()
                passed.append(ctypes.byref(numbers[name]))
        status = getattr(self.code, entry)(*passed, *map(ctypes.c_void_p, stream))
        return status, {name: number.value for name, number in numbers.items()}

    def outcome(self, entry, arguments, status, numbers, memory):
        """Leaves out what the manual leaves open: all after a failure, and what follows the records of an output."""
        if status not in (OK, FULL, OVERLAP):
            return Outcome(status, {}, b'')
        memory, kept = bytearray(memory), []
        for name, (role, kind) in self.entries[entry].items():
            place = arguments.get(name)
            if role == 'output' and place.offset is not None and status != OVERLAP:
                size = ctypes.sizeof(kind)
                kept.append((place.offset, place.records * size, memory[place.offset:][:min(numbers[name], place.records) * size]))
        for offset, size, _ in kept:
            memory[offset:offset + size] = bytes(size)
        for offset, _, records in kept:
            memory[offset:offset + len(records)] = records
        return Outcome(status, numbers, bytes(memory))

    def on_cpu(self, entry, memory, arguments):
        buffer = ctypes.create_string_buffer(memory, len(memory))
        return self.outcome(entry, arguments, *self.invoke(entry, ctypes.addressof(buffer), arguments), buffer.raw)

    def on_gpu(self, entry, memory, arguments, driver, stream, around=lambda call: call()):
        """Nothing but the stream's order puts the call after the upload, and before the download."""
        address = driver.get('cuMemAlloc_v2', len(memory))
        driver.cuMemcpyHtoDAsync_v2(address, memory, len(memory), stream)
        status, numbers = around(lambda: self.invoke(entry, address, arguments, stream))

        after = ctypes.create_string_buffer(len(memory))
        driver.cuMemcpyDtoHAsync_v2(after, address, len(memory), stream)
        driver.cuStreamSynchronize(stream)
        driver.cuMemFree_v2(address)
        return self.outcome(entry, arguments, status, numbers, after.raw)
