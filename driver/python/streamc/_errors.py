"""The package's exceptions and warnings."""
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple


class Message(NamedTuple):
    """An error, a warning or a note. Its line and column count from 1, and are 0 if they are not known."""

    severity: str
    text: str
    path: str | None
    line: int
    column: int
    printed: str  # with the place, the source line and a caret


class Error(Exception):
    """Something that streamc has refused, or could not do."""

    def __init__(self, text: str, messages: Sequence[Message] = ()) -> None:
        super().__init__(text)
        self.messages = tuple(messages)


class CompileError(Error):
    """A mistake in the source, the machine or the options, or an entry that cannot be compiled as was asked."""


class RunError(Error):
    """A run has stopped: at an index, a bound or an `assert`, or at its limit on cycles."""


class SpaceError(Error, ValueError):
    """An array that was given for an output is too short.

    `needed` has the records of each output stream, by name. After a push, `outputs` is what that would have returned,
    as far as it fitted, and the rest come first in the next push.
    """

    def __init__(self, text: str, needed: Mapping[str, int] | None = None, outputs: Any = None) -> None:
        super().__init__(text)
        self.needed = dict(needed or {})
        self.outputs = outputs


class SourceWarning(UserWarning):
    """A warning of the compiler's, or about data that is legal but most often a mistake."""


def warn(text: str) -> None:
    """Warns at the line that has called into this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        level += 1
        frame = frame.f_back
    warnings.warn(text, SourceWarning, stacklevel=level)
