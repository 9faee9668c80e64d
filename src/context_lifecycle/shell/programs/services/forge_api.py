"""`gh api` and `glab api`, which write as soon as they are given a field."""

from __future__ import annotations

from context_lifecycle.shell.programs.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

_FIELDS = "-f --raw-field -F --field"


def request(call: Call) -> None:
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
        call.change_state()
