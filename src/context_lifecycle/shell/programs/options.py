"""Telling options from operands, the way most programs do."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence


FALSE = ("false", "0", "no", "off", "none")  # `--fix=false` is no `--fix`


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
        """Whether any of the space-separated options was given."""
        return not self._names.isdisjoint(names.split())

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.given if name in wanted]

    def value(self, names: str, default: str = "") -> str:
        return [default, *self.values(names)][-1]
