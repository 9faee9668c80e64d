"""The summary of a run or a session: how it stands, what to read first, and what to run next.

The closing lines, `cl status`, its JSON and the report all show this one. A row that is added to
`_run_facts` appears in each of them.
"""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from context_lifecycle.config.paths import RunPaths, SessionPaths, is_safe_id
from context_lifecycle.hosts import registry
from context_lifecycle.io.files import read_json_lines
from context_lifecycle.io.git import current_branch
from context_lifecycle.io.processes import is_running
from context_lifecycle.record import Record
from context_lifecycle.secrets import redact
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.runs import is_under_way, run_of
from context_lifecycle.session.standing import Standing
from context_lifecycle.text import count, one_line
from context_lifecycle.views import tests_verdict
from context_lifecycle.views.cost import Cost, copy_bytes, cost_of, part_cost, run_cost, total
from context_lifecycle.views.document_facts import description_of, earlier_sessions
from context_lifecycle.views.gauges import duration, moment, windows_use
from context_lifecycle.views.live import activity_lines
from context_lifecycle.workspace.branch_state import conflicts, discarded_below, state_of

if TYPE_CHECKING:
    from context_lifecycle.models.run import CycleRecord, RunRecord
    from context_lifecycle.workspace.branch_state import RunState

# The words and the tone for each ending of a run and each phase of a session.
OUTCOMES = {
    "done": ("Done", "good"),
    "running": ("Running", "busy"),
    "waiting": ("Not started", "quiet"),
    "resumed": ("Resumed", "quiet"),
    "unverified": ("Unverified", "warning"),
    "stopped": ("Stopped, not marked done", "warning"),
    "exited": ("Stopped, not marked done", "warning"),
    "ended": ("Ended unfinished", "warning"),
    "lease": ("Lease ended", "warning"),
    "revoked": ("Lease revoked", "warning"),
    "cycles": ("Out of cycles", "warning"),
    "deadline": ("Out of time", "warning"),
    "budget": ("Budget spent", "warning"),
    "usage-limit": ("Usage limit", "warning"),
    "blocked": ("Blocked", "bad"),
    "no-progress": ("No progress", "bad"),
    "interrupted": ("Interrupted", "bad"),
    "signal": ("Interrupted", "bad"),
    "auth": ("Login failed", "bad"),
    "billing": ("Out of credit", "bad"),
    "api-error": ("API error", "bad"),
}
# The same for each state of a run.
STATES = {
    "running": ("Running", "busy"),
    "ready": ("Ready to merge", "good"),
    "attention": ("Needs attention", "warning"),
    "merged": ("Merged", "quiet"),
    "discarded": ("Discarded", "quiet"),
}
_SAYS_ENOUGH = ("done", "running", "waiting", "resumed")  # without `Not done` before it
_REVIEWS = {"approved": "approved", "objected": "objected to", "none": "gave no verdict on"}
_PRIVATE_KEYS = {  # of a run, a cycle or a review
    *("schema_version", "seal", "process", "flags", "lease", "client_args", "no_sandbox"),
    *("commits", "check_places", "list_process", "baseline", "used", "counted_from"),
}
_SENTENCE_CHARACTERS = 1_000
_ROUNDING_SECONDS = 0.002


class Fact(NamedTuple):
    label: str
    text: str
    tone: str = ""


class Summary(Record):
    run: RunRecord | None = None  # None: no run, or the session went on after it
    state: RunState | None = None  # of the run
    session_id: str  # where the work stands; empty before a run's first cycle
    task: str
    ending: str  # a key of OUTCOMES
    why: str
    concerns: list[str]
    tests: tests_verdict.TestsVerdict
    cost: Cost  # of the run, if there is one
    whole_cost: Cost  # with the earlier sessions that it continues
    details: Sequence[Fact] = ()
    notes: list[str]
    commands: list[Fact]  # the first is the next thing to do

    @property
    def name(self) -> str:
        """Returns the run's name if this machine has its record, and else the session's id."""
        run = self.run
        is_here = run and os.path.exists(RunPaths(run.anchor, run.name).record)
        return run.name if run and is_here else self.session_id

    @property
    def flag(self) -> str:
        """Returns the option by which a command is told to mean this work."""
        return f"--{'session' if self.name == self.session_id else 'run'} {shlex.quote(self.name)}"

    @property
    def is_cleared(self) -> bool:
        return self.state in ("merged", "discarded")

    @property
    def has_lease(self) -> bool:
        """Whether anyone can still work under its session's lease. A night's ends with it."""
        run = self.run
        return not (run and (run.branch or run.max_cycles > 1)) or self.ending == "running"

    @property
    def outcome(self) -> str:
        return OUTCOMES[self.ending][0]

    @property
    def badge(self) -> str:
        words = (
            STATES[self.state][0] if self.state and self.run and self.run.branch else self.outcome
        )
        return f"{words}, with {count(len(self.concerns), 'concern')}" if self.concerns else words

    @property
    def tone(self) -> str:
        """Only work that is done and raises no concern looks good."""
        if self.is_cleared:
            return "quiet"
        if self.ending == "done" and self.concerns:
            return "bad" if self.tests.result == "failed" else "warning"
        return OUTCOMES[self.ending][1]

    @property
    def headline(self) -> str:
        cause = self.outcome.partition(",")[0]
        cause = cause if cause[1].isupper() else cause.lower()
        if self.state and self.is_cleared:
            return STATES[self.state][0] + f" before it was done: {cause}" * (self.ending != "done")
        return self.outcome if self.ending in _SAYS_ENOUGH else f"Not done: {cause}"

    @property
    def facts(self) -> list[Fact]:
        """Returns all that there is to say, in the order in which to read it."""
        spent, whole = str(self.cost), self.whole_cost
        if whole != self.cost:
            spent += f"; with earlier sessions, {whole.in_dollars} and {whole.in_tokens} tokens"
        measured = [Fact("checks", self.tests.sentence, self.tests.tone), Fact("spent", spent)]
        return [
            *(Fact("concern", concern, "warning") for concern in self.concerns),
            Fact("outcome", f"{self.headline}. {self.why}".strip(), self.tone),
            *(measured if self.ending != "waiting" else ()),
            *self.details,
            *(Fact("note", note, "warning") for note in self.notes),
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "done": self.ending == "done",
            "outcome": self.outcome,
            "why": self.why,
            "concerns": self.concerns,
            "tests": self.tests.result,
            "tests_detail": self.tests.sentence,
            "usd": self.cost.usd,
            "tokens": self.cost.tokens,
            "is_estimate": self.cost.is_estimate,
            "is_partial": self.cost.lacks_usd or self.cost.lacks_tokens,
            "next": self.commands[0].text if self.commands else "",
            "notes": self.notes,
            "facts": [{"label": fact.label, "text": fact.text} for fact in self.facts],
        }


def summary_of(
    run: RunRecord | None, paths: SessionPaths | None, index: SessionIndex | None = None
) -> Summary:
    """Summarises the run, or the session if it has none or went on without it.

    `index` lets it see a resume in another clone, at the price of reading every session's record.
    """
    if run and (run.branch or not paths):
        return run_summary(run, paths)
    assert paths, "there is neither a run nor a session"
    standing = Standing((run and _session_of(run, paths)) or paths)
    paths, name = standing.paths, standing.paths.session_id
    if not run and standing.phase == "waiting" and (earlier := earlier_sessions(paths)):
        return _not_taken_up(name, SessionPaths(paths.anchor, earlier[-1]))
    summary = _latest_summary(run, standing)
    if index or not standing.has_journal or standing.phase == "resumed":
        later = (index or SessionIndex(paths.anchor)).newest_successor(name)
        if later != name:
            why = f"The work went on in {later}. Before that: {summary.why or summary.outcome}"
            commands = [Fact("next", f"cl status --session {shlex.quote(later)}")]
            return summary.replace(ending="resumed", why=why, commands=commands)
    return summary


def _latest_summary(run: RunRecord | None, standing: Standing) -> Summary:
    """Summarises the session in place of the run if work went on in it after the run ended."""
    if run and run.ended:
        ended_at = moment(run.ended_at) + _ROUNDING_SECONDS
        was_reversed = standing.saved.at > ended_at and standing.is_done != (run.ended == "done")
        run = None if was_reversed or standing.worked_until > ended_at else run
    return run_summary(run, standing.paths) if run else _session_summary(standing)


def _not_taken_up(name: str, earlier: SessionPaths) -> Summary:
    """A resume that started no agent changes nothing about how the work stands."""
    standing, run = Standing(earlier), run_of(earlier, read_only=True)
    summary = _latest_summary(run, standing)
    command = (run and run.resume_command) or _resume_command(standing)
    return summary.replace(
        session_id=name,
        notes=[*summary.notes, "It has been resumed, but no agent has started since."],
        commands=[Fact("next", command.replace(earlier.session_id, name))],
    )


def _session_summary(standing: Standing) -> Summary:
    paths, phase = standing.paths, standing.work_phase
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
    tests, name = tests_verdict.of_session(standing), shlex.quote(paths.session_id)
    cost = total([*_earlier_costs(paths, ()), cost_of(standing)])
    review = f"cl diff --session {name}" if standing.has_journal else "git log --stat"
    commands = {"running": f"cl log --follow --session {name}", "done": review}
    return Summary(
        session_id=paths.session_id,
        task=description_of(standing.session).task,
        ending=phase,
        why=_sentence(reasons.get(phase, "")),
        concerns=_doubts(phase, tests),
        tests=tests,
        cost=cost,
        whole_cost=cost,
        notes=_notes(phase, standing, [], sum(event.was_refused for event in standing.recent)),
        commands=[Fact("next", commands.get(phase) or _resume_command(standing))],
    )


def run_summary(
    run: RunRecord, paths: SessionPaths | None = None, state: RunState | None = None
) -> Summary:
    """Summarises a run. `paths` is any of its sessions, for a record from another machine."""
    last, state = _session_of(run, paths), state or state_of(run)
    standing = Standing(last) if last else None
    ending, why = _run_ending(run, standing)
    tests = tests_verdict.of_run(run) or tests_verdict.of_session(standing)
    is_open = bool(run.branch and run.tip) and state in ("ready", "attention")
    clashes = conflicts(run) if is_open else []
    cost, own = run_cost(run), [cycle.session_id for cycle in run.cycles]
    concerns = [*run.concerns, *(_branch_concerns(run, state, clashes) if is_open else ())]
    refused = sum(cycle.refused_calls for cycle in run.cycles)
    summary = Summary(
        run=run,
        state=state,
        session_id=last.session_id if last else "",
        task=run.task or (description_of(standing.session).task if standing else ""),
        ending=ending,
        why=_sentence(why),
        concerns=[_sentence(concern) for concern in concerns or _doubts(ending, tests)],
        tests=tests,
        cost=cost,
        whole_cost=total([*_earlier_costs(last, own), cost]) if last else cost,
        notes=_notes(ending, standing, run.advice, refused),
        commands=[],
    )
    return summary.replace(
        details=[f._replace(text=_tidy(f.text)) for f in _run_facts(run, summary) if f.text],
        commands=[] if summary.is_cleared else _run_commands(run, summary, standing, clashes),
    )


def _session_of(run: RunRecord, near: SessionPaths | None) -> SessionPaths | None:
    name = run.session_id or next((cycle.session_id for cycle in run.cycles[-1:]), "")
    last = SessionPaths(near.anchor if near else run.anchor, name) if is_safe_id(name) else None
    return last if last and last.exists() else near


def _run_ending(run: RunRecord, standing: Standing | None) -> tuple[str, str]:
    if run.waits_for and not run.cycles:
        return "waiting", f"It waits for {' and '.join(run.waits_for)} to be ready."
    if run.ended:
        return run.ended, run.detail
    if is_under_way(run):
        cycle = [f"Cycle {cycle.number} of {run.max_cycles}" for cycle in run.cycles[-1:]]
        return "running", ". ".join([*cycle, *activity_lines(run)[-1:]])
    if not (run.process or run.cycles):
        return "waiting", run.detail
    is_here = not standing or standing.has_journal
    elsewhere = "" if is_here else ", or is still at work on another machine"
    return "interrupted", f"`cl` was killed before it could say how the run ended{elsewhere}."


def _doubts(ending: str, tests: tests_verdict.TestsVerdict) -> list[str]:
    is_doubtful = ending == "done" and tests.result == "failed"
    return ["The work is marked done, but its last check failed."] if is_doubtful else []


def _branch_concerns(run: RunRecord, state: str, clashes: list[str]) -> Iterator[str]:
    """Yields what the loop could not record: it was killed first, or it happened afterwards."""
    for cycle in run.cycles[-1:]:
        is_cut_off = not cycle.ended or (
            cycle.is_pending and (cycle.files or not cycle.claims_done) and cycle.commit != run.tip
        )
        if is_cut_off and not any("not on the branch" in said for said in run.concerns):
            yield (
                f"Cycle {cycle.number} was cut off before its checks. What it changed is not on "
                "the branch: it stays in the working copy, and a resume takes it up."
            )
    if discarded := discarded_below(run):
        yield f"Its branch holds the work of {' and '.join(discarded)}, which was discarded."
    elif run.ended == "done" and state == "attention":
        yield "The branch has changed since it was checked."
    if clashes:
        yield f"Merging it would conflict in {', '.join(clashes)}, so it needs a merge by hand."


def _run_facts(run: RunRecord, summary: Summary) -> Iterator[Fact]:
    """Yields the rest of what the record holds. A fact with no text is left out."""
    if summary.ending == "unverified":
        said = " ".join([summary.why, *summary.concerns, summary.tests.sentence])
        new = (each for each in run.objections if each.kind != "review" or not run.reviews)
        yield from (Fact("objection", o.text, "warning") for o in new if _tidy(o.text) not in said)
        yield from (Fact("agent says", cycle.summary) for cycle in run.cycles[-1:])
    flaky = dict.fromkeys(name for cycle in run.cycles for name in cycle.flaky)
    yield Fact("flaky", ", ".join(flaky), "warning")
    for review in run.reviews:
        deed = f"{review.runtime} {_REVIEWS.get(review.verdict or '', 'has not finished with')}"
        cost, tone = part_cost(run, review).in_dollars, "warning" * (review is run.reviews[-1])
        words = f"{deed} cycle {review.cycle} (cost: {cost}). {review.summary}"
        yield Fact("review", words, "" if review.verdict == "approved" else tone)
        yield from (Fact("finding", finding, tone) for finding in review.findings)
    yield from (Fact("you said", text) for text in told_to(run))
    yield Fact("windows", windows_use(run))
    yield Fact("after", ", ".join(run.after) if summary.ending != "waiting" else "")
    if run.branch and not summary.is_cleared and summary.ending != "waiting":
        kept = sum(bool(cycle.kept and cycle.commit) for cycle in run.cycles)
        holds = f"the work of {count(kept, 'cycle')}" if kept else "no cycle's work"
        yield Fact("branch", f"{run.branch}, with {holds}")
    yield Fact("log", run.log if os.path.exists(run.log) else "")


def told_to(run: RunRecord) -> list[str]:
    lines = read_json_lines(RunPaths(run.anchor, run.name).told)
    return [str(line.get("text", "")) for line in lines]


def _run_commands(
    run: RunRecord, summary: Summary, standing: Standing | None, clashes: list[str]
) -> list[Fact]:
    name, chosen, ending = shlex.quote(run.name), summary.flag, summary.ending
    resume = run.resume_command or (_resume_command(standing) if standing else "")
    report, discard = ("to review", f"cl report {chosen}"), ("to discard", f"cl discard {name}")
    cannot_merge = clashes or not any(cycle.kept and cycle.commit for cycle in run.cycles)
    if ending == "running":
        choices = [("", f"cl status --follow {chosen}"), ("to stop", f"cl stop {name}")]
    elif run.task_list and not run.branch:
        choices = [("", f"cl status --run {shlex.quote(other)}") for other in run.waits_for[:1]]
        in_line = [("to watch", f"cl status --follow {chosen}"), ("to stop", f"cl stop {name}")]
        choices += in_line if is_running(run.list_process) else [("to go on", resume), discard]
    elif not (run.branch and run.tip):  # it worked in place, or on another machine
        review = f"cl diff {chosen}" if standing and standing.has_journal else "git log --stat"
        choices = [("", review if ending == "done" else resume)]
    elif summary.state == "ready":
        is_elsewhere = run.base_branch not in ("", current_branch(run.repo))
        switch = f"git switch {shlex.quote(run.base_branch)} && " if is_elsewhere else ""
        choices = [("", "" if cannot_merge else f"{switch}cl accept {name}"), report, discard]
    elif ending == "done" and discarded_below(run):  # a resume would keep that work
        choices = [("", discard[1]), report]
    elif ending == "unverified":
        force = ("to merge", "" if cannot_merge else f"cl accept {name} --force")
        choices = [report, ("to resume", resume), force, discard]
    else:
        choices = [("", resume), report, discard]
    given = [(label, command) for label, command in choices if command]
    return [Fact(label if at else "next", command) for at, (label, command) in enumerate(given)]


def _resume_command(standing: Standing) -> str:
    """Returns a command that starts an agent, as `cl session resume` does not."""
    name = shlex.quote(standing.paths.session_id)
    runtime = standing.session.totals.runtime or description_of(standing.session).runtime
    hosts = (h for h in registry.client_hosts() if (h.name == runtime if runtime else h.is_default))
    program = next((host.program for host in hosts), "")
    if not program:
        return f'eval "$(cl session resume {name})"'
    if standing.phase == "waiting":  # its lease is still unused
        return f"CL_SESSION_ID={name} cl run -- {program}"
    return f"cl run --resume --session {name} -- {program}"


def _earlier_costs(paths: SessionPaths, counted: Sequence[str]) -> list[Cost]:
    names = (name for name in earlier_sessions(paths) if name not in counted)
    return [cost_of(Standing(SessionPaths(paths.anchor, name))) for name in names]


def _notes(ending: str, standing: Standing | None, advice: list[str], refused: int) -> list[str]:
    notes = list(advice)
    if refused and not any("refused" in note for note in notes):
        notes.append(f"The client refused to run {count(refused, 'call')}.")
    if standing and ending not in ("done", "blocked", "running"):
        notes += [f"Blocker: {blocker}" for blocker in standing.saved.blockers]
    return [_sentence(note) for note in notes]


def run_json(run: RunRecord, summary: Summary | None = None) -> dict[str, Any]:
    """Returns `run` of `cl status --json`: the record, and what Git says of it now."""
    summary = summary if summary and summary.run else run_summary(run)

    def public(part: object) -> dict[str, Any]:
        return {key: value for key, value in vars(part).items() if key not in _PRIVATE_KEYS}

    fields: dict[str, Any] = json.loads(json.dumps(run, default=public))
    return fields | {
        "state": summary.state,
        "tests": {"before": fields["before"]["tests"], "now": fields["now"]["tests"]},
        "concerns": summary.concerns,
        "told": told_to(run),
        "disk_bytes": copy_bytes(run),
    }


def cycle_cells(run: RunRecord, cycle: CycleRecord) -> dict[str, str]:
    """Returns a cycle's row, in the same words for the terminal and the page."""
    cost, tests = part_cost(run, cycle), cycle.tests
    fate = "unchecked" if cycle.is_pending else "kept" if cycle.kept else "undone"
    work = f"{count(len(cycle.files) + cycle.unlisted_files, 'file')} {fate}"
    started, ended = moment(cycle.started_at), moment(cycle.ended_at)
    undone = "You undid:" if cycle.is_undone_by_user else "Tried, then undone:"
    tried = "" if cycle.kept else undone
    is_metered = cost.tokens or (cycle.ended and cycle.runtime)
    handed_back = "Its `--done` did not stand." if cycle.objections else ""
    return {
        "cycle": str(cycle.number),
        "client": cycle.runtime,
        "ended": cycle.ended or "unfinished",
        "work": work
        if cycle.files
        else "no change"
        if cycle.ended and not cycle.is_pending
        else "",
        "gate": cycle.gate or "",
        "validation": cycle.validation or "",
        "tests": f"{tests.passed:,}/{tests.passed + tests.failed:,}" if tests else "",
        "time": duration(ended - started) if started and ended else "",
        "tokens": cost.in_tokens if is_metered else "",
        "cost": cost.in_dollars if is_metered else "",
        "summary": _tidy(f"{_waits(cycle)} {handed_back} {tried} {cycle.summary}"),
    }


def _waits(cycle: CycleRecord) -> str:
    """Describes the waits, as in `Waited 2h 10m for a usage limit, 15s for the API.`"""
    seconds: dict[str, float] = {}
    for wait in cycle.waits:
        cause = "a usage limit" if wait.reason == "usage-limit" else "the API"
        seconds[cause] = seconds.get(cause, 0) + moment(wait.until) - moment(wait.started_at)
    waits = ", ".join(f"{duration(amount)} for {cause}" for cause, amount in seconds.items())
    return waits and f"Waited {waits}."


def _tidy(text: str) -> str:
    return one_line(redact(text[: _SENTENCE_CHARACTERS * 8]), _SENTENCE_CHARACTERS)


def _sentence(text: str) -> str:
    text = _tidy(text)
    return text + "." if text[-1:].isalnum() else text
