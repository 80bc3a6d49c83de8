"""Loads a source, and gives its kernels and programs."""
from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _cache
from ._compiler import Compiler, Source, current_folder, decoded, load_source
from ._errors import CompileError
from ._function import Function, function_of
from ._options import Options, Path, Scheduler, assignments, count_of, cpu_list, header_folders, macros
from ._types import python_name


class Module:
    """The kernels and programs of a source and its imports, as attributes and by `module[name]`.

    It has no other public attribute, so that any name is free for them. Iterating gives their names.
    """

    def __init__(self, compiler: Compiler, places: Mapping[str, int]) -> None:
        """`places` has each name's place among the compiler's entries."""
        entries = compiler.entries()
        self.__compiler = compiler
        self.__functions = {name: function_of(compiler, index, entries[index]) for name, index in places.items()}

        names = list(self.__functions)
        for name, function in self.__functions.items():
            vars(self).setdefault(python_name(name, names), function)

    def __getitem__(self, name: str) -> Function:
        return self.__functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__functions)

    def __len__(self) -> int:
        return len(self.__functions)

    def __repr__(self) -> str:
        return f'<streamc.Module {os.fsdecode(self.__compiler.source.path)!r}: {", ".join(self)}>'

    def __reduce__(self) -> tuple[Any, ...]:
        return module_of, (self.__compiler.source, self.__compiler.options)

    # A real one would slow the lookup of every attribute.
    if TYPE_CHECKING:
        def __getattr__(self, name: str) -> Function: ...


class PartialModule(Module):
    """That of a C file with functions that are refused. Asking for one raises its error."""

    def __init__(self, compiler: Compiler, places: Mapping[str, int], refusals: Mapping[str, CompileError]) -> None:
        self.__refusals = refusals
        super().__init__(compiler, places)

    def __getitem__(self, name: str) -> Function:
        refusal = self.__refusals.get(name)
        if refusal:
            raise CompileError(str(refusal), refusal.messages)
        return super().__getitem__(name)

    def __getattr__(self, attribute: str) -> Function:
        names = [*self, *self.__refusals]
        for name in self.__refusals:
            if python_name(name, names) == attribute:
                return self[name]
        raise AttributeError(f'{self!r} has no function {attribute!r}', name=attribute, obj=self)


def module_of(source: Source, options: Options) -> Module:
    """A C file gives its functions by their own names, and not the kernels that were made of their loops."""
    compiler = load_source(source, options)
    places: dict[str, int] = {}
    refusals: dict[str, CompileError] = {}

    with compiler.lock:
        for name in compiler.c_functions():
            try:
                places[decoded(name)] = compiler.find_entry(name)
            except CompileError as refusal:
                refusals[decoded(name)] = refusal.with_traceback(None)

        # It is not C; or it is, and the check fails since no function is taken.
        if not places:
            compiler.check()
            places = {name: index for index, (name, _, _) in enumerate(compiler.entries())}

    return PartialModule(compiler, places, refusals) if refusals else Module(compiler, places)


def compile(text: str | bytes, *, name: Path = '<source>', defines: Mapping[str, object] | None = None,
            includes: Iterable[Path] | None = None, lanes: int | None = None, cpu: str | Sequence[str] | None = None,
            threads: int | None = None, fast_math: bool = False, flush_subnormals: bool = False,
            machine: Path | None = None, settings: Mapping[str, object] | None = None,
            technology: Path | None = None, scheduler: Scheduler | None = None, cache: bool | Path = True) -> Module:
    """As `load`, for text that is treated as if it were a file of that name."""
    if not isinstance(text, (str, bytes)):
        raise TypeError(f'compile() needs the text of a source, not {type(text).__name__}; load() reads a file')

    is_c = os.fsencode(name).endswith(b'.c')
    options = Options(defines=macros(defines) if is_c else assignments('defines', defines),
                      includes=header_folders(includes),
                      settings=assignments('lanes', None if lanes is None else {'lanes': lanes}),
                      cpu=cpu_list(cpu),
                      threads=count_of('threads', threads, 32),
                      fast_math=fast_math,
                      flush_subnormals=flush_subnormals)
    folder = _cache.usual_folder() if cache is True else os.path.abspath(cache) if cache else None
    source = Source(os.fsencode(name), current_folder(), text.encode() if isinstance(text, str) else text, folder)
    return module_of(source, options.on_model(machine, settings, technology, scheduler))


def load(path: Path, *, defines: Mapping[str, object] | None = None, includes: Iterable[Path] | None = None,
         lanes: int | None = None, cpu: str | Sequence[str] | None = None, threads: int | None = None,
         fast_math: bool = False, flush_subnormals: bool = False, machine: Path | None = None,
         settings: Mapping[str, object] | None = None, technology: Path | None = None,
         scheduler: Scheduler | None = None, cache: bool | Path = True) -> Module:
    """Reads and checks a file. Each entry is compiled at its first call, unless the cache on disk has its code.

    The options are those of the command. `cache` may be False, or a folder.
    """
    with open(os.fspath(path), 'rb') as file:
        text = file.read()
    return compile(text, name=path, defines=defines, includes=includes, lanes=lanes, cpu=cpu, threads=threads,
                   fast_math=fast_math, flush_subnormals=flush_subnormals, machine=machine, settings=settings,
                   technology=technology, scheduler=scheduler, cache=cache)
