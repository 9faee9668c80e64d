"""What docs/guards.md shows is what the code does."""

import re

from context_lifecycle.config.documents import parse_document
from context_lifecycle.guard.safety.cl_commands import OPEN_COMMANDS
from context_lifecycle.models.config import CLConfig
from context_lifecycle.shell.programs.development import DEVELOPMENT
from tests.project import ROOT

MANUAL = (ROOT / "docs/guards.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"(?s)```(\w+)\n(.*?)\n```", MANUAL))


def test_the_examples_are_real(bench):
    guard = parse_document(EXAMPLES["yaml"], CLConfig, "guards.md").guard.settings()
    assert bench.blocks("sudo sh -c 'terraform -chdir=x apply'", **guard) == ["no-apply"]
    assert EXAMPLES["text"] == bench.verdict("git reset --hard").reason
    assert EXAMPLES["python"] == f'"shfmt": "{DEVELOPMENT["shfmt"]}",'


def test_the_allow_list_is_complete():
    table = MANUAL.partition("| Open to an agent |")[2].partition("\n\n")[0]
    listed = set()
    for commands, subcommands in re.findall(r"\| (`.*) \| (.*) \|", table):
        for command in re.findall(r"`(\w+)`", commands):
            names = re.findall(r"`(\w+)`", subcommands) or [""]
            listed |= {f"{command} {name}".strip() for name in names}
    assert listed == set(OPEN_COMMANDS)
