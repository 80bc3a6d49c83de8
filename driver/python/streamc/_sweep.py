"""Sweeps over machines, as rows."""
from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._bindings import Data, bindings_of
from ._compiler import Compiler, decoded, new_compiler
from ._options import Options, Path, Scheduler, assignments, count_of, header_folders, spelled
from ._report import framed

Axes: TypeAlias = Mapping[str, Iterable[object]]
Row: TypeAlias = dict[str, Any]

# A point has these of its machine, which say nothing new where they are also axes.
MACHINE_KEYS = ('lanes', 'clock_mhz')


class Sweep(list[Row]):
    """A row for each point: a dictionary of its axes' values and its measures. `pandas.DataFrame` takes it as it is."""

    json: Any  # what `explore --format json` gives, as lists and dictionaries

    @cached_property
    def text(self) -> str:
        """The table that `streamc explore` prints."""
        return self._written_as(_native.FORMAT_TEXT)

    @cached_property
    def html(self) -> str:
        """A whole page, with plots."""
        return self._written_as(_native.FORMAT_HTML)

    def _repr_html_(self) -> str:
        return framed(self.html, f'Sweep of {self.json["entry"]}')

    def _written_as(self, format: int) -> str:
        """A whole sweep is its own only shard, so merging that writes it without running it again."""
        compiler = new_compiler(Options())
        with tempfile.NamedTemporaryFile('w', prefix='streamc-', suffix='.json') as file, compiler.lock:
            json.dump(self.json, file)
            file.flush()
            return decoded(compiler.sweep_as(os.fsencode(file.name), format))


def values_by_spelling(axis: str, values: Iterable[object]) -> dict[str, object]:
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        raise TypeError(f"the axis '{axis}' needs a list of values, not {type(values).__name__}")

    found = {spelled(value): value.item() if isinstance(value, np.generic) else value for value in values}
    for text in found:
        if ',' in text and not text.startswith('['):
            raise ValueError(f"a value of the axis '{axis}' cannot have a comma: {text!r}")
    return found


def measures_of(point: Row, parts: Mapping[str, Iterable[str]]) -> Row:
    """Flattens `area_parts` to `area_units` and so on, which a point that has no result gets too."""
    measures = {key: value for key, value in point.items() if key not in ('point', 'values', *parts)}
    for key, names in parts.items():
        for name in names:
            measures[key.replace('parts', name)] = (point[key] or {}).get(name)
    return measures


def rows_of(sweep: Any, axes: Mapping[str, Mapping[str, object]]) -> list[Row]:
    points = sweep['points']
    parts = {key: next((point[key] for point in points if point[key]), ()) for key in ('area_parts', 'energy_parts')}

    rows = []
    for index, point in enumerate(points):
        measures = measures_of(point, parts)
        for application in sweep['applications']:
            for key in ('cycles', 'energy'):
                measures[f'{application["entry"]}.{key}'] = application['points'][index][key]

        row = {'point': point['point']}
        for axis, text in point['values'].items():
            is_taken = (axis in measures or axis in row) and axis not in MACHINE_KEYS
            row[f'{axis}_' if is_taken else axis] = axes.get(axis, {}).get(text, text)
        rows.append(row | {key: value for key, value in measures.items() if key not in row})
    return rows


def run_sweep(compiler: Compiler, entry: int, vary: Axes, data: Data, max_cycles: int | None,
              front: tuple[str, str] | None) -> Sweep:
    if not isinstance(vary, Mapping):
        raise TypeError(f'a sweep needs a dictionary of axes first, not {type(vary).__name__}')
    axes = {axis: values_by_spelling(axis, values) for axis, values in vary.items()}
    texts = assignments('vary', {axis: ','.join(values) for axis, values in axes.items()})
    objectives = ','.join(front).encode() if front else None

    with bindings_of(data) as bindings, compiler.lock:
        written = json.loads(compiler.sweep(entry, texts, bindings, count_of('max_cycles', max_cycles, 64), objectives))

    sweep = Sweep(rows_of(written, axes))
    sweep.json = written
    return sweep


def sweep_suite(path: Path, vary: Axes, *, defines: Mapping[str, object] | None = None,
                includes: Iterable[Path] | None = None, machine: Path | None = None,
                settings: Mapping[str, object] | None = None, technology: Path | None = None,
                scheduler: Scheduler | None = None, threads: int | None = None, max_cycles: int | None = None,
                front: tuple[str, str] | None = None) -> Sweep:
    """As `Function.sweep`, for the applications that a suite's YAML file lists."""
    options = Options(assignments('defines', defines), header_folders(includes), threads=count_of('threads', threads, 32))
    compiler = new_compiler(options.on_model(machine, settings, technology, scheduler))
    with compiler.lock:
        compiler.load_suite(os.fsencode(path))
    return run_sweep(compiler, -1, vary, {}, max_cycles, front)
