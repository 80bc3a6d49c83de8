"""What a source is compiled with, and how Python's values are spelled for the library."""
from __future__ import annotations

import dataclasses
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, SupportsIndex, TypeAlias, TypeVar

import numpy as np

from . import _native

Path: TypeAlias = str | os.PathLike[str]
Scheduler: TypeAlias = Literal['modulo', 'list', 'exact']
Chosen = TypeVar('Chosen')

SCHEDULERS = {'modulo': _native.SCHED_MODULO, 'list': _native.SCHED_LIST, 'exact': _native.SCHED_EXACT}


def chosen(option: str, name: str, choices: Mapping[str, Chosen]) -> Chosen:
    if name not in choices:
        raise ValueError(f'{option} must be one of {", ".join(map(repr, choices))}, not {name!r}')
    return choices[name]


def count_of(option: str, given: int | None, bits: int) -> int:
    """None is 0, which the library takes for its default."""
    if given is None:
        return 0
    if not isinstance(given, SupportsIndex):
        raise TypeError(f'{option} needs an integer, not {type(given).__name__}')
    if not 0 < operator.index(given) < 1 << bits:
        raise ValueError(f'{option} must be from 1 to {(1 << bits) - 1}, not {given}')
    return operator.index(given)


def spelled(value: object) -> str:
    """As it would stand in a command's `NAME=VALUE`."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()

    if isinstance(value, bool):
        return 'true' if value else 'false'
    if isinstance(value, (list, tuple)):
        return f'[{",".join(map(spelled, value))}]'
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def items_of(option: str, given: Mapping[str, object] | None) -> Iterable[tuple[str, object]]:
    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f'{option} needs a dictionary of names and values, not {type(given).__name__}')
    return () if given is None else given.items()


def assignments(option: str, values: Mapping[str, object] | None) -> tuple[bytes, ...]:
    return tuple(os.fsencode(f'{name}={spelled(value)}') for name, value in items_of(option, values))


def macros(values: Mapping[str, object] | None) -> tuple[bytes, ...]:
    """The defines of a C file. None is no value. To the preprocessor `true` is an unknown name, and so would be 0."""
    def macro(name: str, value: object) -> str:
        if value is None:
            return name
        return f'{name}={int(value) if isinstance(value, (bool, np.bool_)) else spelled(value)}'

    return tuple(os.fsencode(macro(name, value)) for name, value in items_of('defines', values))


def header_folders(given: Iterable[Path] | None) -> tuple[bytes, ...]:
    if isinstance(given, (str, bytes, os.PathLike)):
        raise TypeError(f'includes needs a list of folders, not {type(given).__name__}')
    return tuple(os.path.abspath(os.fsencode(folder)) for folder in given or ())


def cpu_list(given: str | Sequence[str] | None) -> bytes | None:
    if given is None:
        return None
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError(f'cpu needs a name or a list of names, not {given!r}')
    return ','.join(names).encode()


def stock_name_or_path(option: str, given: Path | None) -> bytes | None:
    """A file keeps its meaning if the process changes its folder."""
    if given is None:
        return None
    if not isinstance(given, (str, bytes, os.PathLike)):
        raise TypeError(f'{option} needs a name or a path, not {type(given).__name__}')

    name = os.fsencode(given)
    return os.path.abspath(name) if b'/' in name or name.endswith((b'.yaml', b'.yml')) else name


@dataclasses.dataclass(frozen=True)
class Options:
    """As in a `StreamcOptions`."""

    defines: tuple[bytes, ...] = ()
    includes: tuple[bytes, ...] = ()
    settings: tuple[bytes, ...] = ()
    machine: bytes | None = None
    technology: bytes | None = None
    cpu: bytes | None = None
    scheduler: int = _native.SCHED_MODULO
    threads: int = 0
    fast_math: bool = False
    flush_subnormals: bool = False

    def on_model(self, machine: Path | None, settings: Mapping[str, object] | None, technology: Path | None,
                 scheduler: Scheduler | None) -> Options:
        """These options with any that are given in their place. Settings are added."""
        return dataclasses.replace(
            self,
            machine=stock_name_or_path('machine', machine) or self.machine,
            settings=self.settings + assignments('settings', settings),
            technology=stock_name_or_path('technology', technology) or self.technology,
            scheduler=chosen('scheduler', scheduler, SCHEDULERS) if scheduler else self.scheduler)

    @property
    def names_files(self) -> bool:
        return any(name and os.path.exists(name) for name in (self.machine, self.technology))
