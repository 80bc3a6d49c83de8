"""The library's compiler object, with its lock, and its messages as exceptions and warnings."""
from __future__ import annotations

import dataclasses
import hashlib
import os
import threading
import weakref

from . import _cache, _native
from ._errors import CompileError, Error, Message, RunError, warn
from ._options import Options


@dataclasses.dataclass(frozen=True)
class Source:
    """A file as it was when it was loaded, which is all that another compiler or process needs to load it too."""

    path: bytes
    folder: bytes  # the process's, at that time
    text: bytes
    cache: str | None
    imports: bytes | None = None  # a hash of the files that it read, once that is known

    @property
    def path_now(self) -> bytes:
        """Messages and reports show it, so it is left short for as long as it leads to the imports."""
        return self.path if self.folder == current_folder() else os.path.join(self.folder, self.path)


def current_folder() -> bytes:
    try:
        return os.getcwdb()
    except FileNotFoundError:
        return b''


class Compiler(_native.Compiler):
    """Hold `lock` around each use. Native code runs without it."""

    options: Options
    source: Source
    lock: threading.RLock
    warned: set[str]  # each stage may repeat a warning of the one before

    def _judge(self, status: int, described: list[_native._Message], was_running: bool) -> None:
        messages = [Message(severity, decoded(text), path and os.fsdecode(path) or None, line, column, decoded(printed))
                    for severity, text, path, line, column, printed in described]
        if status == _native.SUCCESS:
            self.warn_of(messages)
            return

        text = printed_text(messages)
        if status == _native.ERROR_MEMORY:
            raise MemoryError(text)
        if status == _native.ERROR_BUG:
            raise Error(text, messages)
        raise (RunError if was_running else CompileError)(text, messages)

    def warn_of(self, messages: list[Message]) -> None:
        """A warning takes along the notes that follow it."""
        groups: list[list[Message]] = []
        for message in messages:
            if message.severity == 'warning':
                groups.append([message])
            elif groups:
                groups[-1].append(message)

        for text in map(printed_text, groups):
            if text not in self.warned:
                self.warned.add(text)
                warn(text)

    def cached_code(self, entry: int, in_blocks: bool) -> object:
        folder = self.source.cache
        if folder is None:
            return self.code(entry, in_blocks, None)

        key = self.code_key(entry, in_blocks)
        saved = _cache.fetch(folder, key)
        code = self.code(entry, in_blocks, saved)
        if saved is None:
            _cache.store(folder, key, self.saved_code(code))
        return code


def decoded(text: bytes) -> str:
    return text.decode(errors='replace')


def printed_text(messages: list[Message]) -> str:
    return ''.join(message.printed.removeprefix('streamc: error: ') for message in messages).rstrip('\n')


def new_compiler(options: Options) -> Compiler:
    compiler = Compiler(*dataclasses.astuple(options))
    compiler.options = options
    compiler.lock = threading.RLock()
    compiler.warned = set()
    with forks.lock:
        forks.compilers.add(compiler)
    return compiler


def hash_of_files(paths: list[bytes]) -> bytes:
    total = hashlib.sha256()
    for path in filter(os.path.isfile, paths):
        with open(path, 'rb') as file:
            total.update(hashlib.file_digest(file, 'sha256').digest())
    return total.digest()


def load_source(source: Source, options: Options, warned: set[str] | None = None) -> Compiler:
    """The library reads the imports itself. So if the source was loaded before, they must not have changed."""
    compiler = new_compiler(options)
    compiler.warned = set() if warned is None else warned
    with compiler.lock:
        compiler.load(source.path_now, source.text)
        imports = hash_of_files(compiler.source_paths()[1:])

    if source.imports not in (None, imports):
        raise CompileError(f'a file that {os.fsdecode(source.path)} imports has changed; load it again')
    compiler.source = dataclasses.replace(source, imports=imports)
    return compiler


class ForkGuard:
    """Makes a fork wait until no compiler is in use. The child would never see that thread release its locks, or LLVM's."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.compilers: weakref.WeakSet[Compiler] = weakref.WeakSet()
        self.held: list[threading.RLock] = []
        os.register_at_fork(before=self.hold, after_in_parent=self.release, after_in_child=self.release)

    def hold(self) -> None:
        self.lock.acquire()
        for compiler in list(self.compilers):
            compiler.lock.acquire()
            self.held.append(compiler.lock)

    def release(self) -> None:
        while self.held:
            self.held.pop().release()
        self.lock.release()


forks = ForkGuard()
