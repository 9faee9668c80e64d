"""An invented night of work, written straight into journals: too long to run through hooks."""

import json
import random
import time
import zlib

from context_lifecycle.session.journal import JOURNAL_FORMAT

FILES = [f"src/billing/{name}.py" for name in ("invoice", "tax", "rounding", "export", "ledger")]
BLOCKS = [
    ("git push --force origin main", "A forced push can discard other people's commits."),
    ("cat .env", ".env holds secrets."),
]


class Journal:
    """Replaces a session's journal with one whose clock the test sets."""

    def __init__(self, project, session, at):
        self.path = project.root / f".context/tmp/sessions/{session}/journal.jsonl"
        self.at, self.lines = at, []
        self.totals = {"format": JOURNAL_FORMAT, "started_at": at, "runtime": "claude"}
        self.add("start")

    def add(self, event, after=0.0, **fields):
        self.at = round(self.at + after, 3)
        self.totals |= {"lines": len(self.lines) + 1, "at": self.at}
        entry = {"at": self.at, "event": event, **fields, "totals": self.totals}
        self.lines.append(json.dumps(entry, separators=(",", ":")) + "\n")

    def call(self, tool, text, output="ok", *, after=1.0, outcome="result", **fields):
        digest = f"{zlib.crc32(text.encode()):08x}"
        call = {"call": f"toolu_{len(self.lines):024}", "digest": digest, "tool": tool}
        self.totals["tool_calls"] = self.totals.get("tool_calls", 0) + bool(outcome)
        self.add("call", after, **call, input=text, **{"decision": "allow", **fields})
        if outcome:
            self.add(outcome, 0.2, **call, input=text, output=output)

    def block(self, command, reason, **options):
        said = f"ContextGuard: {reason}"
        self.call("Bash", command, outcome=None, decision="block", reason=said, **options)

    def save(self):
        self.path.write_text("".join(self.lines))


def work(journal, root, calls, seed=0):
    """About 20 seconds a call, with failures, blocks, compactions and checkpoints."""
    dice, totals, context = random.Random(seed), journal.totals, 18_000
    for number in range(1, calls + 1):
        context += dice.choice([150, 300, 500, 900, 2_600])
        totals["tokens"] = totals.get("tokens", 0) + context
        totals |= {"context_tokens": context, "cache_read_tokens": int(totals["tokens"] * 0.9)}
        file, roll, after = dice.choice(FILES), dice.random(), dice.uniform(3, 36)
        if number % 170 == 0:
            journal.block(*dice.choice(BLOCKS), after=after)
        elif roll < 0.02:
            failure = f"Exit code 1\nFAILED tests/test_tax.py::test_case_{number} - assert 19 == 20"
            journal.call("Bash", "pytest -q", failure, after=after, outcome="failure")
        elif roll < 0.25:
            journal.call("Edit", file, "", after=after, writes=[f"{root}/{file}"])
        else:
            lines = f"{number}    total = Decimal(amount).quantize(CENT)\n" * 4
            journal.call("Bash", f"sed -n '{number},+4p' {file}", lines, after=after, kind="shell")
        if number % 110 == 0:
            saved = {"checkpoint_id": f"chk-{number}", "text": f"Saved after {number} calls."}
            journal.add("checkpoint", 1, saved_by="command", **saved)
        if context > 160_000:
            journal.add("compaction", 5, source="auto")
            context = 24_000


def long_session(project, observations):
    """A session whose journal has about that many lines: a call and its result are two."""
    session = project.start("--task", "Move billing from floats to Decimal", "--tool-calls", 10**6)
    calls = observations // 2
    journal = Journal(project, session, time.time() - calls * 25)
    work(journal, project.root, calls)
    journal.save()
    return session
