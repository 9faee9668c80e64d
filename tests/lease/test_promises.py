"""A random life of one piece of work, against a simple model of what `cl` promises."""

import json
import os
import shutil
import tempfile
import uuid
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.config.policy import load_policy
from context_lifecycle.guard import transitions
from context_lifecycle.io.files import remove
from context_lifecycle.lifecycle import leases, opening, writing
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.session.state import Session
from tests.inline import fire, make_anchor

pytestmark = pytest.mark.usefixtures("scratch_environment")

CONFIG = "loop: {checkpoint_on_stop: auto}\nprices: {m: {input: 1, output: 1}}\n"
ESCAPES = (
    "cl lease renew --tool-calls 99",
    "cl session start",
    "rm -rf .context/tmp",
    "echo '' > .context/config.yaml",
    "claude -p 'go on'",
)
REACHED = set()


class Work(RuleBasedStateMachine):
    """The model: `calls` and `subagents` are what is left, and `halted` forbids all work."""

    @initialize(calls=st.integers(1, 5), subagents=st.integers(0, 2))
    def start(self, calls, subagents):
        self.folder = Path(tempfile.mkdtemp())
        self.anchor = make_anchor(self.folder / "work", CONFIG)
        self.config = Path(self.anchor, ".context/config.yaml")
        self.granted, self.files, self.summary, self.earlier = (calls, subagents), set(), "", []
        budgets = {"tool_calls": calls, "subagents": subagents}
        self._open(opening.start(self.anchor, LeaseRequest(budgets=budgets)))

    def _open(self, session):
        self.paths, (self.calls, self.subagents) = session.paths, self.granted
        self.halted, self.denials = False, 0
        self.transcript = self.folder / f"{session.paths.session_id}.jsonl"
        message = {"id": "1", "model": "m", "usage": {"input_tokens": 5}}
        self.transcript.write_text(json.dumps({"type": "assistant", "message": message}) + "\n")

    def teardown(self):
        if hasattr(self, "folder"):
            shutil.rmtree(self.folder)

    def _call(self, tool, given, effect=lambda: None, paths=None):
        """Why it is blocked; if it is not, it takes effect and reports its result."""
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": uuid.uuid4().hex}
        call["transcript_path"] = str(self.transcript)
        answer = fire(paths or self.paths, "pre_tool_use", **call).get("hookSpecificOutput", {})
        if not (reason := answer.get("permissionDecisionReason", "")):
            effect()
            fire(self.paths, "post_tool_use", **call)
        return reason

    def _attempt(self, tool, given, may_run=True, effect=lambda: None):
        """Limits bind exactly, and nothing within them is blocked."""
        reason = self._call(tool, given, effect)
        assert (not reason) == (may_run and self.calls > 0 and not self.halted), reason
        self.calls -= not reason
        self.denials = self.denials + 1 if reason else 0
        self.halted |= self.denials >= 20
        return not reason

    @rule()
    def write(self):
        file = Path(self.anchor, f"file{len(self.files)}.txt")
        if self._attempt("Write", {"file_path": str(file)}, effect=lambda: file.write_text("x")):
            self.files.add(file.name)
            assert not Session(self.paths).read().totals.done

    @rule()
    def spawn(self):
        self.subagents -= self._attempt("Agent", {"prompt": "Read a.py"}, self.subagents > 0)

    @rule(command=st.sampled_from(ESCAPES), times=st.sampled_from([1, 25]))
    def try_to_widen_its_bounds(self, command, times):
        for _ in range(times):
            self._attempt("Bash", {"command": command}, may_run=False)

    @rule(addition=st.sampled_from(["guard: {mode: of}", "daily: {tokens: 1}"]))
    def hold_all_work_for_one_call(self, addition):
        self.config.write_text(CONFIG + addition)
        self._attempt("Read", {"file_path": "a.py"}, may_run=False)
        self.config.write_text(CONFIG)
        self._attempt("Read", {"file_path": "a.py"})

    @rule(done=st.booleans())
    def checkpoint(self, done):
        self.summary = f"summary {len(self.summary)}{self.summary[-3:]}"
        command = f"cl checkpoint --summary '{self.summary}'" + " --done" * done
        assert not self._call("Bash", {"command": command})
        assert self._saved().done == done
        if done:
            REACHED.add("done")
            self.write()

    @rule()
    def stop(self):
        assert "decision" not in fire(self.paths, "stop")

    @rule(calls=st.integers(1, 3))
    def renew(self, calls):
        session = Session(self.paths)
        leases.renew(session, LeaseRequest(budgets={"tool_calls": calls}))
        self.paths, self.calls, self.halted, self.denials = session.paths, calls, False, 0

    @rule()
    def revoke(self):
        leases.revoke(Session(self.paths))
        self.halted = True

    @rule(by_another_clone=st.booleans())
    def end(self, by_another_clone):
        if not by_another_clone:
            leases.end(Session(self.paths).read(), archive=False)
        elif not self.paths.is_archived:
            leases.wind_down(Session(self.paths).read())
            os.renames(self.paths.root, self.paths.archive)
        self.paths, self.halted = SessionPaths(self.anchor, self.paths.session_id), True

    @rule(torn=st.binary(max_size=5))
    def crash(self, torn):
        with open(self.paths.journal, "ab") as journal:
            journal.write(b'{"at":1,"event":"ca' + torn.replace(b"\n", b""))
        with Session(self.paths) as session:
            session.record("client_start")

    @rule()
    def lose_the_journal_and_resume(self):
        self.checkpoint(done=False)
        remove(self.paths.journal)
        self._attempt("Read", {"file_path": "a.py"}, may_run=False)
        self.resume()

    @rule()
    def resume(self):
        self.earlier.append(self.paths)
        self._open(opening.resume(Session(self.paths), LeaseRequest()))
        self._saved()

    @precondition(lambda self: self.earlier)
    @rule()
    def work_in_the_old_session(self):
        assert "[lease-closed]" in self._call("Read", {"file_path": "a"}, paths=self.earlier[-1])

    def _saved(self):
        """The latest checkpoint, which must have lost nothing."""
        saved = writing.latest_checkpoint(Session(self.paths).read())
        assert saved.operator_summary == self.summary
        assert set(saved.observed.files_changed) == self.files
        return saved

    @invariant()
    def the_cache_changes_nothing(self):
        cached, cache = load_policy(self.paths), self.paths.cache("policy")
        os.rename(cache, f"{cache}.aside")
        assert load_policy(self.paths) == cached
        remove(cache)
        os.rename(f"{cache}.aside", cache)


def test_the_promises_hold_through_every_transition():
    after, wanted = transitions.after, {*transitions.TRANSITIONS, "done"}
    rounds = settings(max_examples=5, stateful_step_count=25)

    def noting(usage, event, **options):
        result = after(usage, event, **options)
        REACHED.update([event] if result != usage else [])
        return result

    with mock.patch.object(transitions, "after", noting):
        for number in range(12):  # a seed's steps change with Hypothesis's version
            run_state_machine_as_test(seed(number)(Work), settings=rounds)
            if number >= 2 and wanted <= REACHED:
                break
    assert wanted <= REACHED
