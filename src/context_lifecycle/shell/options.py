"""Reads a command's words: the program that it names, its options and its operands."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

# GNU's programs, which have a `g` before their names on a Mac.
_GNU = (
    " awk base64 basename cat chgrp chmod chown cp cut date dd diff dirname du echo env find grep"
    " head install ln ls make mkdir mktemp mv nice nohup patch printf readlink realpath rm rmdir"
    " sed shred shuf sort split stat stdbuf tac tail tar tee time timeout touch tr truncate uniq"
    " unlink wc xargs "
)
FALSE = ("false", "0", "no", "off", "none")  # `--fix=false` is no `--fix`
# With one of these, a search prints the names of files or a count.
SHOWS_NO_LINES = (
    "-l -L -c -q --files-with-matches --files-without-match --name-only --count --count-matches"
    " --quiet --silent"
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


def _is_one_option(arg: str, valued: Collection[str], switches: Collection[str]) -> bool:
    name, equals, _ = arg.partition("=")
    if arg[1] == "-" or (len(name) > 2 and (name in valued or name in switches)):
        return True
    return bool(equals) and arg[:2] not in valued and (len(name) == 2 or len(name) > 4)


class Options:
    """`valued` options take a value. Parsing stops at operand number `stop`, counting from 0.

    Without `bundles`, `-abc` is one option and not three, as in Go's programs.
    """

    def __init__(
        self,
        args: Sequence[str],
        valued: str | Collection[str] = (),
        *,
        switches: Collection[str] = (),
        stop: int | None = None,
        bundles: bool = True,
    ) -> None:
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.before_dashes: int | None = None  # how many operands came before `--`
        valued = valued.split() if isinstance(valued, str) else valued
        rest = iter(args)
        for arg in rest:
            name, equals, value = arg.partition("=")
            if arg == "--":
                self.before_dashes = len(self.operands)
                self.operands += rest
            elif arg[:1] != "-" or arg == "-":
                self.operands.append(arg)
                if len(self.operands) - 1 == stop:
                    self.operands += rest
            elif not bundles or _is_one_option(arg, valued, switches):
                if name in valued or value.lower() not in FALSE:
                    self.given.append(
                        (name, next(rest, "") if name in valued and not equals else value)
                    )
            else:
                for index, letter in enumerate(arg[1:64], 2):
                    if "-" + letter in valued:
                        self.given.append(("-" + letter, arg[index:] or next(rest, "")))
                        break
                    self.given.append(("-" + letter, ""))
        self._names = {name for name, _ in self.given}

    def has(self, names: str) -> bool:
        """Tells whether any of the space-separated options was given."""
        return not self._names.isdisjoint(names.split())

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.given if name in wanted]

    def value(self, names: str, default: str = "") -> str:
        return [default, *self.values(names)][-1]
