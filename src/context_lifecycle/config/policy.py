"""What binds a session, as plain records, cached for as long as its files' bytes stay the same."""

from __future__ import annotations

from context_lifecycle.config.caches import cached
from context_lifecycle.guard.facts import GuardSettings, Limits, RiskSettings, Scope, Terms
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    from context_lifecycle.config.caches import Sources
    from context_lifecycle.config.paths import SessionPaths


class Policy(Record):
    """Facts from the config and the session's documents. It never holds a verdict."""

    terms: Terms = Terms()
    guard: GuardSettings = GuardSettings()
    risk: RiskSettings = RiskSettings()
    workers: Mapping[str, Any] | None = None  # see `terms_from`
    run_limits: Mapping[str, Any] = {}  # a run's checks and totals, as `WORKER/KEY` or `/KEY`
    issuers: Sequence[str] = ()
    resumed_from: str = ""
    cycle: int = 1
    is_recorded: bool = False  # `cl` has known this session, so it once had a journal
    problem: str = ""
    cautions: Sequence[str] = ()  # for the user: where the config binds less than it seems to
    is_held: bool = False  # the files now state wider bounds, by the agent's own doing
    capsule_problem: str = ""
    latest_checkpoint: str = ""  # a path
    is_forked: bool = False  # it has further checkpoints that no other continues
    hand_checkpoint: str = ""  # identifies the latest checkpoint when `cl` did not write it
    risk_flags: Sequence[str] = ()
    checkpoint_on_stop: bool | str = True
    checks: Sequence[Mapping[str, Any]] = ()
    conduct: Mapping[str, int] | None = None
    observations: bool = True
    memory_store: str = ""
    snapshots: bool = True
    share: str = "all"
    daily: Mapping[str, float] | None = None  # the caps, by budget
    prices: Mapping[str, Mapping[str, float | None]] | None = None  # the config's, by model
    repos: Sequence[str] = ()  # empty: the manifest draws no boundary
    host_places: Mapping[str, Any] = {}  # fields of `Places`


def terms_from(data: Mapping[str, Any]) -> Terms:
    return Terms(scope=Scope(**data["scope"]), limits=Limits(**data["limits"]))


def load_policy(
    paths: SessionPaths, was_during_a_call: Callable[[Sequence[float]], bool] = lambda _: False
) -> Policy:
    """`was_during_a_call` tells whether an agent's command was running at any of some times."""

    def compile_anew(sources: Sources) -> dict[str, Any]:
        from context_lifecycle.config.policy_compiler import compile_policy

        return compile_policy(paths, sources, was_during_a_call)

    data = cached(paths, "policy", compile_anew)
    records = {
        "terms": terms_from(data["terms"]),
        "guard": GuardSettings(**data["guard"]),
        "risk": RiskSettings(**data["risk"]),
    }
    return Policy(**{**data, **records})
