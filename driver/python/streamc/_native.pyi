"""The extension, which driver/python/extension.h introduces. Only `Blocks` is public."""
from types import TracebackType
from typing import Any, Literal, TypeAlias, TypeVar, final

from numpy.typing import NDArray

VERSION: str
SUCCESS: int
ERROR_FAULT: int
ERROR_USAGE: int
ERROR_MEMORY: int
ERROR_SPACE: int
ERROR_BUG: int
SCHED_MODULO: int
SCHED_LIST: int
SCHED_EXACT: int
ON_NATIVE: int
ON_SIM: int
ON_GPU: int
FORMAT_TEXT: int
FORMAT_JSON: int
FORMAT_HTML: int

# Kind, name, size, count, and the name, offset and type of each part.
_Type: TypeAlias = tuple[str, str, int, int, list[tuple[str, int, Any]]]
_Param: TypeAlias = tuple[str, Literal['value', 'input', 'table', 'output', 'result'], _Type]
# Name, `kernel` or `program`, and parameters.
_Entry: TypeAlias = tuple[str, str, list[_Param]]
# Severity, text, path, line, column, and all of that as it is printed.
_Message: TypeAlias = tuple[str, bytes, bytes | None, int, int, bytes]
# The fields of a `StreamcFailure`.
_Failure: TypeAlias = tuple[str, int, int]
# Those of a `ParamForm`: name, model, scalar type and whether it needs checking.
_Form: TypeAlias = tuple[str, NDArray[Any], type, bool]
_Texts: TypeAlias = tuple[bytes, ...]

_SomeCompiler = TypeVar('_SomeCompiler', bound=Compiler)
_SomeEntry = TypeVar('_SomeEntry', bound=Entry)

class Compiler:
    """A subclass supplies `_judge`. Entries are given by their places."""

    def __new__(cls: type[_SomeCompiler], __defines: _Texts, __includes: _Texts, __settings: _Texts,
                __machine: bytes | None, __technology: bytes | None, __cpu: bytes | None, __scheduler: int,
                __threads: int, __fast_math: bool, __flush_subnormals: bool) -> _SomeCompiler: ...
    def load(self, __path: bytes, __text: bytes) -> None: ...
    def load_suite(self, __path: bytes) -> None: ...
    def check(self) -> None: ...
    def entries(self) -> list[_Entry]: ...
    def source_paths(self) -> list[bytes]: ...
    def c_functions(self) -> list[bytes]: ...
    def find_entry(self, __name: bytes) -> int: ...
    def inputs_in_step(self, __entry: int) -> list[tuple[int, int, str]]: ...
    def code_key(self, __entry: int, __blocks: bool) -> bytes: ...
    def code(self, __entry: int, __blocks: bool, __saved: bytes | None) -> object: ...
    def saved_code(self, __code: object) -> bytes: ...
    def explain(self, __code: object, __failure: _Failure) -> None: ...
    def schedule(self, __entry: int) -> None: ...
    def report(self, __entry: int, __engine: int, __format: int, __bindings: _Texts, __max_cycles: int) -> bytes: ...
    def sweep(self, __entry: int, __vary: _Texts, __bindings: _Texts, __max_cycles: int,
              __front: bytes | None) -> bytes: ...
    def sweep_as(self, __json_path: bytes, __format: int) -> bytes: ...

class Entry:
    """A subclass supplies `_compile`, `_convert`, `_check_lengths` and `_fail`."""

    def __new__(cls: type[_SomeEntry], __compiler: Compiler, __entry: int, __forms: list[_Form], __outputs_type: type,
                __streams_type: type) -> _SomeEntry: ...
    def __call__(self, /, *arguments: Any, **named: Any) -> Any: ...
    def _simulate(self, __max_cycles: int, *arguments: Any, **named: Any) -> tuple[Any, bytes]: ...

@final
class Blocks:
    """An entry that is given its inputs a block at a time. `Function.blocks` makes one."""

    def __new__(cls, __entry: Entry, __presets: list[NDArray[Any] | None]) -> Blocks: ...
    def push(self, /, *arguments: Any, **named: Any) -> Any:
        """Takes the next block of each input, and returns the records of each output that are now decided."""
    def finish(self, /, *arguments: Any, **named: Any) -> Any:
        """Ends the inputs, with last blocks if there are any, and returns the rest of the outputs and the results."""
    def close(self) -> None:
        """Frees the state, and any records that it holds."""
    def __enter__(self) -> Blocks: ...
    def __exit__(self, __type: type[BaseException] | None, __error: BaseException | None,
                 __traceback: TracebackType | None) -> None: ...

def with_vectorcall(__subclass: type[_SomeEntry]) -> type[_SomeEntry]: ...
