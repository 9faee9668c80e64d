"""What is known about one problem."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from context_lifecycle.models.base import FORMAT_VERSION, AsList, Block, Sentences, Text, Version

_FINISHED_STATUSES = ("resolved", "archived", "superseded", "abandoned")


def entry_from_text(field: str) -> BeforeValidator:
    """Lets a list of mappings hold plain sentences too, each standing for its main field."""

    def expand(value: Any) -> Any:
        return {field: value} if isinstance(value, str) else value

    return BeforeValidator(expand)


class Failure(Block):
    timestamp: Text = ""
    description: Text = ""
    artifact_path: Text = ""


class Remediation(Block):
    action: Text = ""
    outcome: Text = ""
    timestamp: Text = ""


class CapsuleExclusions(Block):
    """Shown in the brief; not enforced."""

    reload_forbidden: Sentences = Field(default=[], description="Material not to load again.")
    retry_forbidden: Sentences = Field(default=[], description="Actions not to try again.")


class InvestigationCapsule(Block):
    """The state of one investigation, short enough for a worker to start cold from it."""

    capsule_id: Text = Field(default="", description="Unique in the repository.")
    schema_version: Version = FORMAT_VERSION
    created_at: Text = ""
    updated_at: Text = ""
    created_by: Text = Field(default="", description="A worker, an agent or a person.")
    parent_capsule_id: Text = Field(default="", description="The capsule that this continues.")
    related_checkpoint_id: Text = ""
    status: Text = Field(
        default="", description="active, blocked, resolved, archived, superseded or abandoned."
    )
    current_blocker: Text = Field(default="", description="The main obstacle, in one line.")
    current_phase: Text = ""
    failing_invariant: Text = Field(default="", description="The check whose failure began this.")
    active_hypotheses: Sentences = Field(default=[], description="Likeliest first.")
    evidence_paths: Sentences = []
    recent_failures: Annotated[
        list[Annotated[Failure, entry_from_text("description")]], AsList
    ] = []
    attempted_remediations: Annotated[
        list[Annotated[Remediation, entry_from_text("action")]], AsList
    ] = []
    next_actions: Sentences = Field(default=[], description="In order.")
    safety_constraints: Sentences = Field(default=[], description="Shown; not enforced.")
    known_safe_boundaries: Sentences = Field(default=[], description="What is safe to repeat.")
    exclusions: CapsuleExclusions = Field(default_factory=CapsuleExclusions)
    handoff_notes: Text = Field(default="", description="A note to the successor.")
    first_version: Text = Field(
        default="", description="A digest of this capsule's first file, to notice an edit of it."
    )
    older_entries: int = Field(
        default=0, description="How many entries of its lists only earlier versions hold."
    )

    @property
    def digest(self) -> str:
        content = self.model_dump_json(exclude_defaults=True, exclude={"first_version"})
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def with_warnings_of(self, others: Iterable[InvestigationCapsule]) -> InvestigationCapsule:
        """A copy that also has what they say to keep to, not to retry, and was tried."""
        merged = self.model_copy(deep=True)
        for other in others:
            for own, theirs in zip(merged._warnings(), other._warnings(), strict=True):
                own[:0] = [item for item in theirs if item not in own]
        return merged

    def _warnings(self) -> list[list[Any]]:
        exclusions = [self.exclusions.retry_forbidden, self.exclusions.reload_forbidden]
        return [self.safety_constraints, self.attempted_remediations, *exclusions]

    @property
    def is_finished(self) -> bool:
        return self.status.lower().strip(" .") in _FINISHED_STATUSES

    def is_well_formed(self) -> tuple[bool, str]:
        required = ("capsule_id", "schema_version", "status")
        missing = [name for name in required if not getattr(self, name).strip()]
        return (False, "missing:" + ",".join(missing)) if missing else (True, "ok")
