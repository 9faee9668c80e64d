"""Anchors by name: this user's registry of manifests."""

from __future__ import annotations

import os

from context_lifecycle.config.paths import YAML_SUFFIXES, UserPaths, check_id
from context_lifecycle.errors import AmbiguousAnchor, CLError
from context_lifecycle.io.files import Lock, read_state, write_state


def registry_file() -> str:
    return UserPaths(os.environ).manifests


def registered() -> dict[str, str]:
    """Maps each registered name to its anchor."""
    return dict(read_state(registry_file()).get("manifests", {}))


def register(name: str | None, anchor: str) -> str:
    """Returns the name, which by default is the directory's."""
    name = check_id(os.path.basename(anchor) if name is None else name, "manifest name")
    if is_path(name):
        raise CLError(f"{name} would be read as a path.", "choose another name.")
    with Lock(f"{registry_file()}.lock"):
        known = registered()
        if known.get(name, anchor) != anchor and os.path.isdir(known[name]):
            raise AmbiguousAnchor(
                f"The name {name} would be ambiguous: it already stands for {known[name]}.",
                f"choose another, or run `cl manifest remove {name}` first.",
            )
        write_state(registry_file(), {"manifests": known | {name: anchor}})
    return name


def unregister(name: str) -> str:
    """Returns the anchor that the name stood for."""
    check_id(name, "manifest name")
    with Lock(f"{registry_file()}.lock"):
        known = registered()
        if name not in known:
            raise _unknown(name)
        anchor = known.pop(name)
        write_state(registry_file(), {"manifests": known})
    return anchor


def lookup(name: str) -> str:
    if anchor := registered().get(name):
        return anchor_at(anchor)
    raise _unknown(name)


def _unknown(name: str) -> CLError:
    return CLError(
        f"No manifest is named {name}.", "see `cl manifest list`, or add it with `cl manifest add`."
    )


def anchor_at(path: str) -> str:
    real = os.path.realpath(os.path.expanduser(path))
    if os.path.isfile(real) and real.endswith(YAML_SUFFIXES):
        real = os.path.dirname(real)
    if not os.path.isdir(real):
        raise CLError(f"{path} is not a directory or a config file.", "check the path.")
    return real.removesuffix("/.context")


def is_path(text: str) -> bool:
    return "/" in text or text.startswith((".", "~"))
