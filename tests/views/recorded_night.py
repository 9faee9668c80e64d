"""Nights as the loop leaves them, with real commits and sessions but no client."""

import json
import time

from context_lifecycle.config.paths import RunPaths, SessionPaths
from context_lifecycle.models.run import Checked, Counts, CycleRecord, Review, RunRecord
from context_lifecycle.session.runs import save_run
from context_lifecycle.text import timestamp
from tests.views.night import Journal, work

MODULES = ("invoice", "tax", "rounding", "export", "ledger")
FAILURE = (
    "\x1b[31mFAILED\x1b[0m tests/test_tax.py::test_tax_is_in_cents - assert '1.9095' == '1.91'\n"
    "\x1b[31m1 failed\x1b[0m, 221 passed in 3.20s"
)


class Night:
    """A run on the branch `cl/NAME` of the project, with a working copy. Call `end` or `save`."""

    def __init__(self, project, name, task="Move billing from floats to Decimal", **fields):
        self.project, self.at = project, time.time() - 8 * 3_600
        self.copy = project.home / "copies" / project.root.name / name
        base = project.git("rev-parse", "HEAD").strip()
        project.git("clone", "-q", ".", self.copy)
        project.git("branch", f"cl/{name}")
        self.run = RunRecord(
            name=name,
            run_id=f"run-{time.time_ns()}",
            task=task,
            max_cycles=12,
            **dict.fromkeys(("anchor", "repo"), str(project.root)),
            base=base,
            tip=base,
            base_branch="main",
            branch=f"cl/{name}",
            worktree=str(self.copy),
            gate_command="pytest -q",
            resume_command=f"cl night --resume --run {name}",
            started_at=timestamp(self.at),
            before=Checked(gate="passed", tests=Counts(passed=216)),
        ).model_copy(update=fields)

    def git(self, *args):
        return self.project.git("-C", self.copy, *args).strip()

    def cycle(self, summary, files, *, kept=True, passed=216, calls=0, done=False, **fields):
        """`files` gives each file's new content, or None to delete it."""
        run, project, began = self.run, self.project, self.at
        session = (
            project.resume(run.session_id) if run.cycles else project.start("--task", run.task)
        )
        project.checkpoint(summary, *["--done"] * done)
        project.leave()
        if calls:
            journal = Journal(project, session, began)
            work(journal, self.copy, calls, seed=len(run.cycles))
            journal.save()
        link = {"name": run.name, "run_id": run.run_id}
        project.write(SessionPaths(run.anchor, session).run_link, json.dumps(link))
        for name, content in files.items():
            (path := self.copy / name).parent.mkdir(parents=True, exist_ok=True)
            data = content.encode() if isinstance(content, str) else content
            path.unlink() if content is None else path.write_bytes(data)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", summary)
        commit, self.at = self.git("rev-parse", "HEAD"), began + calls * 25 + 60
        tests = Counts(passed=passed, failed=not kept)
        cycle = {
            "number": len(run.cycles) + 1,
            "session_id": session,
            "runtime": "claude",
            "started_at": timestamp(began),
            "ended_at": timestamp(self.at),
            "ended": "exited",
            "summary": summary,
            "files": list(files),
            "tokens": 410_000,
            "usd": 0.5,
            "kept": kept,
            "tests": tests,
            "start_commit": run.tip,
            **({"gate": "passed", "commit": commit} if kept else {}),
            **({} if kept else {"gate": "failed", "gate_output": FAILURE, "undone_commit": commit}),
        }
        run.cycles.append(CycleRecord(**cycle | fields))
        run.session_id = session
        if run.cycles[-1].commit:
            project.git("fetch", "-q", self.copy, f"HEAD:{run.branch}")
            run.tip, run.now = commit, Checked(gate="passed", tests=tests)
        else:
            self.git("reset", "-q", "--hard", run.tip)
        return self

    def tell(self, text):
        self.save()
        with (
            self.project.inside(),
            open(RunPaths(self.run.anchor, self.run.name).told, "a") as file,
        ):
            file.write(json.dumps({"at": self.at, "text": text}) + "\n")

    def end(self, ended="done", **fields):
        return self.save(ended=ended, ended_at=timestamp(self.at), **fields)

    def save(self, **fields):
        self.run = RunRecord(**self.run.model_dump() | fields)
        self.run.usd = sum(part.usd or 0 for part in (*self.run.cycles, *self.run.reviews))
        with self.project.inside():
            save_run(self.run)
        return self


def module(name, number="float", digits=2):
    head = "from decimal import Decimal\n\n" if number == "Decimal" else ""
    return f'''\
"""The {name} of an order."""

{head}from billing.rates import rate_for


def {name}(order, token):
    token = token or order.token
    amount = sum({number}(line.price) * line.quantity for line in order.lines)
    return round(amount * {number}(rate_for(order.country, "{name}")), {digits})
'''


def cases(name):
    return f"""\
from billing.{name} import {name}


def test_{name}_is_in_cents(order):
    assert str({name}(order, None)) == "1.91"
"""


def twelve_cycles(project, calls=0):
    """A night with an undone cycle, a resume in another client, a review and a long lock file."""
    for name in MODULES:
        project.write(f"billing/{name}.py", module(name))
    project.write("billing/floats.py", "def to_cents(amount):\n    return int(amount * 100)\n")
    project.commit("Add billing")
    night, lock = Night(project, "decimal"), "".join(f"package-{n} = {n}\n" for n in range(5_000))

    def port(name, digits=2):
        return {f"billing/{name}.py": module(name, "Decimal", digits)}

    steps = [
        ("Invoice totals use Decimal", port("invoice")),
        ("Tax uses Decimal", port("tax", 4)),
        ("Tax uses Decimal, rounded to cents", port("tax")),
        ("Cover tax with tests", {"tests/test_tax.py": cases("tax")}),
        ("Rounding uses Decimal", port("rounding", 3)),
        ("Lock the new version of babel", {"uv.lock": lock}),
        ("The export uses Decimal", port("export")),
        ("The ledger uses Decimal", port("ledger")),
        ("Cover the ledger with tests", {"tests/test_ledger.py": cases("ledger")}),
        ("Remove the float helpers", {"billing/floats.py": None}),
        ("No float is left in billing", {"tests/test_export.py": cases("export")}),
        ("Round to cents everywhere, as the review asked. No float is left.", port("rounding")),
    ]
    for number, (summary, files) in enumerate(steps, 1):
        if number == 7:
            night.end("deadline").tell("Keep the CSV columns as they are.")
            night.at += 3_600
        fields = {"kept": number != 2, "passed": 217 + 3 * number, "done": number == 12}
        night.cycle(
            summary, files, calls=calls, runtime="claude" if number < 7 else "codex", **fields
        )
    review = {"runtime": "codex", "ended_at": timestamp(night.at), "usd": 0.12, "tokens": 90_000}
    finding = "billing/rounding.py rounds to three digits, so totals can be off by a cent."
    return night.end(
        reviews=[
            Review(cycle=11, verdict="objected", findings=[finding], **review),
            Review(cycle=12, verdict="approved", summary="It does what was asked.", **review),
        ]
    )
