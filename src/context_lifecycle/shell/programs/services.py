"""Holds a call against the tables in `service_tables.py`, which explains their notation."""

from __future__ import annotations

from context_lifecycle.guard.safety.entries import name_matches
from context_lifecycle.shell.options import FALSE, Options
from context_lifecycle.shell.programs import service_tables as tables
from context_lifecycle.shell.syntax import CREDENTIAL, VARIABLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.shell.call import Call
    from context_lifecycle.shell.programs.service_tables import Patterns

_REHEARSALS = (
    "--help|-help|--dry-run|--dryrun|--what-if|--preview-only|--validate-only|--pretend"
    "|--generate-cli-skeleton"
)
_SWITCHES = ("--quiet", "--yes", "--force", "--verbose", "--debug")
_MANIFESTS = "-f --filename -k --kustomize"
_MOST_WORDS = 200
_FIELDS = "-f --raw-field -F --field"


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
    """Tells whether the operands can begin with these words."""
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
    """Tells whether it is a dry run, or a request for help."""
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


def judge(call: Call, name: str, args: list[str]) -> None:
    if name in ("gh", "glab") and args[:1] == ["api"] and not is_rehearsal(args):
        _api_request(call)
    if name in ("kubectl", "oc") and "delete" in args:
        args = _with_kinds_in_files(call, args)
    for rule, table in tables.DESTRUCTIVE.items():
        if matches(table, name, args):
            call.change_state()
            if not (table is tables.DATABASES and _is_for_tests(call)):
                call.hazards.append(rule)
            return
    if matches(tables.PUBLISHING, name, args):
        call.publish()
    elif matches(tables.CREDENTIALS, name, args):
        call.output = CREDENTIAL
    elif matches(tables.LIST_CREDENTIALS, name, args):
        call.output = VARIABLES + CREDENTIAL
    elif matches(tables.LIST_SETTINGS, name, args):
        call.output = VARIABLES
    elif matches(tables.LIST_DATA, name, args):
        call.output = tables.LISTED
    elif matches(tables.TAKE_CODE, name, args) and not _is_for_tests(call):
        from context_lifecycle.shell.programs.databases import inline_code

        for code in (*args, call.stdin or ""):
            inline_code(call, code)
    elif matches(tables.TAKE_SQL, name, args):
        from context_lifecycle.shell.programs.databases import handed_on

        handed_on(call)


def _with_kinds_in_files(call: Call, args: list[str]) -> list[str]:
    """Adds what the manifests of a `kubectl delete` hold, as if each were named as `kind/name`."""
    import re

    disk = call.shell.disk
    texts: list[str] = []
    for word in Options(args, _MANIFESTS).values(_MANIFESTS):
        path = call.path(word)
        below = [f"{path}/{name}" for name in disk.files_below(path)[0]]
        texts += [call.stdin or ""] if word == "-" else map(disk.text, below or [path])
    kinds = re.findall(r"""(?m)(?:^(?:- |  )?kind|"kind"): *["']?(\w+)""", "\n".join(texts))
    at = args.index("delete") + 1
    return [*args[:at], *(f"{kind}/_" for kind in set(kinds)), *args[at:]]


def _is_for_tests(call: Call) -> bool:
    spared = tables.SPARED_BY.items()
    return any(list(call.shell.values(name)) == [value] for name, value in spared)


def _api_request(call: Call) -> None:
    """`gh api` and `glab api` write as soon as they are given a field."""
    options = Options(call.args, f"{_FIELDS} --input -X --method -H --header -q --jq -t --template")
    sent = options.values(_FIELDS)
    files = [value.partition("=@")[2] for value in options.values("-F --field")]
    sent += [call.read(word) for word in (*files, *options.values("--input")) if word]
    if "graphql" in options.operands:
        writes = any(text.removeprefix("query=").lstrip().startswith("mutation") for text in sent)
    else:
        writes = options.value("-X --method", "POST" if sent else "GET").upper() not in (
            "GET",
            "HEAD",
        )
    if writes:
        call.publish()
