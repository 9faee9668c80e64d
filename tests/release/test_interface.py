"""What programs are written against. Names are added to `interface.txt`, and never removed."""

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
    for name, kind in vars(errors).items():
        if inspect.isclass(kind):
            yield f"python context_lifecycle.errors.{name}: exit={errors.exit_code(kind())}"


def _members(thing):
    if inspect.isfunction(thing):
        names = inspect.signature(thing).parameters
    elif issubclass(thing, BaseModel):
        names = thing.model_fields
    elif issubclass(thing, Record) or dataclasses.is_dataclass(thing):
        names = inspect.get_annotations(thing)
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


def test_nothing_that_was_released_is_gone_and_nothing_new_is_unpinned(repo):
    lines = [line.strip() for line in (*python_names(), *command_flags(), *json_keys(repo))]
    (repo.home / "interface.txt").write_text("\n".join(lines) + "\n")
    now, pinned = words_by_subject(lines), words_by_subject(PINNED)
    gone = {
        s: words - now.get(s, set())
        for s, words in pinned.items()
        if s not in now or words - now[s]
    }
    assert gone == {}
    assert now == pinned, f"pin the additions: see {repo.home / 'interface.txt'}"
