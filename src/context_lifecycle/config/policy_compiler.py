"""Validates a session's documents into a policy. The hook comes here only when one has changed."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from context_lifecycle.config import documents, trust
from context_lifecycle.config.binding_documents import handoff_for, read_binding_documents
from context_lifecycle.config.caches import Sources, file_fingerprint, folder_stamp
from context_lifecycle.config.governing import Governed, governed
from context_lifecycle.config.narrowing import (
    PRESET_WORKER,
    bounds_in_force,
    dearer_prices,
    lower_caps,
    stricter_guard,
)
from context_lifecycle.config.paths import (
    SessionPaths,
    UserPaths,
    config_candidates,
    config_file,
    last_config_file,
    own_config_file,
    own_context_dir,
    yaml_files,
)
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.hosts import protected
from context_lifecycle.models.capsule import first_and_last_versions
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.models.config import CLConfig, GuardConfig
from context_lifecycle.models.handoff import terms_of

_UNTRUSTED = (
    "This repository's config would loosen your own guards or prices, so yours stay in force. "
    "Read it, then run `cl trust` to let it."
)

_RUN_LIMITS = {
    "gate",
    "validation_command",
    "review",
    "cycles",
    "until",
    "total_usd",
    "total_tokens",
}
_WATCHED_HEADS = 8
# A folder that changed this recently could change again without its time moving.
_SETTLING_SECONDS = 0.02
_UNREAD_SETTINGS = {"guard": GuardConfig().settings(), "prices": {}, "daily": {}}
_HELD = (
    "The config or the lease's file changed during one of the agent's own commands, in a way that "
    "would widen this session's bounds, so the earlier ones stay. If the change is yours, "
    "`cl lease renew` with no flags accepts it."
)


def settings_under_the_user(anchor: str, config: CLConfig) -> tuple[dict[str, Any], list[str]]:
    """Returns the policy's `guard`, `prices` and caps, and what the user should hear about them."""
    path, own = UserPaths(os.environ).config_file, _shared_with_the_user(config)
    if not os.path.lexists(path) or config_file(anchor) == path:
        return own, []
    users = _shared_with_the_user(documents.load(path, CLConfig, anchor))
    daily = lower_caps(users["daily"], own["daily"])
    merged = own | {"daily": daily, "prices": users["prices"] | own["prices"]}
    if trust.is_config_trusted(anchor):
        return merged, []
    guard = stricter_guard(users["guard"], own["guard"])
    prices = dearer_prices(users["prices"], own["prices"])
    stated = (config.guard.model_fields_set & set(guard)) - {"command_rules", "path_rules"}
    loosens = any(guard[name] != own["guard"][name] for name in stated)
    undercuts = prices != dearer_prices(merged["prices"], {})
    return merged | {"guard": guard, "prices": prices}, [_UNTRUSTED] * (loosens or undercuts)


def _shared_with_the_user(config: CLConfig) -> dict[str, Any]:
    return {
        "guard": config.guard.settings(),
        "prices": {model: price.model_dump() for model, price in config.prices.items()},
        "daily": {name: cap for name, cap in config.daily if cap},
    }


def compile_policy(
    paths: SessionPaths, sources: Sources, was_during_a_call: Callable[[Sequence[float]], bool]
) -> dict[str, Any]:
    """Returns the fields of a Policy, and adds to `sources` what they came from."""
    anchor = paths.anchor
    users_config = UserPaths(os.environ).config_file
    sources.watch("XDG_CONFIG_HOME", by="variable")
    sources.watch(*config_candidates(anchor), users_config)
    if not own_config_file(anchor):
        sources.watch(last_config_file(anchor))
    if os.path.lexists(users_config):
        sources.watch(trust.config_approval(anchor))
    sources.watch(paths.handoffs)
    sources.watch(paths.record, *yaml_files(paths.handoffs))
    found = read_binding_documents(paths)
    config, problem = found.config, found.problem
    try:
        manifest = governed(paths.anchor, config)
        sources.watch(*manifest.sources)
        root = manifest.root_named(found.handoff.worker_scope.repo)
    except CLError as error:
        manifest, root, problem = Governed(paths.anchor), "", problem or str(error)
        sources.is_settled = False  # the cause may lie in any manifest
    try:
        settings, cautions = settings_under_the_user(anchor, config)
    except InvalidFile as error:
        settings, cautions, problem = _UNREAD_SETTINGS, [], problem or str(error)
    checkpoint = _checkpoint_facts(paths, sources)
    cap = config.loop.max_cycle_minutes
    written_at = os.path.getmtime(found.handoff_path) if found.handoff_path else 0.0
    policy: dict[str, Any] = {
        **_settings(config),
        **settings,
        **checkpoint,
        "terms": terms_of(found.handoff, cap=cap, written_at=written_at, root=root),
        "workers": _worker_terms(config),
        "issuers": found.record.issuers,
        "resumed_from": found.record.resumed_from,
        "cycle": found.record.cycle,
        "is_recorded": bool(found.record.session_id),
        "problem": problem or checkpoint.get("problem", ""),
        "repos": manifest.boundary,
        "host_places": _host_places(paths.anchor, sources),
    }
    # A folder changes when a file is taken out of it.
    binding = [
        *(own_context_dir(anchor), *config_candidates(anchor), users_config, *manifest.sources),
        *(paths.record, paths.handoffs, *yaml_files(paths.handoffs)),
    ]
    policy |= bounds_in_force(paths, policy, binding, was_during_a_call)
    policy["cautions"] = [*found.cautions, *cautions, *[_HELD] * policy["is_held"]]
    if policy["guard"].get("require_capsule"):
        policy["capsule_problem"] = _capsule_problem(paths, sources)
    return policy


def _host_places(anchor: str, sources: Sources) -> dict[str, Any]:
    """Lists every host's protected files, so that a call need load no host but its own."""
    sources.watch(*protected.moving_variables(), by="variable")
    sources.watch(*protected.settings_paths(anchor, os.environ), by="link")
    places, own = protected.host_places(anchor, os.environ), UserPaths(os.environ)
    config = (own.config, os.path.realpath(own.config), os.path.realpath(own.config_file))
    return places | {"host_files": (*places["host_files"], *config)}


def _worker_terms(config: CLConfig) -> dict[str, Any]:
    """Lists each worker's terms under the type of subagent that they bind.

    A host may give ordinary subagents the type `default`, so the preset's worker is listed apart.
    """
    terms = {worker.id: terms_of(handoff_for(worker)) for worker in config.workers}
    if config.default_worker == "default" and "default" in terms:
        terms[PRESET_WORKER] = terms.pop("default")
    return terms


def _settings(config: CLConfig) -> dict[str, Any]:
    conduct = config.conduct.model_dump(include={"max_files", "max_repeats"})
    return {
        "risk": config.risk.model_dump(),
        "checkpoint_on_stop": config.loop.checkpoint_on_stop,
        "checks": [check.model_dump() for check in config.checks],
        "conduct": conduct if config.conduct.enabled else None,
        "observations": config.observations.enabled,
        "memory_store": config.memory.store,
        "snapshots": config.snapshots,
        "share": config.share,
        "run_limits": {
            f"{owner}/{key}": value
            for owner, block in (("", config.loop), *((w.id, w) for w in config.workers))
            for key, value in block.model_dump(include=_RUN_LIMITS, exclude_unset=True).items()
        },
    }


def _checkpoint_facts(paths: SessionPaths, sources: Sources) -> dict[str, Any]:
    if stamp := folder_stamp(paths.checkpoints):
        age = time.time() - stamp[-1] / 1e9
        time.sleep(_SETTLING_SECONDS if abs(age) < _SETTLING_SECONDS else 0)
    sources.watch(paths.checkpoints, by="stamp")
    heads = documents.checkpoint_heads(paths)
    sources.watch(*heads[:_WATCHED_HEADS])
    if not heads:
        return {}
    facts = {"latest_checkpoint": heads[0], "is_forked": len(heads) > 1}
    try:
        latest = documents.load(heads[0], LoopCheckpoint, paths.anchor)
    except InvalidFile as error:
        return facts | {"problem": str(error)}
    identity = f"{os.path.basename(heads[0])}:{file_fingerprint(heads[0])[1]}"
    return facts | {
        "hand_checkpoint": identity if latest.saved_by == "hand" else "",
        "risk_flags": [flag for flag, is_set in latest.orchestrator.context_risk if is_set],
    }


def _capsule_problem(paths: SessionPaths, sources: Sources) -> str:
    sources.watch(paths.active)
    sources.watch(*first_and_last_versions(yaml_files(paths.active)))
    capsules, problems = documents.capsules(paths)
    for path, capsule in capsules:
        well_formed, lack = capsule.is_well_formed()
        if well_formed:
            return ""
        problems.append(f"{paths.shown(path)} is {lack.replace(':', ' ')}")
    return problems[0].rstrip(".") if problems else "this session has none"
