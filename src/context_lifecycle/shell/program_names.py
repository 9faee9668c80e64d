"""The program that a command word names, however it is spelt."""

from __future__ import annotations

# GNU's programs, which have a `g` before their names on a Mac.
_GNU = (
    " awk base64 basename cat chgrp chmod chown cp cut date dd diff dirname du echo env find grep"
    " head install ln ls make mkdir mktemp mv nice nohup patch printf readlink realpath rm rmdir"
    " sed shred shuf sort split stat stdbuf tac tail tar tee time timeout touch tr truncate uniq"
    " unlink wc xargs "
)


def program_name(word: str) -> str:
    """`/usr/bin/python3.12` is `python`, and `prettier@3` is `prettier`.

    Where the file system ignores case, `Git` runs `git`; but no `CD` is built into a shell.
    """
    name = word.rpartition("/")[2].removeprefix("=")  # zsh's `=git` is Git's path
    if name.lower() != "cd":
        name = name.lower()
    if name[:1] == "g" and f" {name[1:]} " in _GNU and " " not in name:
        return name[1:]
    name = name.partition("@")[0].partition("==")[0] or name
    stem = name.rstrip("0123456789.")
    return stem if stem in ("python", "pip", "pypy", "perl", "ruby", "php") else name
