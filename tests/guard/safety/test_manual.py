"""What docs/guards.md and CONTRIBUTING.md show is what the code does."""

import re

from context_lifecycle.config.documents import parse_document
from context_lifecycle.guard.safety.cl_commands import OPEN_COMMANDS
from context_lifecycle.models.config import CLConfig
from context_lifecycle.shell.programs.development import DEVELOPMENT
from tests.project import ROOT

MANUAL = (ROOT / "docs/guards.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"(?s)```(\w+)\n(.*?)\n```", MANUAL))
CONTRIBUTING = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")


def test_the_examples_are_real(bench):
    guard = parse_document(EXAMPLES["yaml"], CLConfig, "guards.md").guard.settings()
    assert bench.blocks("sudo sh -c 'terraform -chdir=x apply'", **guard) == ["no-apply"]
    assert EXAMPLES["text"] == bench.verdict("git reset --hard").reason
    assert f'\n"shfmt": "{DEVELOPMENT["shfmt"]}",\n' in CONTRIBUTING


def test_the_allow_list_is_complete():
    items = MANUAL.partition("an allow-list too.\n\n")[2].partition("\n\n")[0]
    listed = {
        f"{command} {name}".strip()
        for command, names in re.findall(r"`(\w+) ?([\w|]*)`", items)
        for name in names.split("|")
    }
    assert listed == set(OPEN_COMMANDS)
