"""Native code on disk, so that a later process need not compile it.

A file is named by the hash of its key, and starts with a checksum of that name and its contents. It appears by a rename,
so no process sees half of one, and none needs a lock. The code is run as it is, so only what no other user can have
written is read. Whatever goes wrong here costs a compilation, and nothing else.
"""
from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Iterator

USUAL_MEGABYTES = 64
BLOCK_BYTES = 4096
CHECKSUM_BYTES = hashlib.sha256().digest_size

# Nothing else in the folder is ever removed. The longer names are of files that are being written, or were abandoned.
OUR_NAMES = re.compile(r'[0-9a-f]{64}\.code(\.[0-9a-f]{16})?')


def usual_folder() -> str | None:
    chosen = os.environ.get('STREAMC_CACHE')
    if chosen:
        return None if chosen == 'off' else os.path.abspath(chosen)

    parent = os.environ.get('XDG_CACHE_HOME', '')
    if not os.path.isabs(parent):
        parent = os.path.expanduser('~/.cache')
    return os.path.join(parent, 'streamc') if os.path.isabs(parent) else None


def greatest_bytes() -> int:
    megabytes = os.environ.get('STREAMC_CACHE_MB', '')
    return (int(megabytes) if megabytes.isdecimal() else USUAL_MEGABYTES) << 20


def is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


@contextlib.contextmanager
def private_folder(path: str) -> Iterator[int]:
    """Gives a descriptor, so that the folder that was checked is the one that is used."""
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if not is_private(os.fstat(folder)):
            raise PermissionError(f'another user can write to {path}')
        yield folder
    finally:
        os.close(folder)


def name_of(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest() + '.code'


def checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def fetch(path: str, key: bytes) -> bytes | None:
    name = name_of(key)
    try:
        with private_folder(path) as folder:
            contents = read_private(folder, name)
    except OSError:
        return None

    code = contents[CHECKSUM_BYTES:]
    return code if contents[:CHECKSUM_BYTES] == checksum(name, code) else None


def read_private(folder: int, name: str) -> bytes:
    """Also marks the file as used. A pipe in its place must not make this wait."""
    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)

    with open(name, 'rb', opener=opener) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or not is_private(status):
            return b''

        with contextlib.suppress(OSError):
            os.utime(file.fileno())
        return file.read()


def store(path: str, key: bytes, code: bytes) -> None:
    name = name_of(key)
    with contextlib.suppress(OSError):
        os.makedirs(path, mode=0o700, exist_ok=True)
        with private_folder(path) as folder:
            write_whole(folder, name, checksum(name, code) + code)
            trim(folder)


def write_whole(folder: int, name: str, contents: bytes) -> None:
    def opener(name: str, flags: int) -> int:
        return os.open(name, flags, 0o600, dir_fd=folder)

    draft = f'{name}.{os.urandom(8).hex()}'
    try:
        with open(draft, 'xb', opener=opener) as file:
            file.write(contents)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        os.unlink(draft, dir_fd=folder)
        raise


def trim(folder: int) -> None:
    """Keeps the files that were used last, as far as they fit. Other processes may be removing some too."""
    files = []
    for name in filter(OUR_NAMES.fullmatch, os.listdir(folder)):
        with contextlib.suppress(OSError):
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            files.append((status.st_mtime_ns, -(-status.st_size // BLOCK_BYTES) * BLOCK_BYTES, name))

    room = greatest_bytes()
    for _, size, name in sorted(files, reverse=True):
        room -= size
        if room < 0:
            with contextlib.suppress(OSError):
                os.unlink(name, dir_fd=folder)
