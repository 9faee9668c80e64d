"""What is known about one problem."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from context_lifecycle.models.base import FORMAT_VERSION, AsList, Block, Sentences, Text, Version

_FINISHED_STATUSES = ("resolved", "archived", "superseded", "abandoned")

_LATER_VERSION = re.compile(r"(.+)@(\d{1,9})-[0-9a-f]{8}\.yaml")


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
        """Returns a copy that also has what they say to keep to, not to retry, and was tried."""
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


# A capsule's first file is `NAME.yaml`, and each change adds `NAME@NUMBER-RANDOM.yaml`, because
# rewriting a file that Git tracks would stop the next `git switch`.


Loaded = tuple[str, InvestigationCapsule]  # a file, and what it holds


class CapsuleFile(NamedTuple):
    name: str
    number: int  # 1 for the first
    path: str


def capsule_file(path: str) -> CapsuleFile:
    if later := _LATER_VERSION.fullmatch(os.path.basename(path)):
        return CapsuleFile(later[1], int(later[2]), path)
    return CapsuleFile(os.path.basename(path).rpartition(".")[0], 1, path)


def next_file(last: CapsuleFile) -> str:
    """The random part keeps two clones' versions from conflicting."""
    name = f"{last.name}@{last.number + 1}-{os.urandom(4).hex()}.yaml"
    return os.path.join(os.path.dirname(last.path), name)


def last_versions(paths: Iterable[str]) -> list[str]:
    """Returns one file for each capsule."""
    files = sorted(map(capsule_file, paths))
    numbered = {file.name: file for file in files if file.number > 1}
    return [f.path for f in files if numbered.get(f.name, f) == f]


def first_and_last_versions(paths: Iterable[str]) -> list[str]:
    """Returns the files that `current_versions` chooses among."""
    paths = list(paths)
    firsts = [path for path in paths if capsule_file(path).number == 1]
    return list(dict.fromkeys([*firsts, *last_versions(paths)]))


def current_versions(loaded: Iterable[Loaded]) -> list[Loaded]:
    """Returns each capsule's last version; or its first, if that was edited by hand afterwards."""
    by_path = dict(loaded)
    firsts = {file.name: file.path for file in map(capsule_file, by_path) if file.number == 1}
    current = []
    for path in last_versions(by_path):
        last, file = by_path[path], capsule_file(path)
        first = firsts.get(file.name) if file.number > 1 else None
        if first and last.first_version not in ("", by_path[first].digest):
            current.append((first, by_path[first].with_warnings_of([last])))
        else:
            current.append((path, last))
    return current
