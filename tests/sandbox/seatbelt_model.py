"""Reads a Seatbelt profile as Seatbelt is documented to: the last rule that matches wins.

As a program it stands in for `sandbox-exec -f PROFILE COMMAND...`, and enforces with bubblewrap
what it read. That tests all that `cl` does around Seatbelt, and not Seatbelt.
"""

import os
import re
import sys
from fnmatch import fnmatch
from pathlib import Path


def parse(text):
    stack = [[]]
    for token in re.findall(r'"(?:\\.|[^"\\])*"|[()]|[^\s()]+', text, re.DOTALL):
        if token == "(":
            stack.append([])
        elif token == ")":
            stack[-2].append(stack.pop())
        else:
            is_text = token.startswith('"')
            stack[-1].append(re.sub(r"\\(.)", r"\1", token[1:-1]) if is_text else token)
    [[version, *rules]] = stack
    assert version == ["version", "1"]
    return rules


def matches(condition, target):
    match condition:
        case ["subpath", path]:
            return f"{target}/".startswith(f"{path}/")
        case ["literal", path]:
            return target == path
        case ["remote", "unix-socket", path]:
            return matches(path, target)
        case ["remote", "ip", address]:
            return fnmatch(target, address) and not target.startswith("/")
    raise ValueError(condition)


def allows(rules, operation, target):
    verdicts = [
        verdict
        for verdict, named, *conditions in rules
        if named == "default" or fnmatch(operation, named)
        if all(matches(condition, target) for condition in conditions)
    ]
    return verdicts[-1] == "allow"


def main(flag, profile, *command):
    assert flag == "-f"
    rules = parse(Path(profile).read_text())
    words = ["--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/"]
    words += ["--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"]
    for path in sorted({rule[2][1] for rule in rules if rule[2:] and rule[2][0] == "subpath"}):
        if not allows(rules, "file-read-data", path):
            words += ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
        elif path != "/dev":
            is_open = allows(rules, "file-write-data", path)
            words += ["--bind-try" if is_open else "--ro-bind-try", path, path]
    # A read-only mount lets a named pipe through, and Seatbelt does not.
    pipe = os.path.realpath(f"{os.path.dirname(profile)}/relay/requests")
    if os.path.exists(pipe) and not allows(rules, "file-write-data", pipe):
        words += ["--ro-bind", os.devnull, pipe]
    words += ["--unshare-net"] * (not allows(rules, "network-outbound", "elsewhere:443"))
    os.execvp("bwrap", ["bwrap", *words, "--", *command])


if __name__ == "__main__":
    main(*sys.argv[1:])
