"""The names, flags and JSON keys that a release has documented still exist."""

import dataclasses
import importlib
import inspect
import json

from pydantic import BaseModel

from context_lifecycle import errors
from context_lifecycle.record import Record
from tests.generated import commands
from tests.project import DATA

PINNED = set((DATA / "interface.txt").read_text().splitlines())
# Run in this order. Each is pinned with its exit code and the keys of its JSON.
SCRIPT = """\
init
preset list
session start --tool-calls 9 --task port
session show
checkpoint --summary half
capsule show
status
brief
log
explain ls
lease renew
handoff issue --task look
handoff list
session list
graph
report --output page.html
check
trust
manifest add here
manifest list
session resume
lease revoke
session end
session prune
migrate
memory add pnpm --type project --description Use-pnpm
memory list
memory recall pnpm
memory check
lesson add Pin-it --source README.md --evidence README.md --when a --not-when b --benefit c
lesson list
lesson ask anything
role route fix-the-tests
uninstall
session start --require-clean
session start --tool-calls 0
session start ./nowhere
session start --shell"""


def python_names():
    for name in ("context_lifecycle", "context_lifecycle.models", "context_lifecycle.hooks"):
        module = importlib.import_module(name)
        for public in module.__all__:
            yield f"python {name}.{public}{_members(getattr(module, public))}"
    yield from (f"python context_lifecycle.errors.{name}:" for name in vars(errors))


def _members(thing):
    if inspect.isfunction(thing):
        names = inspect.signature(thing).parameters
    elif issubclass(thing, BaseModel):
        names = thing.model_fields
    elif issubclass(thing, Record) or dataclasses.is_dataclass(thing):
        names = [*inspect.get_annotations(thing), *vars(thing)]
    else:
        names = ()
    return ": " + " ".join(names)


def command_flags():
    for path, command in commands():
        options = (p for p in command.params if p.param_type_name == "option")
        yield f"flags {path}: " + " ".join(o for p in options for o in (*p.opts, *p.secondary_opts))


def json_keys(repo):
    for line in SCRIPT.splitlines():
        result = repo.quick(*line.split(), "--json", code=None)
        data = json.JSONDecoder().raw_decode(result.stdout or "{}")[0]
        if line.startswith(("session start", "session resume")) and data:
            repo.enter(data)
        yield f"json {line}: " + " ".join([f"exit={result.returncode}", *_keys(data)])


def _keys(data, prefix=""):
    if isinstance(data, list):
        return _keys(data[0], f"{prefix}[].") if data else []
    if not isinstance(data, dict) or prefix.count(".") > 2:
        return []
    return [k for key in data for k in (prefix + key, *_keys(data[key], f"{prefix}{key}."))]


def words_by_subject(lines):
    return {line.partition(":")[0]: set(line.partition(":")[2].split()) for line in lines}


def test_nothing_that_was_documented_is_gone(repo):
    now = words_by_subject([*python_names(), *command_flags(), *json_keys(repo)])
    pinned = words_by_subject(PINNED)
    assert set(pinned) - set(now) == set()
    assert {s: words - now[s] for s, words in pinned.items() if words - now[s]} == {}
