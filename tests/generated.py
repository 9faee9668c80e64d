"""The files that are generated from the code. `python -m tests.generated` rewrites them."""

import json
from typing import Literal, get_args, get_origin

from context_lifecycle import models
from context_lifecycle.cli.app import FURTHER_PANELS, PANELS, build_command
from context_lifecycle.guard import catalogue
from tests.hosts.promises import PAGE, hosts_page
from tests.project import ROOT

SCHEMAS = {
    "clp_config": models.CLConfig,
    "investigation_capsule": models.InvestigationCapsule,
    "loop_checkpoint": models.LoopCheckpoint,
    "worker_handoff": models.WorkerHandoff,
    "worker_scope": models.WorkerScope,
    "lease": models.Lease,
}
_STORE = "[--store DIR]"
_NOTICE = "<!-- Generated from the code by `python -m tests.generated`. -->\n"


def _schema(model):
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | model.model_json_schema(), indent=2) + "\n"


def _table(heading, rows):
    cells = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in rows)
    lines = [" | ".join(heading), " | ".join("---" for _ in heading), *cells]
    return "".join(f"| {line} |\n" for line in lines)


def _rules():
    def table(rules):
        return _table(("Rule", "What it does"), [(f"`{name}`", rules[name]) for name in rules])

    fixed = ", ".join(f"`{name}`" for name in catalogue.RULES if name in catalogue.FIXED)
    return (
        f"{_NOTICE}# Rules\n\nEvery block and warning ends with its rule's id in brackets. "
        "[Limits](limits.md) says what no rule can see.\n\n"
        f"## The lease\n\n{table(catalogue.LEASE_RULES)}\n"
        f"## Scope, the guards and self-protection\n\n{table(catalogue.RULES)}\n"
        f"`guard.exempt` turns off any rule of this second table except {fixed}.\n"
    )


def commands(command=None, path=()):
    """Each command that can be run, as its words and its Typer command."""
    command = command or build_command()
    children = getattr(command, "commands", {})
    if path and (not children or command.invoke_without_command):
        yield " ".join(path), command
    for name, child in children.items():
        yield from commands(child, (*path, name))


def _is_lease_flag(parameter):
    return getattr(parameter, "rich_help_panel", None) == "Lease"


def _usage(parameter):
    if parameter.param_type_name == "argument":
        text = (parameter.metavar or parameter.name.upper()).strip("[].")
        text += "..." * (parameter.nargs == -1)
    else:
        kind = parameter.type_descriptor.annotation
        choices = "|".join(get_args(kind)) if get_origin(kind) is Literal else ""
        value = "" if parameter.is_flag else parameter.metavar or choices or "VALUE"
        text = f"{(parameter.secondary_opts or parameter.opts)[0]} {value}".strip()
    return text if parameter.required else f"[{text}]"


def _flags(command):
    return [_usage(p) for p in command.params if not getattr(p, "hidden", False)]


def _commands():
    found, sections = dict(commands()), []
    lease = list(filter(_is_lease_flag, found["session start"].params))
    # Flags that several commands share are spelt out once.
    groups = {"LEASE": list(map(_usage, lease)), "WORK": ["[--run NAME]", "[--session ID]"]}
    common = {"[--json]", *groups["LEASE"], *groups["WORK"]}
    for name, one, other in (
        ("RUN", "run", "night"),
        ("NOTES", "capsule new", "capsule update"),
    ):
        shared = set(_flags(found[other])) - common
        groups[name] = [f for f in _flags(found[one]) if f in shared and f.startswith("[--")]
    for panel, names in (PANELS | FURTHER_PANELS).items():
        rows = []
        for path, command in ((p, found[p]) for n in names for p in found if p.split()[0] == n):
            words = [flag for flag in _flags(command) if flag not in ("[--json]", _STORE)]
            for name, flags in groups.items():
                if set(flags) <= set(words):
                    words = [*(word for word in words if word not in flags), f"[{name}]"]
            words.sort(key=lambda word: word.lstrip("[").startswith("-- "))
            purpose = " ".join(command.help.split("\n\n")[0].split())
            rows.append(f"- `{' '.join(['cl', path, *words])}`: {purpose}\n")
        sections.append(f"## {panel}\n\n{''.join(rows)}")
    rows = [f"- `{_usage(p).strip('[]')}`: {p.help}\n" for p in lease]
    sections.append(f"## LEASE\n\n{''.join(rows)}")

    def listed(paths):
        return ", ".join(f"`{path}`" for path in dict.fromkeys(paths))

    no_json = listed(path for path in found if "[--json]" not in _flags(found[path]))
    stores = listed(path.split()[0] for path in found if _STORE in _flags(found[path]))
    meanings = (f"- {name} is `{' '.join(groups[name])}`.\n" for name in groups if name != "LEASE")
    intro = (
        f"`cl COMMAND --help` explains each flag. All take `--json`, except {no_json}. "
        f"Those under {stores} take `--store DIR`.\n\n{''.join(meanings)}"
    )
    return f"{_NOTICE}# Commands\n\n{intro}\n" + "\n".join(sections)


def generated_files():
    schemas = {f".context/schemas/{name}.schema.json": _schema(m) for name, m in SCHEMAS.items()}
    return {
        **schemas,
        "docs/rules.md": _rules(),
        "docs/commands.md": _commands(),
        PAGE: hosts_page(),
    }


if __name__ == "__main__":
    for name, text in generated_files().items():
        (ROOT / name).write_text(text, encoding="utf-8")
