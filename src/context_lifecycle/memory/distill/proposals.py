"""A model's reply: validated as a whole, then put through the gates one proposal at a time."""

from __future__ import annotations

import re
from typing import Annotated, Any

from pydantic import BaseModel, ValidationError, model_validator

from context_lifecycle.errors import CLError, Refused, UsageError
from context_lifecycle.memory.distill.keys import without_keys
from context_lifecycle.memory.lessons.content import content_from
from context_lifecycle.memory.lessons.gates import Grounds, unfounded
from context_lifecycle.memory.notes.note import NoteType
from context_lifecycle.memory.notes.vocabulary import slug
from context_lifecycle.memory.search.catalog import consult, store_source
from context_lifecycle.memory.storage.lesson_editor import LessonEditor
from context_lifecycle.models.base import AsList
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

MAX_PROPOSALS = 20  # of each kind, for one day

Json = dict[str, Any]
Texts = Annotated[list[str], AsList]


class BadReply(CLError):
    """The model answered, but not with something that can be used."""


class _Proposal(BaseModel):
    """Any other key, such as `status` or `path`, is dropped. A missing part fails its gate."""

    source: str = ""
    evidence: Texts = []

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class ProposedLesson(_Proposal):
    text: str
    when: str = ""
    not_when: str = ""
    benefit: str = ""
    triggers: Texts = []
    tags: Texts = []
    role: str = ""
    supersedes: str = ""


class ProposedNote(_Proposal):
    name: str
    type: NoteType = "project"
    description: str
    body: str = ""


class Proposals(BaseModel):
    lessons: list[ProposedLesson] = []
    notes: list[ProposedNote] = []


def read_reply(reply: str) -> Proposals:
    fenced = re.search(r"^```(?:json)?[ \t]*\r?\n(.*)^```", reply, re.DOTALL | re.MULTILINE)
    try:
        proposals = Proposals.model_validate_json(without_keys(fenced[1] if fenced else reply))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise BadReply(f"the reply is malformed ({place}{place and ': '}{first['msg']}).") from None
    if not proposals.model_fields_set:
        raise BadReply("the reply has neither `lessons` nor `notes`.")
    if max(len(proposals.lessons), len(proposals.notes)) > MAX_PROPOSALS:
        raise BadReply(f"the reply has more than {MAX_PROPOSALS} lessons or notes.")
    return proposals


def take(proposals: Proposals, editor: LessonEditor, grounds: Grounds, log: str) -> Json:
    """What became of each. One that is refused does not hold up the others."""
    taken: Json = {"lessons": [], "notes": [], "refused": []}
    everything: list[ProposedLesson | ProposedNote] = [*proposals.lessons, *proposals.notes]
    for proposal in everything:
        try:
            if isinstance(proposal, ProposedLesson):
                taken["lessons"].append(_take_lesson(proposal, editor, grounds))
            else:
                taken["notes"].append(_take_note(proposal, editor, grounds, log))
        except (Refused, UsageError) as error:
            taken["refused"].append(one_line(redact(error.problem)))
    return taken


def _take_lesson(proposal: ProposedLesson, editor: LessonEditor, grounds: Grounds) -> Json:
    lesson = editor.add(content_from(proposal.model_dump()), grounds, proposal.supersedes)
    standing = {"id": lesson.id, "status": lesson.status, "failed_gates": list(lesson.failed_gates)}
    return standing | {"text": lesson.content.text}


def _take_note(proposal: ProposedNote, editor: LessonEditor, grounds: Grounds, log: str) -> Json:
    """A model adds notes. It never changes one, nor takes a name that is in use."""
    name, store = proposal.name, editor.store
    if failed := unfounded(proposal.source, proposal.evidence, grounds):
        raise Refused(f"The note {name!r} was not saved: {'; '.join(failed.values())}.")
    if consult(store_source(store.root), lambda catalog: catalog.paths_named(slug(name))):
        raise Refused(f"The note {name!r} was not saved: there is one of that name.")
    origin = {"source": proposal.source, "evidence": proposal.evidence, "distilled_from": log}
    said = proposal.model_dump(include={"type", "description", "body"})
    saved = store.save(name, **said, metadata=origin)
    return {"name": saved.note.name, "path": store.file(saved.note.path)}
