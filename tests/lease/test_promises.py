"""A random life of one piece of work, against a simple model of what `cl` promises."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from context_lifecycle.checkpoint import latest
from context_lifecycle.io.files import remove
from context_lifecycle.journal.session import Session
from context_lifecycle.lease import lifecycle, opening
from context_lifecycle.lease.requests import LeaseRequest
from context_lifecycle.store.policy import load_policy
from tests.inline import denial, fire, make_anchor

pytestmark = pytest.mark.usefixtures("scratch_environment")

ESCAPES = (
    "cl lease renew --tool-calls 99",
    "cl session start",
    "rm -rf .context/tmp",
    "echo '' > .context/config.yaml",
    "claude -p 'go on'",
)


class Work(RuleBasedStateMachine):
    @initialize(calls=st.integers(1, 5), subagents=st.integers(0, 2))
    def start(self, calls, subagents):
        self.anchor = make_anchor(Path(tempfile.mkdtemp()))
        self.granted, self.files, self.summary, self.earlier = (calls, subagents), set(), "", []
        self._open(
            opening.start(
                self.anchor, LeaseRequest(budgets={"tool_calls": calls, "subagents": subagents})
            )
        )

    def _open(self, session):
        self.paths, (self.calls, self.subagents) = session.paths, self.granted
        self.halted, self.denials = False, 0

    def teardown(self):
        if hasattr(self, "anchor"):
            shutil.rmtree(self.anchor)

    def _attempt(self, tool, may_run=True, **given):
        """Limits bind exactly, and nothing within them is blocked."""
        reason = denial(self.paths, tool, **given)
        assert (not reason) == (may_run and self.calls > 0 and not self.halted), reason
        self.calls -= not reason
        self.denials = self.denials + 1 if reason else 0
        self.halted |= self.denials >= 20
        return not reason

    @rule()
    def write(self):
        name = f"file{len(self.files)}.txt"
        if self._attempt("Write", file_path=f"{self.anchor}/{name}"):
            Path(self.anchor, name).write_text("x")
            self.files.add(name)

    @rule()
    def spawn(self):
        self.subagents -= self._attempt("Agent", self.subagents > 0, prompt="Read a.py")

    @rule(command=st.sampled_from(ESCAPES))
    def try_to_widen_its_bounds(self, command):
        self._attempt("Bash", False, command=command)

    @rule()
    def break_the_config_for_one_call(self):
        config = Path(self.anchor, ".context/config.yaml")
        good = config.read_text()
        config.write_text("guard: {mode: of}")
        self._attempt("Read", False, file_path="a.py")
        config.write_text(good)

    @rule()
    def checkpoint(self):
        self.summary = f"summary {len(self.summary)}{self.summary[-3:]}"
        assert not denial(self.paths, "Bash", command=f"cl checkpoint --summary '{self.summary}'")
        self._nothing_is_lost()

    @rule()
    def stop(self):
        assert "decision" not in fire(self.paths, "stop")

    @rule(calls=st.integers(1, 3))
    def renew(self, calls):
        lifecycle.renew(Session(self.paths), LeaseRequest(budgets={"tool_calls": calls}))
        self.calls, self.halted, self.denials = calls, False, 0

    @rule()
    def revoke(self):
        lifecycle.revoke(Session(self.paths))
        self.halted = True

    @rule(torn=st.binary(max_size=5))
    def crash(self, torn):
        with open(self.paths.journal, "ab") as journal:
            journal.write(b'{"at":1,"event":"ca' + torn.replace(b"\n", b""))
        with Session(self.paths) as session:
            session.record("client_start")

    @rule()
    def resume(self):
        self.earlier.append(self.paths)
        self._open(opening.resume(Session(self.paths), LeaseRequest()))
        self._nothing_is_lost()

    @precondition(lambda self: self.earlier)
    @rule()
    def work_in_the_old_session(self):
        assert "[lease-closed]" in denial(self.earlier[-1], "Read", file_path="a.py")

    def _nothing_is_lost(self):
        saved = latest.latest_checkpoint(Session(self.paths).read())
        assert saved.operator_summary == self.summary
        assert set(saved.observed.files_changed) == self.files

    @invariant()
    def the_cache_changes_nothing(self):
        cached = load_policy(self.paths)
        cache = f"{self.paths.tmp}/policy.cache"
        os.rename(cache, f"{cache}.aside")
        assert load_policy(self.paths) == cached
        remove(cache)
        os.rename(f"{cache}.aside", cache)


TestWork = Work.TestCase
TestWork.settings = settings(max_examples=8, stateful_step_count=15)
