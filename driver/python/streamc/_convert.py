"""The rules for arguments that are not already what a parameter needs.

An array is converted only if its dtype shows that nothing can be lost, so whether a call works never depends on the data.
Python's numbers have no width, so they go by their values, as literals of the language do.

`where` starts each message, and names the function, the parameter and the part of it.
"""
from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._types import Parameter, Type, array_type

Array: TypeAlias = NDArray[Any]

# The library needs a word's alignment even of the parts of a packed word, which is more than NumPy does.
WORD_BYTES = 4
SEQUENCES = (list, tuple, range)
# Python's own numbers hold each of these exactly. They would not hold a `longdouble`, which goes by its dtype.
NUMBERS = (int, float, np.integer, np.float16, np.float32, np.bool_)


def convert(function: str, parameter: Parameter, given: object) -> Array:
    """A contiguous, aligned array of the parameter's dtype and shape. It is a view of what was given if that can be."""
    where = f"{function}(): '{parameter.name}'"
    record = parameter._type
    if parameter.kind == 'output':
        return output_view(given, record, where)
    if parameter.kind == 'value':
        return value_array(given, record, where)

    if isinstance(given, SEQUENCES):
        return value_array(given, array_type(f'{record.name}[]', record, len(given)), where)
    array = as_array(given, record, where)
    if array is None:
        raise TypeError(f'{where} needs an array or a list of {record.name}, not {type(given).__name__}')
    return conformed(array, record, 1, where)


# ---- Arrays ----

def as_array(given: Any, record: Type, where: str) -> Array | None:
    """Takes whatever has a dtype of its own, and gives None for the rest."""
    if 'numpy.ma' in sys.modules and isinstance(given, np.ma.MaskedArray):
        raise TypeError(f'{where} would lose its mask; pass .filled() or .compressed()')
    if record.fields and hasattr(given, 'to_records'):
        return np.asarray(given.to_records(index=False))
    if hasattr(given, '__array__') or hasattr(given, '__array_interface__'):
        return np.asarray(given)

    try:
        return np.asarray(memoryview(given))
    except TypeError:
        return None


def is_aligned(array: Array, record: Type) -> bool:
    alignment = math.gcd(WORD_BYTES, record.dtype.itemsize * math.prod(record.shape))
    return bool(array.ctypes.data % alignment == 0)


def check_shape(array: Array, record: Type, outer: int, where: str) -> None:
    """The array has `outer` dimensions of any size, and then those of the record."""
    if array.ndim == outer + len(record.shape) and array.shape[outer:] == record.shape:
        return

    sizes = ['n'] * outer + [str(size) for size in record.shape]
    wanted = f'({", ".join(sizes)}{"," if len(sizes) == 1 else ""})'
    hint = '; .ravel() gives its rows end to end' if sizes == ['n'] and array.ndim > 1 else ''
    raise ValueError(f'{where} needs the shape {wanted}, not {array.shape}{hint}')


def is_lossless(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    # NumPy calls int64 to float64 safe.
    if given.kind in 'iu' and wanted.kind == 'f':
        return bool(np.iinfo(given).max <= 2 ** (np.finfo(wanted).nmant + 1))
    return given.kind in 'biuf' and np.can_cast(given, wanted, 'safe')


def check_numbers(array: Array, number: Type, where: str) -> None:
    if number.is_bool and array.dtype.kind not in 'biu':
        raise TypeError(f'{where} needs bool, not {array.dtype}')
    if number.is_bool and not ((array == 0) | (array == 1)).all():
        raise ValueError(f'{where} is a bool, and has a number that is neither 0 nor 1')

    if not number.is_bool and not is_lossless(array.dtype, number.dtype):
        hint = f'; .astype(numpy.{number.dtype}) converts it, with any loss' if array.dtype.kind in 'iuf' else ''
        raise TypeError(f'{where} needs {number.dtype}, not {array.dtype}{hint}')


def by_field_names(array: Array, record: Type, where: str) -> Array:
    """Copies a structured array whose fields have another order, padding or types."""
    check_field_names(array.dtype.names or (), record, where)
    copy = np.zeros(array.shape, record.dtype)
    for name, part in record.fields.items():
        copy[name] = conformed(array[name], part, array.ndim, f"{where}, field '{name}',")
    return copy


def check_field_names(names: tuple[Any, ...], record: Type, where: str) -> None:
    if set(names) != set(record.fields):
        raise TypeError(f'{where} needs the fields of {record.name}, {list(record.fields)}, not {list(names)}')


def as_row_type(record: Type) -> Type | None:
    """A record whose numbers have one type lies in memory as an array of those does."""
    number = record.only_number
    return number and array_type(record.name, number, record.dtype.itemsize // number.dtype.itemsize)


def is_complex(record: Type) -> bool:
    row = as_row_type(record)
    return bool(row and row.shape == (2,) and row.dtype.kind == 'f')


def from_rows(array: Array, record: Type, outer: int, where: str) -> Array:
    """Takes an array with no fields for records: a row of numbers for each, or a complex number for a pair of floats."""
    row = as_row_type(record)
    if not row:
        raise TypeError(f'{where} needs a structured array of {record.name}, {record.dtype}, not {array.dtype}')

    if array.dtype.kind == 'c' and is_complex(record):
        if array.dtype.itemsize > record.dtype.itemsize:
            raise TypeError(f'{where} needs pairs of {row.dtype}, not {array.dtype}')
        check_shape(array, record, outer, where)
        array = array[..., np.newaxis].view(array.real.dtype)
    elif row.shape == (1,) and array.ndim == outer:
        array = array[..., np.newaxis]
    return conformed(array, row, outer, where).view(record.dtype)[..., 0]


def conformed(array: Array, record: Type, outer: int, where: str) -> Array:
    inner = record.innermost
    if inner.fields and not array.dtype.names:
        array = from_rows(array, inner, outer + len(record.shape), where)

    if not inner.fields:
        check_numbers(array, inner, where)
    elif array.dtype != inner.dtype or inner.has_bool:
        array = by_field_names(array, inner, where)
    check_shape(array, record, outer, where)

    if array.dtype == inner.dtype and array.flags.c_contiguous and is_aligned(array, record):
        return array
    return array.astype(inner.dtype, order='C')


def output_view(given: object, record: Type, where: str) -> Array:
    """An output is written where it is, so nothing can be put right by a copy."""
    array = as_array(given, record, where) if isinstance(given, np.ndarray) else None
    if array is None:
        raise TypeError(f'{where} is an output, and needs a NumPy array, not {type(given).__name__}')

    row = as_row_type(record) if record.fields else None
    is_rows = row and array.dtype == row.dtype
    is_pairs = row and is_complex(record) and array.dtype.kind == 'c' and array.real.dtype == row.dtype
    if array.dtype != record.dtype and not is_rows and not is_pairs:
        raise TypeError(f'{where} is an output, and needs {record.dtype}, not {array.dtype}')

    for flaw, has_it in (('read-only', not array.flags.writeable), ('not contiguous', not array.flags.c_contiguous),
                         ('not aligned', not is_aligned(array, record))):
        if has_it:
            raise ValueError(f'{where} is an output, and its array is {flaw}')

    if is_rows or is_pairs:
        return from_rows(array, record, 1, where)
    check_shape(array, record, 1, where)
    return array


# ---- Python's own values ----

def float_of(value: int | float, number: Type, where: str) -> float:
    """A float is rounded, unless that makes it infinite or zero. An integer must stay what it is."""
    try:
        with np.errstate(over='ignore', under='ignore'):
            rounded = float(number.dtype.type(value))
    except OverflowError:
        rounded = math.inf

    if isinstance(value, int) and rounded != value:
        raise ValueError(f'{where} is a {number.name}, which cannot hold {value} exactly')
    if rounded != value and (rounded == 0 or math.isinf(rounded)):
        raise ValueError(f'{where} is a {number.name}, and {value} is out of its range')
    return rounded


def integer_of(value: int | float, number: Type, where: str) -> int:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError(f'{where} needs a whole number, not {value}')

    limits = np.iinfo(number.dtype)
    least, greatest = (0, 1) if number.is_bool else (limits.min, limits.max)
    if not least <= value <= greatest:
        raise ValueError(f'{where} needs a number from {least} to {greatest}, not {value}')
    return int(value)


def number_of(given: Any, number: Type, where: str) -> int | float:
    value = float(given) if isinstance(given, (float, np.floating)) else int(given)
    return (float_of if number.dtype.kind == 'f' else integer_of)(value, number, where)


def plain_numbers(items: Any, number: Type) -> Array | None:
    """The quick way for a long list: all at once, if that shows that each number keeps the rules. Otherwise None."""
    kinds = set(map(type, items))
    if number.is_bool or kinds not in ({int}, {float}) or (kinds == {float} and number.dtype.kind != 'f'):
        return None

    wide = np.array(items)
    if wide.dtype.kind != ('i' if kinds == {int} else 'f'):
        return None
    with np.errstate(all='ignore'):
        array = wide.astype(number.dtype)

    if kinds == {int}:
        return array if array.tolist() == list(items) else None
    return array if ((np.isinf(array) == np.isinf(wide)) & ((array == 0) == (wide == 0))).all() else None


def elements_array(items: Any, whole: Type, element: Type, where: str) -> Array:
    if len(items) != whole.shape[0]:
        raise ValueError(f'{where} needs {whole.shape[0]} elements, not {len(items)}')

    array = None if element.shape or element.fields else plain_numbers(items, element)
    if array is None:
        array = np.zeros(whole.shape, whole.dtype)
        for index, item in enumerate(items):
            array[index] = value_array(item, element, f'{where}[{index}]')
    return array


def record_array(given: Any, record: Type, where: str) -> Array:
    """Takes the fields by name from a mapping or a named tuple, and in order from a sequence."""
    if hasattr(given, '_asdict'):
        given = given._asdict()
    if isinstance(given, Mapping):
        check_field_names(tuple(given), record, where)
        given = [given[name] for name in record.fields]
    if len(given) != len(record.fields):
        raise ValueError(f'{where} needs the {len(record.fields)} fields of {record.name}, not {len(given)}')

    array = np.zeros((), record.dtype)
    for (name, part), item in zip(record.fields.items(), given):
        array[name] = value_array(item, part, f"{where}, field '{name}',")
    return array


def value_array(given: Any, wanted: Type, where: str) -> Array:
    """One value of the type, as an array of just its shape."""
    if isinstance(given, complex) and len(wanted.fields) == 2 and is_complex(wanted):
        given = (given.real, given.imag)

    if wanted.element and isinstance(given, SEQUENCES):
        return elements_array(given, wanted, wanted.element, where)
    if wanted.fields and isinstance(given, (*SEQUENCES, Mapping)):
        return record_array(given, wanted, where)
    if not wanted.element and not wanted.fields and isinstance(given, NUMBERS):
        return np.array(number_of(given, wanted, where), wanted.dtype)

    array = as_array(given, wanted, where)
    if array is None:
        raise TypeError(f'{where} needs a value of type {wanted.name}, not {type(given).__name__}')
    return conformed(array, wanted, 0, where)
