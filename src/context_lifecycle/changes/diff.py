"""A session's changes as Git shows them, through a repository that is made for the moment."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence

from context_lifecycle.changes.account import FileChange
from context_lifecycle.changes.file_states import Blobs, FileState
from context_lifecycle.io.git import git_bytes, git_environment

_SIDES = ("before", "after")


def can_show(file: FileChange, blobs: Blobs) -> bool:
    states = (file.before, file.after)
    return not file.unkept and all(blobs.get(v.blob) is not None for v in states if v.mode)


def patch_of(files: Sequence[FileChange], blobs: Blobs, checkout: str, *options: str) -> bytes:
    with _repository(files, blobs, checkout) as folder:
        arguments = _arguments("--no-color", "--no-ext-diff", *options)
        return git_bytes(folder, *arguments, timeout=None)


def show(files: Sequence[FileChange], blobs: Blobs, checkout: str, *options: str) -> None:
    """On standard output, coloured and paged as the user has set Git up."""
    with _repository(files, blobs, checkout) as folder:
        subprocess.run(["git", "-C", folder, *_arguments(*options)], env=git_environment())


def _arguments(*options: str) -> list[str]:
    return ["--git-dir=.", "diff", "--no-renames", *options, *_SIDES, "--"]


@contextlib.contextmanager
def _repository(files: Sequence[FileChange], blobs: Blobs, checkout: str) -> Iterator[str]:
    """Has the branches `before` and `after`. A tree cannot hold `..`, so if a file lies in
    another repository, names start from the folder that holds both."""
    shown = [file for file in files if can_show(file, blobs)]
    base = os.path.commonpath([checkout, *(os.path.dirname(file.path) for file in shown)])
    stream = []
    for side in _SIDES:
        stream.append(f"commit refs/heads/{side}\ncommitter cl <> 0 +0000\ndata 0\n".encode())
        states = ((os.path.relpath(file.path, base), getattr(file, side)) for file in shown)
        stream += [_entry(name, state, blobs) for name, state in states if state.mode]
    with tempfile.TemporaryDirectory() as folder:
        git_bytes(folder, "init", "--bare", "--quiet", "--template=")
        quiet = ("--git-dir=.", "-c", "core.hooksPath=/dev/null")
        git_bytes(folder, *quiet, "fast-import", "--quiet", given=b"".join(stream), timeout=None)
        yield folder


def _entry(name: str, state: FileState, blobs: Blobs) -> bytes:
    mode = "120000" if state.is_link else "100755" if state.mode & 0o100 else "100644"
    quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(name))
    data = blobs.get(state.blob) or b""
    return f'M {mode} inline "{quoted}"\ndata {len(data)}\n'.encode() + data + b"\n"
