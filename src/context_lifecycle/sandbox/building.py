"""Making a session's plan, and writing it where the back ends read it."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from context_lifecycle.config.paths import SessionPaths, UserPaths, session_ids
from context_lifecycle.errors import Refused
from context_lifecycle.guard.action import Action
from context_lifecycle.guard.facts import Facts
from context_lifecycle.guard.safety.entries import is_glob, is_under
from context_lifecycle.hosts.fence import FOLDER_VARIABLE, Fence, access_to
from context_lifecycle.hosts.registry import back_end_for, records
from context_lifecycle.io.checkouts import checkout_of, common_git_dir
from context_lifecycle.io.files import read_bytes, read_state, write_atomic, write_state
from context_lifecycle.io.git import ask_git
from context_lifecycle.io.lock import Lock
from context_lifecycle.sandbox import bubblewrap
from context_lifecycle.sandbox.bubblewrap import put_plan
from context_lifecycle.sandbox.fence_files import FenceFiles, stamp
from context_lifecycle.sandbox.plan import ScopeMatcher, Survey, make_plan
from context_lifecycle.sandbox.survey import (
    Contents,
    first_look,
    named_caches,
    take_survey,
    untracked,
)
from context_lifecycle.session.judging import facts_for
from context_lifecycle.session.state import Session

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Plan


def preview(session: Session, cwd: str) -> Plan:
    """The plan for what exists now. Nothing is written."""
    lease, checkouts = _lease(session, cwd, ())
    survey = take_survey(lease, {checkout: first_look(lease, checkout) for checkout in checkouts})
    yet_to_be_made = map(os.path.realpath, named_caches(os.environ))
    return make_plan(lease, survey.replace(caches=(*survey.caches, *yet_to_be_made)))


def build(session: Session, cwd: str, *, afresh: bool = False) -> Fence:
    """`afresh` fences everything that exists now, and not only what did at the first build."""
    files = FenceFiles(session.paths.sandbox)
    os.makedirs(files.empty, exist_ok=True)
    with Lock(files.lock):
        looks: dict[str, Contents] = {} if afresh else read_state(files.first_looks)
        lease, checkouts = _lease(session, cwd, list(looks))
        hooks = (f"{common_git_dir(c)}/hooks" for c in checkouts if checkout_of(c) == c)
        _make_folders([*_placeholders(checkouts), *hooks, *named_caches(os.environ)])
        looks = {c: looks[c] if c in looks else first_look(lease, c) for c in checkouts}
        survey = take_survey(lease, looks)
        plan = make_plan(lease, survey)
        if made := _make_folders(_allowed_and_out_of_reach(lease, plan)):
            looks[lease.places.checkout] |= untracked(
                *(path for path in made if is_under(path, lease.places.checkout))
            )
            survey = take_survey(lease, looks)
            plan = make_plan(lease, survey)
        _refuse_too_long(plan)
        variables = {FOLDER_VARIABLE: session.paths.sandbox}
        inner = _hide_from_git(plan, survey, files)
        put_plan(files, bubblewrap.arguments(plan, {**variables, **inner}), is_first=afresh)
        write_state(files.first_looks, looks)
        watched = _watched(plan, survey)
        current = {"checkouts": checkouts, "watched": watched, "stamp": stamp(session, watched)}
        write_state(files.stamp, current)
    return Fence(
        plan=functools.partial(make_plan, lease, survey),
        checkouts=checkouts,
        shared=(*survey.git_dirs, *survey.caches),
        empty_folder=files.empty,
        entrance=files.entrance,
        wrapper=bubblewrap.wrapper(files.arguments),
        shim_file=UserPaths(os.environ).shell_prefix,
        variables=variables,
        inner_variables=inner,
    )


def _lease(session: Session, cwd: str, visited: Sequence[str]) -> tuple[Facts, list[str]]:
    """The terms, and the checkouts that the session works in."""
    places = session.places(cwd)
    scopes = [holder.terms.scope for holder in session.holders]
    named = [checkout_of(scope.root) or scope.root for scope in scopes if scope.root]
    governed = () if any(scope.allowed_paths for scope in scopes) else session.policy.repos
    candidates = (session.checkout, places.checkout, *visited, *named, *governed)
    checkouts = list(filter(os.path.isdir, dict.fromkeys(candidates)))
    others = dict.fromkeys([*places.other_checkouts, *(c for c in visited if c not in governed)])
    twins = tuple(c for c in others if c != places.checkout and c not in named)
    return facts_for(session, Action(tool=""), places.replace(other_checkouts=twins)), checkouts


def _placeholders(checkouts: Iterable[str]) -> list[str]:
    """Only what exists can be mounted, so these are made. Git does not see an empty folder."""
    names = [f".{host.name}" for host in records() if back_end_for(host.name)]
    return [f"{checkout}/{name}" for checkout in checkouts for name in names]


def remove_placeholders(paths: SessionPaths) -> None:
    """Those that are still empty, unless another sandbox here has them mounted."""
    others = (SessionPaths(paths.anchor, name) for name in session_ids(paths.anchor))
    if any(os.path.exists(FenceFiles(other.sandbox).client) for other in others):
        return
    for folder in _placeholders(read_state(FenceFiles(paths.sandbox).stamp).get("checkouts", ())):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def _allowed_and_out_of_reach(lease: Facts, plan: Plan) -> Iterator[str]:
    """Allowed folders that the agent could not make, since their parent is read-only."""
    matcher = ScopeMatcher(lease)
    for scope in lease.scopes:
        for entry in (e for e in scope.allowed_paths if e.endswith("/") and not is_glob(e)):
            start = scope.root or lease.places.checkout
            path = os.path.normpath(os.path.join(start, os.path.expanduser(entry)))
            is_wanted = matcher.allows(path) and not matcher.forbids(path) and "{" not in entry
            if is_wanted and access_to(plan, path) == "read":
                yield path


def _make_folders(paths: Iterable[str]) -> list[str]:
    made = []
    for path in paths:
        with contextlib.suppress(OSError):  # it exists, or nobody could write there anyway
            os.makedirs(path)
            made.append(path)
    return made


def _refuse_too_long(plan: Plan) -> None:
    if len(plan) > bubblewrap.MOST_ENTRIES:
        raise Refused(
            f"This scope takes {len(plan):,} mounts, and a sandbox holds "
            f"{bubblewrap.MOST_ENTRIES:,}.",
            "name folders in --allow and --forbid, rather than globs that match scattered files.",
        )


def _hide_from_git(plan: Plan, survey: Survey, files: FenceFiles) -> Mapping[str, str]:
    """`git add -A` fails on a file that it cannot read, so Git is told to ignore those too."""
    hidden = [
        "/" + re.sub(r"([*?\[\\ ])", r"\\\1", os.path.relpath(path, checkout))
        for path, access in plan.items()
        for checkout in survey.checkouts
        if access == "deny" and is_under(path, checkout)
    ]
    if not hidden:
        return {}
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    own = ask_git(survey.checkouts[0], "config", "--path", "core.excludesFile")
    users = os.fsdecode(read_bytes(own or f"{config}/git/ignore") or b"")
    write_atomic(files.excludes, "\n".join([users, *hidden, ""]), sync=False)
    setting = "'core.excludesFile={}'".format(files.excludes.replace("'", r"'\''"))
    earlier = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    return {"GIT_CONFIG_PARAMETERS": f"{earlier} {setting}".strip()}


def _watched(plan: Plan, survey: Survey) -> list[str]:
    """The folders through which the fence runs. A new name in one may need fencing."""
    roots = survey.checkouts
    inside = (path for path in plan if any(is_under(os.path.dirname(path), c) for c in roots))
    folders = {*roots, *map(os.path.dirname, inside)} - {*survey.git_dirs}
    return sorted(folders)
