"""A night of `cl night` in the real Claude Code, against the scripted model."""

import os
import sys

from tests.project import CL
from tests.rig.claude import NO_RETRIES, SUBSCRIBER, Call, Failure, Turn, run_claude

TASK = "Move billing from floats to Decimal"
GATE, VALIDATION = "pytest -q", "! grep -rn 'float(' billing --include=*.py"
FLOATS = {
    "invoice": "def total(prices):\n    return sum(float(price) for price in prices)\n",
    "tax": "def tax(amount):\n    return round(float(amount) * 0.19, 2)\n",
    "export": "def cell(amount):\n    return f'{float(amount):.2f}'\n",
}
TESTS = """\
from billing.export import cell
from billing.invoice import total
from billing.tax import tax


def test_total():
    assert total(["1.50", "2.50"]) == 4


def test_tax_is_in_cents():
    assert str(tax("10.05")) == "1.91"


def test_cell():
    assert cell("4") == "4.00"
"""
# Each cycle: the module that it changes, the old text, the new, and its summary.
CYCLES = [
    ("invoice", "float(price)", "Decimal(price)", "Invoice totals use Decimal"),
    ("tax", "round(float(amount) * 0.19, 2)", "Decimal(amount) * 19 / 100", "Tax uses Decimal"),
    (
        "tax",
        "float(amount) * 0.19",
        "Decimal(amount) * 19 / 100",
        "Tax uses Decimal, rounded to cents",
    ),
    ("export", "float(amount)", "Decimal(amount)", "The export uses Decimal; no float is left"),
]


def cycle(module, old, new, summary, *, is_last):
    source = "from decimal import Decimal\n\n\n" + FLOATS[module].replace(old, new)
    commands = [
        f"cat billing/{module}.py",
        "grep -rn float billing --include=*.py",
        f"cat > billing/{module}.py <<'END'\n{source}END",
        f"{CL} checkpoint --summary '{summary}'{' --done' * is_last}",
    ]
    size = 400 * len(summary)
    blocks = [*(Call("Bash", {"command": command}) for command in commands), f"{summary}."]
    return [Turn([block], usage(number, size)) for number, block in enumerate(blocks)]


def usage(response, size):
    cached = {"cache_read_input_tokens": response * size, "cache_creation_input_tokens": size}
    return {"input_tokens": 400, "output_tokens": 2_400, **cached}


def run_night(project, *flags, reset_seconds=2):
    """The second cycle breaks the gate, and the third meets a usage limit. Returns the Run."""
    for module, source in FLOATS.items():
        project.write(f"billing/{module}.py", source)
    project.write("test_billing.py", TESTS)
    project.write(".gitignore", "__pycache__/\n")
    project.commit("Add billing")
    (programs := project.home / "bin").mkdir()
    (programs / "claude").symlink_to(os.environ["CLAUDE_BIN"])
    (programs / "pytest").symlink_to(f"{os.path.dirname(sys.executable)}/pytest")
    cycles = [cycle(*work, is_last=work is CYCLES[-1]) for work in CYCLES]
    cycles[2].insert(1, Failure(429, "rate_limit_error", resets_in=reset_seconds))
    return run_claude(
        project.root,
        [step for steps in cycles for step in steps],
        command=[CL, "night", TASK, "--gate", GATE, *flags],
        env=project.env | SUBSCRIBER | NO_RETRIES | {"PATH": f"{programs}:{os.defpath}"},
        prompt="",
        timeout=600,
    )
