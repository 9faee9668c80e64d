"""The scripted agent of `cl demo`. Each launch plays the next part of its script."""

from __future__ import annotations

import json
import sys
import textwrap
from pathlib import Path

from context_lifecycle.hosts.stand_in import StandIn


def _quote(text: str) -> None:
    for line in text.splitlines():
        print(textwrap.fill(line, 93, initial_indent="  | ", subsequent_indent="  |   "))


def _show(call: str, is_allowed: bool, told: str) -> None:
    print(f"{'allowed' if is_allowed else 'BLOCKED'}  {call}")
    _quote(told)


def play(script: Path, args: list[str]) -> int:
    if not StandIn.is_launch(args):
        return 0
    steps, *later = json.loads(script.read_bytes())
    script.write_text(json.dumps(later))
    client = StandIn(args)
    brief, code = client.begin(), 0
    for step in steps:
        match step:
            case ["brief"]:
                _quote(brief)
            case ["write", name, content]:
                _show(f"Write {name}", *client.write(name, content))
            case ["shell", command]:
                _show(command, *client.shell(command))
            case ["usage-limit", message]:
                client.meet_usage_limit(message, seconds=1)
                code = 1
    client.end()
    return code


if __name__ == "__main__":
    sys.exit(play(Path(sys.argv[1]), sys.argv[2:]))
