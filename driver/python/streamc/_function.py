"""A kernel or program as Python calls it. The call itself is in the extension."""
from __future__ import annotations

import collections
import dataclasses
import functools
import inspect
import json
import sys
import types
from collections.abc import Mapping
from typing import Any, Literal, NoReturn

import numpy as np

from . import _native
from ._bindings import bindings_of, data_of, without_files
from ._compiler import Compiler, Source, decoded, load_source
from ._convert import Array, convert
from ._errors import Error, SpaceError, warn
from ._options import Options, Path, Scheduler, chosen, count_of
from ._report import Report
from ._sweep import Axes, Sweep, run_sweep
from ._types import Parameter, parameters_of

ENGINES = {'sim': _native.ON_SIM, 'native': _native.ON_NATIVE, 'gpu': _native.ON_GPU}

# A function keeps its schedules for so many other machines.
KEPT_MODELS = 8


@dataclasses.dataclass(frozen=True)
class Simulation:
    """A run on a modelled machine."""

    outputs: Any = dataclasses.field(repr=False)  # what a call would return
    cycles: int
    seconds: float  # at the machine's clock
    energy: float  # in joules
    stats: dict[str, Any] = dataclasses.field(repr=False)  # all that `streamc run --stats` gives


class Function(_native.Entry):
    """A kernel or program. Call it with its values and inputs, and it returns its outputs and results.

    An array for an output goes in `out=`, or by that output's name. Any threads may call it at once.
    """

    __name__: str
    parameters: Mapping[str, Parameter]

    _kind: str
    _compiler: Compiler
    _index: int
    _in_order: list[Parameter]
    _inputs_in_step: list[tuple[int, int, str]] | None
    _models: dict[Options, Function]

    def blocks(self, /, *first: object, **values: object) -> _native.Blocks:
        """Starts giving it its inputs a block at a time. A push needs none of the values and tables that are given here."""
        names = [each.name for each in self._in_order if each.kind in ('value', 'table')]
        if len(first) > len(names):
            raise TypeError(f'{self.__name__}.blocks() takes values and tables, and the inputs go to push(); it is {self}')
        for name, value in zip(names, first):
            if name in values:
                raise TypeError(f"{self.__name__}() got '{name}' twice")
            values[name] = value

        presets: list[Array | None] = [None] * len(self._in_order)
        for name, value in values.items():
            parameter = self.parameters.get(name)
            if not parameter or parameter.kind not in ('value', 'table'):
                raise TypeError(f"{self.__name__}() has no value or table '{name}'; it is {self}")
            presets[self._in_order.index(parameter)] = convert(self.__name__, parameter, value)
        return _native.Blocks(self, presets)

    def simulate(self, /, *arguments: object, machine: Path | None = None, settings: Mapping[str, object] | None = None,
                 technology: Path | None = None, scheduler: Scheduler | None = None, max_cycles: int | None = None,
                 **named: object) -> Simulation:
        """Schedules it for a machine, and runs the microcode cycle by cycle. The other arguments are those of a call."""
        model = self._on_model(machine, settings, technology, scheduler)
        with model._compiler.lock:
            model._compiler.schedule(self._index)
            outputs, written = model._simulate(count_of('max_cycles', max_cycles, 64), *arguments, **named)

        stats = json.loads(written)
        return Simulation(outputs, stats['cycles'], stats['simulated_seconds'], stats['energy'], stats)

    def report(self, /, *arguments: object, on: Literal['sim', 'native', 'gpu'] = 'sim', machine: Path | None = None,
               settings: Mapping[str, object] | None = None, technology: Path | None = None,
               scheduler: Scheduler | None = None, max_cycles: int | None = None, **named: object) -> Report:
        """Explains what was made of it. Given the arguments of a call, a report on the simulator covers that run."""
        engine = chosen('on', on, ENGINES)
        limit = count_of('max_cycles', max_cycles, 64)
        data = data_of(self.__name__, self._in_order, arguments, named)
        compiler = self._on_model(machine, settings, technology, scheduler)._compiler

        def write(format: int) -> str:
            with bindings_of(data) as bindings, compiler.lock:
                return without_files(decoded(compiler.report(self._index, engine, format, bindings, limit)), data, bindings)

        return Report(self.__name__, write)

    def sweep(self, vary: Axes, /, *arguments: object, machine: Path | None = None,
              settings: Mapping[str, object] | None = None, technology: Path | None = None,
              scheduler: Scheduler | None = None, max_cycles: int | None = None, front: tuple[str, str] | None = None,
              **named: object) -> Sweep:
        """Schedules it on every combination of the axes' values. Given the arguments of a call, it simulates each."""
        data = data_of(self.__name__, self._in_order, arguments, named)
        compiler = self._on_model(machine, settings, technology, scheduler)._compiler
        return run_sweep(compiler, self._index, vary, data, max_cycles, front)

    def __str__(self) -> str:
        return f'{self._kind} {self.__name__}({", ".join(map(str, self._in_order))})'

    def __repr__(self) -> str:
        return f'<{self}>'

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle_function, (self._compiler.source, self._compiler.options, self._index)

    def _on_model(self, machine: Path | None, settings: Mapping[str, object] | None, technology: Path | None,
                  scheduler: Scheduler | None) -> Function:
        """The same entry, in a compiler that has these options. A machine's file may be edited, so it is read each time."""
        compiler = self._compiler
        options = compiler.options.on_model(machine, settings, technology, scheduler)
        if options == compiler.options and not options.names_files:
            return self

        model = self._models.get(options)
        if not model:
            other = load_source(compiler.source, options, compiler.warned)
            model = function_of(other, self._index, other.entries()[self._index])
        if not options.names_files:
            self._models = dict([*self._models.items(), (options, model)][-KEPT_MODELS:])
        return model

    # ---- What the extension calls ----

    def _compile(self, in_blocks: bool) -> object:
        with self._compiler.lock:
            return self._compiler.cached_code(self._index, in_blocks)

    def _convert(self, index: int, given: object) -> Array:
        return convert(self.__name__, self._in_order[index], given)

    def _check_lengths(self, lengths: list[int]) -> bool:
        """Some inputs differ in length. Gives whether that can ever matter."""
        if self._inputs_in_step is None:
            with self._compiler.lock:
                self._inputs_in_step = self._compiler.inputs_in_step(self._index)

        for first, second, kernel in self._inputs_in_step:
            if lengths[first] != lengths[second]:
                warn(f"{self.__name__}(): '{self._in_order[first].name}' has the length {lengths[first]} and "
                     f"'{self._in_order[second].name}' {lengths[second]}, but {kernel} reads them in step")
                break
        return bool(self._inputs_in_step)

    def _fail(self, status: int, code: object, failure: _native._Failure, lengths: list[int], outputs: Any) -> NoReturn:
        text = f'{self.__name__}(): {failure[0]}'
        if status == _native.ERROR_SPACE:
            needed = {each.name: length for each, length in zip(self._in_order, lengths) if each.kind == 'output'}
            raise SpaceError(text, needed, outputs)
        if status == _native.ERROR_USAGE:
            raise ValueError(text)
        if status == _native.ERROR_MEMORY:
            raise MemoryError(text)

        with self._compiler.lock:
            self._compiler.explain(code, failure)
        raise Error(text)


QuickFunction = _native.with_vectorcall(Function)


@functools.cache
def outputs_type(names: tuple[str, ...]) -> type:
    """A named tuple that can be pickled, although no module has its class."""
    def reduce(outputs: tuple[object, ...]) -> tuple[Any, ...]:
        return unpickle_outputs, (names, tuple(outputs))

    base = collections.namedtuple('Outputs', names, rename=True)  # type: ignore[misc]
    return type('Outputs', (base,), {'__slots__': (), '__reduce__': reduce})


def signature_of(parameters: list[Parameter]) -> inspect.Signature:
    listed = [inspect.Parameter(each.name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in parameters if each._is_read]
    if any(each.kind == 'output' for each in parameters) and all(each.name != 'out' for each in listed):
        listed.append(inspect.Parameter('out', inspect.Parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature(listed)


def function_of(compiler: Compiler, index: int, described: _native._Entry) -> Function:
    name, kind, described_parameters = described
    parameters = parameters_of(described_parameters)
    forms = [(sys.intern(each.name), np.empty((0, *each.shape), each.dtype), each.dtype.type, each._type.has_bool)
             for each in parameters]
    written = tuple(each.name for each in parameters if not each._is_read)
    streams = tuple(each.name for each in parameters if each.kind == 'output')

    function = QuickFunction(compiler, index, forms, outputs_type(written), outputs_type(streams))
    function.__name__ = name
    function.parameters = types.MappingProxyType({each.name: each for each in parameters})
    function._kind = kind
    function._compiler = compiler
    function._index = index
    function._in_order = parameters
    function._inputs_in_step = None
    function._models = {}

    # For `help`, and a notebook's `?`.
    vars(function).update(__doc__=str(function), __signature__=signature_of(parameters))
    return function


def unpickle_outputs(names: tuple[str, ...], values: tuple[object, ...]) -> object:
    return outputs_type(names)(*values)


@functools.lru_cache(maxsize=32)
def unpickle_function(source: Source, options: Options, index: int) -> Function:
    """A pool of processes sends the function again with each task, so the last few are kept."""
    compiler = load_source(source, options)
    return function_of(compiler, index, compiler.entries()[index])
