"""The language's types and parameters, and their dtypes."""
from __future__ import annotations

import keyword
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from . import _native

NUMBER_CODES = {'signed': 'i', 'unsigned': 'u', 'float': 'f', 'bool': 'u'}


@dataclass(frozen=True, eq=False)
class Type:
    """A number, an array or a record. A packed word counts as an array of its parts."""

    name: str
    dtype: np.dtype[Any]  # of a number or a record; an array has that of its innermost elements
    shape: tuple[int, ...] = ()
    element: Type | None = None
    fields: dict[str, Type] = field(default_factory=dict)
    is_bool: bool = False

    @cached_property
    def innermost(self) -> Type:
        """The number or record that is left without the dimensions."""
        return self.element.innermost if self.element else self

    @cached_property
    def has_bool(self) -> bool:
        return self.innermost.is_bool or any(part.has_bool for part in self.innermost.fields.values())

    @cached_property
    def only_number(self) -> Type | None:
        """The type that all its numbers have, if there is one."""
        if not self.innermost.fields:
            return self.innermost

        first, *others = (part.only_number for part in self.innermost.fields.values())
        alike = first and all(other and (other.dtype, other.is_bool) == (first.dtype, first.is_bool) for other in others)
        return first if alike else None


def array_type(name: str, element: Type, count: int) -> Type:
    return Type(name, element.dtype, (count, *element.shape), element)


def type_of(described: _native._Type) -> Type:
    kind, name, size, count, parts = described
    if kind == 'array':
        return array_type(name, type_of(parts[0][2]), count)

    if kind == 'record':
        fields = {part_name: type_of(part) for part_name, _, part in parts}
        formats = [(part.dtype, part.shape) if part.shape else part.dtype for part in fields.values()]
        offsets = [offset for _, offset, _ in parts]
        dtype = np.dtype({'names': list(fields), 'formats': formats, 'offsets': offsets, 'itemsize': size})
        return Type(name, dtype, fields=fields)

    dtype = np.dtype(f'{NUMBER_CODES[kind]}{size // count}')
    if count > 1:
        return array_type(name, Type(dtype.name, dtype), count)
    return Type(name, dtype, is_bool=kind == 'bool')


@dataclass(frozen=True)
class Parameter:
    """A parameter of a kernel or program. `dtype` and `shape` are those of one record."""

    name: str
    kind: Literal['value', 'input', 'table', 'output', 'result']
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    _source_name: str = field(repr=False)
    _type: Type = field(repr=False, compare=False)

    @property
    def _is_read(self) -> bool:
        return self.kind not in ('output', 'result')

    def __str__(self) -> str:
        """As the source declares it."""
        element, bracket, sizes = self._type.name.partition('[')
        return {'value': f'{element} {self.name}{bracket}{sizes}',
                'table': f'const {element} {self.name}[]{bracket}{sizes}',
                'input': f'istream<{self._type.name}> {self.name}',
                'output': f'ostream<{self._type.name}> {self.name}',
                'result': f'{self._type.name}& {self.name}'}[self.kind]


def python_name(name: str, taken: list[str]) -> str:
    """A keyword of Python gets underscores, until it differs from the other names."""
    if not keyword.iskeyword(name):
        return name
    while name in taken:
        name += '_'
    return name


def parameters_of(described: list[_native._Param]) -> list[Parameter]:
    names = [name for name, _, _ in described]
    parameters = []
    for name, kind, described_type in described:
        record = type_of(described_type)
        parameters.append(Parameter(python_name(name, names), kind, record.dtype, record.shape, name, record))
    return parameters
