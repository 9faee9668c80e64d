"""What binds a session, as plain records, cached for as long as its files' bytes stay the same."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.config.fingerprints import FINGERPRINTS, folder_stamp
from context_lifecycle.guard.facts import GuardSettings, Limits, RiskSettings, Scope, Terms
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import read_bytes, write_atomic
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    from context_lifecycle.config.paths import SessionPaths


class Policy(Record):
    """Facts from the config and the session's documents. It never holds a verdict."""

    terms: Terms = Terms()
    guard: GuardSettings = GuardSettings()
    risk: RiskSettings = RiskSettings()
    workers: Mapping[str, Any] | None = None  # see `terms_from`
    issuers: Sequence[str] = ()
    is_recorded: bool = False  # `cl` has known this session, so it once had a journal
    problem: str = ""
    cautions: Sequence[str] = ()  # for the user: how the config binds otherwise than it reads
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
    cache = paths.policy_cache
    # The code's own stamp is in the key, so that an upgrade, or a cache from elsewhere, is a miss.
    key = [paths.root, folder_stamp(__file__)]
    data = _read_cache(cache, key)
    if data is None:
        from context_lifecycle.config.policy_compiler import compile_policy

        data, sources = compile_policy(paths, was_during_a_call)
        body = compact_json.dumps({"key": key, "sources": sources, "policy": data}).encode()
        data = compact_json.loads(body)["policy"]  # the same values whether cached or not
        try:
            if os.path.isdir(paths.tmp):
                write_atomic(cache, b"%08x" % zlib.crc32(body) + body, sync=False)
        except OSError:
            pass  # without a cache the next call is slower, and that is all
    records = {
        "terms": terms_from(data["terms"]),
        "guard": GuardSettings(**data["guard"]),
        "risk": RiskSettings(**data["risk"]),
    }
    return Policy(**{**data, **records})


def _read_cache(path: str, key: list[Any]) -> dict[str, Any] | None:
    try:
        stored = read_bytes(path) or b""
    except OSError:
        return None
    body = stored[8:]
    if not body or stored[:8] != b"%08x" % zlib.crc32(body):
        return None
    cached = compact_json.loads(body)
    is_fresh = cached["key"] == key and all(
        FINGERPRINTS[kind](source) == seen for kind, source, seen in cached["sources"]
    )
    return cached["policy"] if is_fresh else None
