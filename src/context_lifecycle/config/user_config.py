"""What the user's own config adds to a repository's: daily caps, and a floor under the guards."""

from __future__ import annotations

import os
from typing import Any

from context_lifecycle.config import documents, trust
from context_lifecycle.config.narrowing import dearer_prices, lower_caps, stricter_guard
from context_lifecycle.config.paths import UserPaths, config_file
from context_lifecycle.models.config import CLConfig

_UNTRUSTED = (
    "This repository's config would loosen your own guards or prices, so yours stay in force. "
    "Read it, then run `cl trust` to let it."
)


def settings_under_the_user(anchor: str, config: CLConfig) -> tuple[dict[str, Any], list[str]]:
    """The policy's `guard`, `prices` and caps, and what the user should hear about them."""
    path, own = UserPaths(os.environ).config_file, _settings(config)
    if not os.path.lexists(path) or config_file(anchor) == path:
        return own, []
    users = _settings(documents.load(path, CLConfig, anchor))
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


def _settings(config: CLConfig) -> dict[str, Any]:
    return {
        "guard": config.guard.settings(),
        "prices": {model: price.model_dump() for model, price in config.prices.items()},
        "daily": {name: cap for name, cap in config.daily if cap},
    }
