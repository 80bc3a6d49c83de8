"""The data of reports and sweeps, which the library takes as a command's `NAME=VALUE` bindings."""
from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from ._convert import convert
from ._options import spelled
from ._types import Parameter

# By the source's names: a binding's own text, or the bytes of the records.
Data: TypeAlias = dict[str, str | bytes]


def data_of(function: str, parameters: Sequence[Parameter], arguments: Sequence[object],
            named: Mapping[str, object]) -> Data:
    """Takes any of the arguments of a call. A string or a path is passed on as it is."""
    read = [parameter for parameter in parameters if parameter._is_read]
    if len(arguments) > len(read):
        raise TypeError(f'{function}() takes at most {len(read)} arguments by position, not {len(arguments)}')

    given = dict(zip(read, arguments))
    for name, value in named.items():
        parameter = next((each for each in read if name in (each.name, each._source_name)), None)
        if not parameter:
            raise TypeError(f"{function}() has no value or input '{name}'")
        if parameter in given:
            raise TypeError(f"{function}() got '{name}' twice")
        given[parameter] = value

    return {parameter._source_name: datum_of(function, parameter, value) for parameter, value in given.items()}


def datum_of(function: str, parameter: Parameter, value: object) -> str | bytes:
    """A single number is spelled out, since a report shows its bindings."""
    if isinstance(value, (str, os.PathLike)):
        return spelled(value)

    array = convert(function, parameter, value)
    return str(array[()]) if not array.ndim and not array.dtype.names and not parameter._type.is_bool else array.tobytes()


@contextlib.contextmanager
def bindings_of(data: Data) -> Iterator[tuple[bytes, ...]]:
    """Records go by way of files, which last as long as the context."""
    if not data:
        yield ()
        return

    with tempfile.TemporaryDirectory(prefix='streamc-') as folder:
        bindings = []
        for name, value in data.items():
            if isinstance(value, bytes):
                path = os.path.join(folder, f'{name}.bin')
                with open(path, 'wb') as file:
                    file.write(value)
                value = f'bin:{path}'
            bindings.append(os.fsencode(f'{name}={value}'))
        yield tuple(bindings)


def without_files(text: str, data: Data, bindings: tuple[bytes, ...]) -> str:
    """The paths of those files mean nothing to the reader of a report."""
    for (name, value), binding in zip(data.items(), bindings):
        if isinstance(value, bytes):
            text = text.replace(os.fsdecode(binding), f'{name}=array')
    return text
