"""What the guards have to know of all the hosts, as the fields of `Places` that begin `host_`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from context_lifecycle.hosts.host import expand, variable_in
from context_lifecycle.hosts.registry import client_hosts


def host_places(anchor: str, env: Mapping[str, str]) -> dict[str, Any]:
    hosts = client_hosts()
    found = {
        "host_settings": (name for host in hosts for name in host.project_settings),
        "host_files": _with_targets(settings_paths(anchor, env)),
        "host_logins": _with_targets(_both_ways((t for h in hosts for t in h.logins), env)),
        "host_scratch": map(
            os.path.realpath, _both_ways((t for h in hosts for t in h.scratch), env)
        ),
        "host_worktrees": (host.worktrees for host in hosts if host.worktrees),
        "host_variables": (name for host in hosts for name in host.variables),
        "host_programs": (name for host in hosts for name in (host.program, *host.other_programs)),
        "host_packages": (piece for host in hosts for piece in host.packages),
    }
    return {field: tuple(dict.fromkeys(values)) for field, values in found.items()}


def settings_paths(anchor: str, env: Mapping[str, str]) -> list[str]:
    """Returns every client's settings, by the names under which it looks for them."""
    hosts = client_hosts()
    in_project = [f"{anchor}/{name}" for host in hosts for name in host.project_settings]
    return [*in_project, *_both_ways((t for host in hosts for t in host.user_settings), env)]


def moving_variables() -> list[str]:
    """Returns the variables on which those places depend."""
    templates = (t for h in client_hosts() for t in (*h.user_settings, *h.logins, *h.scratch))
    return sorted({"HOME", *filter(None, map(variable_in, templates))})


def _both_ways(templates: Iterable[str], env: Mapping[str, str]) -> list[str]:
    """A variable moves a folder for this run only: the next may use the usual one."""
    usual = {"HOME": env.get("HOME", "")}
    return list(dict.fromkeys(expand(t, given) for t in templates for given in (env, usual)))


def _with_targets(paths: Iterable[str]) -> list[str]:
    """Settings are often links into a repository of dotfiles."""
    return [spelling for path in paths for spelling in (path, os.path.realpath(path))]
