"""The verdict on some work: done or not, why it stopped, its tests, its cost and the next command.

`cl run`'s closing lines, `cl status` and the report's first screen all give this one.
"""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING, Any

from context_lifecycle.config.paths import SessionPaths, is_safe_id
from context_lifecycle.hosts import registry
from context_lifecycle.record import Record
from context_lifecycle.secrets import redact
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, one_line, timestamp
from context_lifecycle.views import tests_verdict
from context_lifecycle.views.cost import Cost, cost_of, total
from context_lifecycle.views.cycle_table import cycle_cost, cycle_lines, seconds_between
from context_lifecycle.views.document_facts import EarlierWork, Run, description_of, earlier_work_of

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord

# Each phase of a session and each ending of a run: a word or two, and the report's tone for it.
OUTCOMES = {
    "done": ("Done", "checkpoint"),
    "running": ("Running", "worker"),
    "waiting": ("Not started", "event"),
    "resumed": ("Resumed", "event"),
    "stopped": ("Stopped, not marked done", "warning"),
    "exited": ("Stopped, not marked done", "warning"),
    "ended": ("Ended unfinished", "warning"),
    "lease": ("Lease ended", "warning"),
    "revoked": ("Lease revoked", "warning"),
    "cycles": ("Out of cycles", "warning"),
    "deadline": ("Out of time", "warning"),
    "budget": ("Budget spent", "warning"),
    "usage-limit": ("Usage limit", "warning"),
    "blocked": ("Blocked", "block"),
    "no-progress": ("No progress", "block"),
    "interrupted": ("Interrupted", "block"),
    "signal": ("Interrupted", "block"),
    "auth": ("Login failed", "block"),
    "billing": ("Out of credit", "block"),
    "api-error": ("API error", "block"),
}
_SAYS_ENOUGH = ("done", "running", "waiting", "resumed")  # without `Not done` before it
_SENTENCE_CHARACTERS = 400
_ROUNDING_SECONDS = 0.002


class Conclusion(Record):
    session_id: str  # where the work stands: the last of a run's cycles
    ending: str  # a key of OUTCOMES
    why: str
    tests: tests_verdict.TestsVerdict
    cost: Cost  # of the run, if there is one
    whole_cost: Cost  # with the earlier sessions that it continues
    next_command: str
    notes: list[str]
    run: Run | None

    @property
    def outcome(self) -> str:
        return OUTCOMES[self.ending][0]

    @property
    def tone(self) -> str:
        return OUTCOMES[self.ending][1]

    @property
    def headline(self) -> str:
        if self.ending in _SAYS_ENOUGH:
            return self.outcome
        cause = self.outcome.partition(",")[0]
        return f"Not done: {cause if cause[1].isupper() else cause.lower()}"

    @property
    def cost_sentence(self) -> str:
        if self.whole_cost == self.cost:
            return str(self.cost)
        whole = self.whole_cost
        return (
            f"{self.cost}; with earlier sessions, {whole.in_dollars} and {whole.in_tokens} tokens"
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "done": self.ending == "done",
            "outcome": self.outcome,
            "why": self.why,
            "tests": self.tests.result,
            "tests_detail": self.tests.how,
            "usd": self.cost.usd,
            "tokens": self.cost.tokens,
            "is_estimate": self.cost.is_estimate,
            "is_partial": self.cost.lacks_usd or self.cost.lacks_tokens,
            "next": self.next_command,
            "notes": self.notes,
        }


def closing_lines(run: RunRecord, session: Session) -> list[str]:
    """For `cl run`, once the run has ended."""
    past = earlier_work_of(session.paths).replace(run=run.as_json(), is_under_way=False)
    verdict = _conclude(Standing(session.paths), past)
    return [
        f"{verdict.headline}. {verdict.why}".strip(),
        f"Tests {verdict.tests}.",
        f"Cost: {verdict.cost_sentence}.",
        *verdict.notes,
        *(cycle_lines(past.run) if past.run else ()),
        f"Next: {verdict.next_command}",
    ]


def conclusion_of(standing: Standing, index: SessionIndex | None = None) -> Conclusion:
    """`index` lets it see a resume in another clone, at the price of reading every record."""
    paths, past = standing.paths, earlier_work_of(standing.paths)
    if last := _last_cycle(paths, past.run):
        standing, past = Standing(last), earlier_work_of(last).replace(run=past.run)
    name = standing.paths.session_id
    if standing.phase == "waiting" and past.earlier and not past.run:
        return _not_taken_up(name, SessionPaths(paths.anchor, past.earlier[-1]))
    verdict = _conclude(standing, past)
    if index or not standing.has_journal or standing.phase == "resumed":
        later = (index or SessionIndex(paths.anchor)).newest_successor(name)
        if later != name:
            why = f"The work went on in {later}. Before that: {verdict.why or verdict.outcome}"
            command = f"cl status --session {shlex.quote(later)}"
            return verdict.replace(ending="resumed", why=why, next_command=command)
    return verdict


def _last_cycle(paths: SessionPaths, run: Run | None) -> SessionPaths | None:
    """The session in which the run went on to its end, if that is another."""
    name = run["cycles"][-1]["session_id"] if run and run["cycles"] else ""
    last = SessionPaths(paths.anchor, name) if is_safe_id(name) else paths
    return last if last.session_id != paths.session_id and last.exists() else None


def _not_taken_up(name: str, earlier: SessionPaths) -> Conclusion:
    """A resume that started no agent changes nothing about how the work stands."""
    standing, past = Standing(earlier), earlier_work_of(earlier)
    verdict = _conclude(standing, past)
    return verdict.replace(
        session_id=name,
        notes=[*verdict.notes, "It has been resumed, but no agent has started since."],
        next_command=_resume_command(name, standing, past.run).replace(earlier.session_id, name),
    )


def _conclude(standing: Standing, past: EarlierWork) -> Conclusion:
    paths, described = standing.paths, description_of(standing.session)
    run = past.run if past.run and not _went_on_after(past.run, standing) else None
    ending, why = _run_ending(run, past, standing) if run else _session_ending(standing)
    cost, whole_cost = _costs(paths, past.earlier, run)
    return Conclusion(
        session_id=paths.session_id,
        ending=ending,
        why=_sentence(why),
        tests=(run and tests_verdict.of_run(run)) or tests_verdict.of_session(standing, described),
        cost=cost,
        whole_cost=whole_cost,
        next_command=_next_command(ending, standing, run),
        notes=[_sentence(note) for note in _notes(ending, standing, run)],
        run=run,
    )


def _costs(paths: SessionPaths, earlier: list[str], run: Run | None) -> tuple[Cost, Cost]:
    """Of the run, and of the whole line. A clone's checkpoints lack a cycle's last responses."""
    cycles = run["cycles"] if run else []
    costs = {c["session_id"]: cycle_cost(c, run) for c in cycles if run and c["ended"]}
    for name in {*earlier, paths.session_id} - costs.keys():
        costs[name] = cost_of(Standing(SessionPaths(paths.anchor, name)))
    in_run = {cycle["session_id"] for cycle in cycles} if run else costs.keys()
    whole = [costs[name] for name in sorted(costs)]
    return total([costs.get(name, Cost()) for name in sorted(in_run)]), total(whole)


def _went_on_after(run: Run, standing: Standing) -> bool:
    """Whether the session was worked in, finished or reopened after the run had ended."""

    def is_later(at: float) -> bool:
        return (seconds_between(run["ended_at"], timestamp(at)) or 0) > _ROUNDING_SECONDS

    if not run["ended"]:
        return False
    if is_later(standing.worked_until):
        return True
    return is_later(standing.saved.at) and standing.is_done != (run["ended"] == "done")


def _run_ending(run: Run, past: EarlierWork, standing: Standing) -> tuple[str, str]:
    if run["ended"]:
        return run["ended"], run["detail"]
    if past.is_under_way:
        progress = f"{count(len(run['cycles']), 'cycle')} begun, of at most {run['max_cycles']}."
        return "running", run["detail"] or progress
    elsewhere = "" if standing.has_journal else ", or is still at work on another machine"
    return "interrupted", f"`cl run` was killed before it could say how it ended{elsewhere}."


def _session_ending(standing: Standing) -> tuple[str, str]:
    phase = standing.work_phase
    said = (event.text for event in reversed(standing.recent) if event.event == "run_end")
    stopped = next(said, "The agent stopped without saying that the task is done.")
    reasons = {
        "done": "A checkpoint says that the task is finished.",
        "blocked": "; ".join(standing.saved.blockers),
        "revoked": "The lease was revoked.",
        "lease": standing.lease_ending,
        "ended": "The session was ended.",
        "interrupted": "The client crashed or was killed.",
        "stopped": stopped if standing.has_journal else "Its last checkpoint is unfinished.",
    }
    return phase, reasons.get(phase, "")


def _notes(ending: str, standing: Standing, run: Run | None) -> list[str]:
    notes = list(run["advice"]) if run else []
    refused = sum(cycle["refused_calls"] for cycle in run["cycles"]) if run else 0
    refused = refused or sum(event.was_refused for event in standing.recent)
    if refused and not any("refused" in note for note in notes):
        notes.append(f"The client refused to run {count(refused, 'call')}.")
    if run and run["branch"] and ending not in ("done", "running"):
        notes.append(f"The work so far is on the branch {run['branch']}.")
    if ending not in ("done", "blocked"):
        notes += [f"Blocker: {blocker}" for blocker in standing.saved.blockers]
    return notes


def _next_command(ending: str, standing: Standing, run: Run | None) -> str:
    name = shlex.quote(standing.paths.session_id)
    if ending == "running":
        return f"cl log --follow --session {name}"
    if ending != "done":
        return _resume_command(standing.paths.session_id, standing, run)
    if run and run["branch"]:
        return f"git merge {shlex.quote(run['branch'])}"
    return f"cl diff --session {name}" if standing.has_journal else "git log --stat"


def _resume_command(name: str, standing: Standing, run: Run | None) -> str:
    """One that starts an agent, as `cl session resume` does not."""
    if run and run["resume_command"]:
        return str(run["resume_command"])
    runtime = standing.session.totals.runtime or description_of(standing.session).runtime
    hosts = (h for h in registry.records() if (h.name == runtime if runtime else h.is_default))
    program = next((host.program for host in hosts), "COMMAND")
    if standing.phase == "waiting":  # its lease is still unused
        return f"CL_SESSION_ID={shlex.quote(name)} cl run -- {program}"
    return f"cl run --resume --session {shlex.quote(name)} -- {program}"


def _sentence(text: str) -> str:
    text = one_line(redact(text[: _SENTENCE_CHARACTERS * 8]), _SENTENCE_CHARACTERS)
    return text + "." if text[-1:].isalnum() else text
