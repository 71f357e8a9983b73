"""Clears a sandbox's litter: `python -IS janitor.py PRIVATE_FOLDER DATE [LOCK PLACEHOLDER] ...`.

It waits until its standard input closes, which even a `kill -9` brings about. Every confined sandbox pays for
its imports, so it has next to none.
"""

import fcntl
import os
import sys


def main(private: str, date: str, *held: str) -> None:
    while os.read(0, 4096):
        pass
    for lock, path in zip(held[::2], held[1::2], strict=True):
        try:
            _release(path, int(lock), int(date))
        except OSError:  # another sandbox still stands on it
            continue
    _remove(private)


def _release(path: str, lock: int, date: int) -> None:
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.lstat(path).st_mtime == date:
            os.rmdir(path) if os.path.isdir(path) else os.unlink(path)
    finally:
        os.close(lock)
        os.close(folder)


def _remove(top: str) -> None:
    """Go's module cache, for one, is made of read-only folders."""
    folders = [top]
    for folder in folders:
        os.chmod(folder, 0o700)
        for entry in list(os.scandir(folder)):
            folders.append(entry.path) if entry.is_dir(follow_symlinks=False) else os.unlink(entry)
    for folder in reversed(folders):
        os.rmdir(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
