"""Reports, and how a notebook shows one of streamc's pages."""
from __future__ import annotations

import html
import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

from . import _native

FRAME_STYLE = 'width: 100%; height: 760px; border: 1px solid #8884; box-sizing: border-box; resize: vertical'


def framed(page: str, title: str) -> str:
    """Puts a page in a sandbox, where its styles and scripts cannot reach the notebook, nor the notebook's reach it."""
    # Without this base, a link to a part of the page would load the notebook into the frame.
    page = page.replace('<head>', '<head><base href="about:srcdoc">', 1)
    return (f'<iframe title="{html.escape(title)}" sandbox="allow-scripts" style="{FRAME_STYLE}" '
            f'srcdoc="{html.escape(page)}"></iframe>')


class Report:
    """Why an entry is as fast as it is. It prints as text, and a notebook shows its page."""

    def __init__(self, name: str, write: Callable[[int], str]) -> None:
        self._name = name
        self._write = write
        self.text = write(_native.FORMAT_TEXT)

    @cached_property
    def html(self) -> str:
        """A whole page, which loads nothing else."""
        return self._write(_native.FORMAT_HTML)

    @cached_property
    def json(self) -> Any:
        """What `report --format json` gives, as lists and dictionaries."""
        return json.loads(self._write(_native.FORMAT_JSON))

    def __repr__(self) -> str:
        return self.text.rstrip('\n')

    def _repr_html_(self) -> str:
        return framed(self.html, f'Report on {self._name}')
