"""The notation of these tables. Programs have a list of patterns, and a pattern is a list of terms:

    volume rm|remove    subcommands and operands, in order; each is a choice of globs
    **                  any run of words
    --all|-A            one of these options is given, anywhere; `--output=json` with that value
    !--local            none of these is given, as an option or as an operand

A pattern that starts with `not` names what is harmless, and the first pattern that fits counts.
No table lists the options that take a value: any word that follows an option may be one.
"""

from __future__ import annotations

from context_lifecycle.guard.safety.entries import name_matches
from context_lifecycle.shell.programs.options import FALSE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    Patterns = Mapping[str, Sequence[str]]

_REHEARSALS = (
    "--help|-help|--dry-run|--dryrun|--what-if|--preview-only|--validate-only|--pretend"
    "|--generate-cli-skeleton"
)
_SWITCHES = ("--quiet", "--yes", "--force", "--verbose", "--debug")
_MOST_WORDS = 200


def _is_bundle(arg: str) -> bool:
    return arg[:1] == "-" and len(arg) < 5 and arg[1:].isalpha()


def _is_given(option: str, args: Sequence[str]) -> bool:
    name, _, wanted = option.partition("=")
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        given, equals, value = arg.partition("=")
        if wanted:
            attached = arg[2:] if len(name) == 2 and arg.startswith(name) else ""
            value = (value if equals else following) if given == name else attached
            if value and name_matches(value.lower(), wanted.lower()):
                return True
        elif (given == name and value.lower() not in FALSE) or (
            len(name) == 2 and _is_bundle(arg) and name[1] in arg
        ):
            return True
    return False


def _is_present(choices: str, args: Sequence[str]) -> bool:
    return any(
        _is_given(one, args) if one[0] == "-" else any(name_matches(arg, one) for arg in args)
        for one in choices.split("|")
    )


def _has_words(words: Sequence[str], args: Sequence[str]) -> bool:
    """Whether the operands can begin with these words."""
    reached = {(0, False)}  # how many words are matched, and whether a `**` is under way
    for before, arg in zip(["", *args], args, strict=False):
        if arg.startswith("-") or (len(words), False) in reached:
            continue
        may_be_value = before.startswith("-") and "=" not in before and before not in _SWITCHES
        ahead = set(reached) if may_be_value else set()
        for at, in_run in reached:
            if words[at] == "**":
                ahead.add((at, True))
                at += 1
            fits = any(name_matches(arg.lower(), one) for one in words[at].split("|"))
            if fits and not (in_run and may_be_value):  # `list --query delete` deletes nothing
                ahead.add((at + 1, False))
        reached = ahead
    return (len(words), False) in reached


def _fits(terms: Sequence[str], args: Sequence[str]) -> bool:
    return (
        _has_words([term for term in terms if term[0] not in "-!"], args)
        and all(_is_present(term, args) for term in terms if term[0] == "-")
        and not any(_is_present(term[1:], args) for term in terms if term[0] == "!")
    )


def is_rehearsal(args: Sequence[str]) -> bool:
    """A dry run, or a request for help."""
    asks = args[-1:] in (["-h"], ["help"]) or args[:1] == ["help"]
    return asks or _is_present(_REHEARSALS, args)


def matches(table: Patterns, program: str, args: Sequence[str]) -> bool:
    args = args[:_MOST_WORDS]
    rows = (row for names, row in table.items() if program in names.split())
    for pattern in (pattern for row in rows for pattern in row):
        terms = pattern.removeprefix("not ").split()
        if _fits(terms, args):
            return not pattern.startswith("not ") and not is_rehearsal(args)
    return False
