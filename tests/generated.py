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


def _commands():
    found, sections = dict(commands()), []
    for panel, names in (PANELS | FURTHER_PANELS).items():
        rows = []
        for path, command in ((p, found[p]) for n in names for p in found if p.split()[0] == n):
            shown = [p for p in command.params if not getattr(p, "hidden", False)]
            words = ["[LEASE]" if _is_lease_flag(p) else _usage(p) for p in shown]
            usage = " ".join(["cl", path, *dict.fromkeys(words)])
            rows.append((f"`{usage}`", " ".join(command.help.split("\n\n")[0].split())))
        sections.append(f"## {panel}\n\n{_table(('Command', 'Purpose'), rows)}")
    lease = filter(_is_lease_flag, found["session start"].params)
    rows = [(f"`{_usage(p).strip('[]')}`", p.help) for p in lease]
    sections.append(f"## LEASE\n\n{_table(('Flag', 'Meaning'), rows)}")
    intro = "`cl COMMAND --help` explains each flag. [Reference](reference.md) has the exit codes."
    return f"{_NOTICE}# Commands\n\n{intro}\n\n" + "\n".join(sections)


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
