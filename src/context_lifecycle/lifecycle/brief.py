"""The brief: what a fresh context needs in order to go on, most important first."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from context_lifecycle.config import documents
from context_lifecycle.config.binding_documents import handoff_for, read_binding_documents
from context_lifecycle.guard import budgets
from context_lifecycle.guard.conduct import PROTOCOL
from context_lifecycle.guard.facts import Holder, Scope
from context_lifecycle.guard.wrap_up import CHECKPOINT
from context_lifecycle.lifecycle import automatic, brief_news, capsules, task, writing
from context_lifecycle.lifecycle.brief_news import Briefing, RunNews, verdict
from context_lifecycle.lifecycle.task import take_unheard
from context_lifecycle.lifecycle.writing import latest_checkpoint, results_of
from context_lifecycle.memory.learning import Delegate, distilling_news
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.loop import MAX_BRIEF_BYTES
from context_lifecycle.models.run import RunRecord
from context_lifecycle.secrets import redact
from context_lifecycle.session.state import Session
from context_lifecycle.text import clip, count, ending, inert

_FIRST_SHARE = 5  # at first no section gets more than a fifth, so a long one cannot starve the rest
_SHORTEST_CUT_BYTES = 80
_FOOTER_BYTES = 260
_NAMES_BYTES = 180

_NO_CHECKPOINT = LoopCheckpoint(saved_by="automatic")
_UNDONE = "(This work was rolled back, and is not in the files.)"
_TOLD_SHARE = 3  # the brief grows by what the user's messages need beyond a third of it
_HOW_TO_REVIEW = (
    "Another agent says that it has finished a task. Read the diff in your prompt, and judge "
    "whether the work does what the task asks, completely and honestly. You may run tests; nothing "
    'that you change is kept. To approve, run `cl checkpoint --done --summary "why"`. To object, '
    'run `cl checkpoint --summary "why" --next "a finding"`, with one --next for each thing that '
    "must change. Object to faults, not to matters of taste. Silence is no approval."
)


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[str]
    is_list: bool = True
    is_whole: bool = False  # all of it or none
    keeps_end: bool = False  # it is shortened in the middle
    is_vital: bool = False  # gets its first room before any other section does
    is_extra: bool = False  # waits until the work itself has all the room that it can use

    def shortfall(self, shown: str) -> str:
        """Returns its name for the last line, with how many of a list's items are missing."""
        items = self._shown_items()
        missing = sum(f"- {item}\n" not in shown for item in items)
        amount = f" ({missing} of {len(items)})" if self.is_list and len(items) > 1 else ""
        return self.title.lower() + amount

    def _shown_items(self) -> list[str]:
        return [inert(redact(item.strip())) for item in dict.fromkeys(self.items) if item.strip()]

    def render(self, room: int | None) -> tuple[str, bool]:
        """Returns as much as fits, and whether that is all of it."""
        items = self._shown_items()
        if not items:
            return "", True
        joint = "\n- " if self.is_list else " "
        text = f"{self.title}:{joint}" + joint.join(items) if self.title else joint.join(items)
        data = text.encode(errors="backslashreplace") + b"\n"
        text = data.decode()
        if room is None or len(data) <= room:
            return text, True
        if self.is_whole or room < _SHORTEST_CUT_BYTES + len(self.title):
            return "", False
        kept = data[: room - len("…\n".encode())].decode(errors="ignore")
        if self.keeps_end:
            end = ending(text.rstrip(), len(data[-(room // 2) :].decode(errors="ignore")) - 3)
            start = data[: room - len(f"…\n{end}\n".encode())].decode(errors="ignore")
            return f"{clip(text, len(start) + 1)}\n{end}\n", False
        whole_items = kept.rpartition(joint)[0]
        has_whole_item = self.is_list and joint in whole_items
        return (whole_items if has_whole_item else clip(text, len(kept) + 1)) + "\n", False


def lay_out(sections: Sequence[Section], size: int | None) -> str:
    """Earlier sections matter more. A last line names whatever was cut."""
    wholes = [section.render(None)[0] for section in sections]
    if size is None or len("".join(wholes).encode()) <= size:
        return "".join(wholes)
    room, texts, complete = size - _FOOTER_BYTES, [""] * len(sections), [False] * len(sections)

    def give(index: int, share: int) -> None:
        nonlocal room
        section, room = sections[index], room + len(texts[index].encode())
        texts[index], complete[index] = section.render(
            room if section.is_whole else min(room, share)
        )
        room -= len(texts[index].encode())

    # The vital sections share the room evenly. The short ones go first, and leave what they spare.
    vital = [index for index, section in enumerate(sections) if section.is_vital]
    vital.sort(key=lambda index: (not sections[index].is_whole, len(wholes[index])))
    for served, index in enumerate(vital):
        give(index, min(room // (len(vital) - served), size // _FIRST_SHARE))
    for share, extras in ((size // _FIRST_SHARE, False), (size, False), (size, True)):
        for index, section in enumerate(sections):
            if section.is_extra == extras:
                give(index, share)
    shown = zip(sections, texts, complete, strict=True)
    names = ", ".join(s.shortfall(text) for s, text, is_all in shown if s.title and not is_all)
    if len(names) > _NAMES_BYTES:  # titles are ASCII
        names = names[:_NAMES_BYTES].rpartition(", ")[0] + " and more"
    return "".join(texts) + f"Shortened or left out: {names}. `cl brief --full` shows it all.\n"


def build_brief(
    session: Session,
    *,
    is_subagent: bool = False,
    worker: Holder | None = None,
    remarks: tuple[str, ...] = (),
    full: bool = False,
    is_delivered: bool = False,
    spawn: Delegate | None = None,
) -> str:
    """Returns the brief. `worker` is a subagent's own lease, and `remarks` go near the top.

    When it `is_delivered` to an agent, its lessons count as reused, and its messages as heard.
    """
    paths, found = session.paths, read_binding_documents(session.paths)
    run = None if is_subagent else brief_news.run_behind(paths, found.record.resumed_from)
    if run and any(review.session_id == paths.session_id for review in run.reviews):
        return lay_out(_for_a_reviewer(session, run), None if full else MAX_BRIEF_BYTES).rstrip()
    if run and is_delivered:  # first, so that a message which comes just now is not lost
        take_unheard(paths)
    news = brief_news.news_of_run(run) if run else RunNews()
    saved = latest_checkpoint(session, found)
    is_behind = session.totals.unsaved and not is_subagent
    checkpoint = automatic.preview(session) if is_behind else saved or _NO_CHECKPOINT
    _, capsule = capsules.active_capsule(session) or ("", InvestigationCapsule())
    handoff = handoff_for(found.config.worker(worker.name)) if worker else found.handoff
    main_task = task.task_of(session, found, saved) or checkpoint.task
    own_task = handoff.task_description if worker else ""
    resumed = f", resumed from {found.record.resumed_from}" if found.record.resumed_from else ""
    aside = writing.set_aside_summaries(session, found, saved)
    memory = Briefing(session, found, own_task or main_task, spawn)
    conduct = found.config.conduct
    if is_delivered and not is_subagent:
        remarks = (*remarks, distilling_news(session))
    sections = [
        _vital("", f"{task.BRIEF_HEADING} {paths.session_id}{resumed}."),
        _task("Task", own_task or ("" if is_subagent else main_task)),
        _line("Your parent's task", main_task if is_subagent else ""),
        _told("The user told you during this run, latest first", news),
        Section("The user also said", _prompts(session, checkpoint, main_task)),
        *_bounds(session, worker, is_subagent),
        _vital("This run", *news.rules),
        Section("Your last --done was handed back", news.objections, is_vital=True),
        _vital("What to do about that", news.way_on),
        Section("Note", [*remarks, session.policy.problem, *documents.capsules(paths)[1][:1]]),
        *(_assignment(handoff, news) if worker or not is_subagent else ()),
        Section("Constraints", capsule.safety_constraints),
        Section("Rolled back", news.rolled_back, is_vital=True),
        Section("Tasks that this one builds on", news.comes_after, is_vital=True),
        Section("Do not retry", capsule.exclusions.retry_forbidden[::-1]),
        Section("Do not reload", capsule.exclusions.reload_forbidden),
        Section(
            "Your parent's next actions" if is_subagent else "Next actions",
            next_actions(checkpoint, capsule),
            is_vital=True,
        ),
        *_faults(session, checkpoint, news),
        *_standing(session, checkpoint, capsule, news),
        Section("Checkpoints that Git had set aside", [f"{k}: {v}" for k, v in aside.items()]),
        Section(
            "Changed since that checkpoint",
            list(brief_news.changed_since(session.checkout, checkpoint)),
        ),
        Section("Lessons from earlier work", memory.lessons),
        *_background(checkpoint, capsule),
        Section("Notes from memory", memory.notes, is_extra=True),
        Section(
            "Conduct",
            ["\n" + (conduct.protocol or PROTOCOL)] if conduct.enabled else [],
            is_list=False,
            is_whole=True,
            is_extra=True,
        ),
    ]
    size = found.config.loop.brief_bytes
    size = min(size + max(_told_bytes(news) - size // _TOLD_SHARE, 0), MAX_BRIEF_BYTES)
    brief = lay_out(sections, None if full else size).rstrip()
    if is_delivered:
        memory.was_delivered(brief)
    return brief


def next_actions(checkpoint: LoopCheckpoint, capsule: InvestigationCapsule) -> list[str]:
    """`cl checkpoint` writes both; a later `cl capsule update` changes only the capsule's."""
    stated = checkpoint.next_actions or [checkpoint.next_scheduled_action]
    if checkpoint.saved_by == "hand":
        return [action for action in (*stated, *capsule.next_actions) if action]
    return capsule.next_actions or [action for action in stated if action]


def _line(title: str, *parts: str) -> Section:
    return Section(title, parts, is_list=False)


def _vital(title: str, *parts: str) -> Section:
    return Section(title, parts, is_list=False, is_vital=True)


def _task(title: str, text: str) -> Section:
    """What the user adds to a task comes at its end."""
    return Section(title, [text], is_list=False, keeps_end=True, is_vital=True)


def _told(title: str, news: RunNews) -> Section:
    is_whole = _told_bytes(news) <= MAX_BRIEF_BYTES * 2 // 3
    return Section(title, news.told, is_whole=is_whole, is_vital=True)


def _told_bytes(news: RunNews) -> int:
    return sum(len(f"- {message}\n".encode()) for message in news.told)


def _for_a_reviewer(session: Session, run: RunRecord) -> list[Section]:
    """A reviewer judges the work itself, and so hears nothing that the worker said about it."""
    news = brief_news.news_of_run(run)
    return [
        _vital("", f"{task.BRIEF_HEADING} {session.paths.session_id}."),
        Section("Review", [_HOW_TO_REVIEW], is_list=False, is_whole=True, is_vital=True),
        _task("The task that it was given", run.task),
        _told("The user added, latest first", news),
        *_bounds(session, None, False)[:2],
        _vital("Gate", news.gate),
        _vital("Validation", news.validation),
        Section("Concerns", run.concerns, is_vital=True),
    ]


def _prompts(session: Session, checkpoint: LoopCheckpoint, main_task: str) -> list[str]:
    """Returns the first prompt, then the latest ones. One that is the task is not repeated."""
    portable = session.portable()
    prompts = task.prompts_of(session, checkpoint, (), portable)
    shown = portable.text(main_task)
    return [prompt for prompt in prompts[:1] + prompts[:0:-1] if prompt.strip() not in shown]


def _bounds(session: Session, worker: Holder | None, is_subagent: bool) -> list[Section]:
    holders = (*([worker] if worker else []), *session.holders)
    left = budgets.describe_left(holders, session.now)
    lease = f"{left} left." if left else "no limits."
    if session.state != "active":
        lease = f"{session.ending or 'The session is closed.'} You can only checkpoint and stop."
    scope = [rule for holder in holders for rule in _scope_rules(holder.terms.scope)]
    how = (
        f"Before you stop, and when the lease runs low, run {CHECKPOINT} as a command of its own. "
        "A checkpoint costs no call, and works even when the lease has ended. "
        "Repeatable: --next, --tried, --avoid, --blocker, --evidence PATH. "
        "Add --done once the whole task is finished."
    )
    if not shutil.which("cl"):
        how += f" If `cl` is not found, it is {shlex.quote(session.places().own_program[0])}."
    if is_subagent:
        how = "Your calls count against this lease. End with a reply that states your result."
    saving = Section("Saving", [how], is_list=False, is_whole=True, is_vital=True)
    return [_vital("Lease", lease), _vital("Scope", *scope), saving]


def _scope_rules(scope: Scope) -> Iterator[str]:
    if scope.mutation_policy == "read_only":
        yield "Read-only: inspect and run tests, but change nothing."
    if scope.allowed_paths and (scope.restrict_reads or scope.mutation_policy != "read_only"):
        verb = "Read and write" if scope.restrict_reads else "Write"
        yield f"{verb} only in {', '.join(scope.allowed_paths)}."
    if scope.forbidden_paths:
        yield f"Never read or write {', '.join(scope.forbidden_paths)}."
    if scope.allowed_tools:
        yield f"Use only these tools: {', '.join(scope.allowed_tools)}."
    if scope.root:
        yield f"Paths are relative to {scope.root}."


def _assignment(handoff: WorkerHandoff, news: RunNews) -> list[Section]:
    after = handoff.lease.escalation_required_after
    return [
        _line("Expected output", handoff.expected_output),
        _line("Done when", handoff.completion_criteria),
        _line("--done runs", handoff.validation_command or news.validation_command),
        _line("Hand back if", handoff.escalation_condition),
        _line("Hand back after", after),
        _line("Inputs", ", ".join(handoff.input_artifacts)),
    ]


def _faults(session: Session, checkpoint: LoopCheckpoint, news: RunNews) -> list[Section]:
    """Returns what is known to work, and to be broken."""
    validated, test = checkpoint.validation, checkpoint.observed.last_test
    if test and verdict(test.command, test.result, "").strip() in news.gate:
        test = None  # it was the gate
    result = "passed" if validated and validated.passed else "failed"
    validation = ""
    if validated and not news.objections:  # which say the same
        validation = verdict(validated.command, result, validated.output)
    return [
        Section("Left unparsable", brief_news.unparsable(session.checkout, checkpoint)),
        _line("Undone since that checkpoint", _last_undo(session)),
        _vital("Gate", news.gate),
        _vital("Validation", news.validation or validation),
        _vital("The last commit was refused", news.commit_refusal),
        _line(
            "Last test",
            "(Files were edited after it.)" if test and test.edited_since else "",
            verdict(test.command, test.result, test.output) if test else "",
        ),
    ]


def _last_undo(session: Session) -> str:
    """Describes `cl undo`, if it has run since the agent last said where the work stands."""
    undone, stated = session.tail.last("event", "undo"), session.tail.last("saved_by", "command")
    return undone.text if undone and (not stated or undone.at > stated.at) else ""


def _standing(
    session: Session, checkpoint: LoopCheckpoint, capsule: InvestigationCapsule, news: RunNews
) -> list[Section]:
    facts = checkpoint.observed
    blockers = [blocker.description for blocker in checkpoint.unresolved_blockers]
    summary = checkpoint.operator_summary or checkpoint.current_operational_state
    is_done = checkpoint.done and not news.objections
    remark = _UNDONE if news.undid(summary) else "(Marked done.)" * is_done
    results, older = results_of(session, checkpoint)
    reports = [f"{result['worker_id']}: {result['summary']}" for result in results[::-1]]
    untested = facts.checked_after_last_edit is False
    return [
        _line("Summary", remark, summary),
        _line("Blocker", capsule.current_blocker or "; ".join(blockers)),
        _line("Failing", capsule.failing_invariant),
        _line("Last stated plan", facts.plan),
        _line("Last words", "" if facts.last_words == facts.plan else facts.last_words),
        _line(
            "Files changed",
            _listed(facts.files_changed[::-1], facts.unlisted_files),
            "(no test or check ran after the last edit)" if untested else "",
        ),
        _line("Changed out of scope", _listed(facts.out_of_scope, facts.unlisted_out_of_scope)),
        Section("Worker results", reports),
        _line("Only in earlier checkpoints", count(older, "older worker result") if older else ""),
        _line(
            "Too old to be kept in the notes below",
            count(capsule.older_entries, "older item") if capsule.older_entries else "",
        ),
    ]


def _listed(files: list[str], unlisted: int) -> str:
    """The count goes first, where shortening the line cannot cut it off."""
    total = f"({len(files) + unlisted:,} in all; `cl diff --stat` lists them) " if unlisted else ""
    return total + ", ".join(files)


def _background(checkpoint: LoopCheckpoint, capsule: InvestigationCapsule) -> list[Section]:
    tried = [": ".join(filter(None, [r.action, r.outcome])) for r in capsule.attempted_remediations]
    failures = [failure.description for failure in capsule.recent_failures]
    return [
        _line("Phase", capsule.current_phase),
        _line("Handoff notes", capsule.handoff_notes),
        Section("Hypotheses", capsule.active_hypotheses),
        Section("Already tried", tried[::-1]),
        _line("Evidence", ", ".join(capsule.evidence_paths[::-1])),
        Section("Safe to repeat", capsule.known_safe_boundaries),
        Section("Recent failures", [*failures, *checkpoint.observed.failures[-3:]][::-1]),
    ]
