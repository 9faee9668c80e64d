"""Making a session's plan, and writing it where the back ends read it."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from context_lifecycle.config.paths import SessionPaths, session_ids
from context_lifecycle.guard.action import Action
from context_lifecycle.guard.facts import Facts
from context_lifecycle.guard.safety.entries import is_glob
from context_lifecycle.hosts.fence import FOLDER_VARIABLE, Fence, access_to
from context_lifecycle.hosts.registry import back_ends
from context_lifecycle.io.checkouts import checkout_of, common_git_dir, main_checkout
from context_lifecycle.io.files import (
    Lock,
    read_state,
    read_text,
    write_atomic,
    write_state,
)
from context_lifecycle.io.git import ask_git
from context_lifecycle.sandbox import entrance, remakable
from context_lifecycle.sandbox.credentials import withheld_from
from context_lifecycle.sandbox.fence_files import FenceFiles, stamp
from context_lifecycle.sandbox.plan import ScopeMatcher, Survey, plan_sandbox
from context_lifecycle.sandbox.survey import (
    Contents,
    first_look,
    take_survey,
    untracked,
)
from context_lifecycle.session.judging import facts_for
from context_lifecycle.session.state import Session
from context_lifecycle.shell.state import PASSED_VARIABLE
from context_lifecycle.text import is_under

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Plan


# The keys that sign are withheld, so Git would fail to commit.
_NO_SIGNING = {"commit.gpgSign": "false", "tag.gpgSign": "false"}


def preview(session: Session, cwd: str) -> Plan:
    """Returns the plan for what exists now. Nothing is written."""
    lease, checkouts = _lease(session, cwd, ())
    looks = {checkout: first_look(lease, checkout) for checkout in checkouts}
    survey = take_survey(
        lease, looks, withheld_from(session, os.environ, even_unsandboxed=True).paths
    )
    yet_to_be_made = map(os.path.realpath, remakable.caches_to_make(os.environ, checkouts))
    return plan_sandbox(lease, survey.replace(caches=(*survey.caches, *yet_to_be_made)))


def build(session: Session, cwd: str, *, afresh: bool = False) -> Fence:
    """`afresh` fences everything that exists now, and not only what did at the first build."""
    files = FenceFiles(session.paths.sandbox)
    os.makedirs(files.empty_folder, exist_ok=True)
    with Lock(files.lock):
        earlier = {} if afresh else read_state(files.plan)
        looks: dict[str, Contents] = {} if afresh else read_state(files.first_looks)
        lease, checkouts = _lease(session, cwd, list(looks))
        hooks = (f"{common_git_dir(c)}/hooks" for c in checkouts if checkout_of(c) == c)
        caches = remakable.caches_to_make(os.environ, checkouts)
        _make_folders([*_placeholders(checkouts), *hooks, *caches])
        looks = {c: looks[c] if c in looks else first_look(lease, c) for c in checkouts}
        withheld = withheld_from(session, os.environ).and_earlier(earlier)
        survey = take_survey(lease, looks, withheld.paths)
        plan = plan_sandbox(lease, survey)
        if made := _make_folders(_allowed_and_out_of_reach(lease, plan)):
            looks[lease.places.checkout] |= untracked(
                *(path for path in made if is_under(path, lease.places.checkout))
            )
            survey = take_survey(lease, looks, withheld.paths)
            plan = plan_sandbox(lease, survey)
        has_network = not any(scope.no_network for scope in lease.scopes)
        # A program that looks for its login expects an empty file sooner than an error.
        stand_ins = dict.fromkeys(withheld.paths, files.empty_file)
        rules = entrance.kernel().rules(plan, has_network=has_network, stand_ins=stand_ins)
        additions = _git_settings(plan, survey, files) | remakable.gradle_options(os.environ)
        watched, credentials = _watched(plan, survey), sorted({*withheld.places, *withheld.paths})
        built = {
            "plan": plan,
            "has_network": has_network,
            "stand_ins": stand_ins,
            "additions": additions,
            "checkouts": checkouts,
            "met": [*checkouts, session.places(cwd).checkout],
            "withheld": withheld.variables,
            "variables": sorted({*earlier.get("variables", ()), *os.environ}),
            "credentials": credentials,
            "watched": watched,
            "stamp": stamp(session, watched, credentials),
        }
        if not os.path.exists(files.empty_file):
            write_atomic(files.empty_file, "", sync=False)
        write_state(files.first_looks, looks)
        is_new = has_network != earlier.get("has_network")
        entrance.put_rules(files, rules, has_network, is_new=is_new)
        inner = entrance.put_environment(files, withheld.variables, additions)
        write_state(files.plan, built)
    passed = " ".join(session.holder.terms.scope.pass_env)
    return Fence(
        plan=functools.partial(plan_sandbox, lease, survey),
        checkouts=checkouts,
        shared=(*survey.git_dirs, *survey.caches),
        has_network=has_network,
        withheld=withheld.variables,
        empty_folder=files.empty_folder,
        shim_file=entrance.shim_path(files),
        wrapper=entrance.wrapper(files.rules, has_network),
        variables={FOLDER_VARIABLE: session.paths.sandbox, PASSED_VARIABLE: passed},
        inner_variables=inner,
    )


def withhold_more(session: Session) -> None:
    """Adds the secrets in this process's environment, which a client's settings may have set."""
    files = FenceFiles(session.paths.sandbox)
    with Lock(files.lock):
        built = read_state(files.plan)
        built["withheld"] = withheld_from(session, os.environ).and_earlier(built).variables
        built["variables"] = sorted({*built["variables"], *os.environ})
        entrance.put_environment(files, built["withheld"], built["additions"])
        write_state(files.plan, built)


def _lease(session: Session, cwd: str, visited: Sequence[str]) -> tuple[Facts, list[str]]:
    """Returns the terms, and the checkouts that the session works in."""
    own = session.checkout

    def may_open(checkout: str) -> bool:
        """Tells whether it stays on this side of the line between a copy and the checkouts."""
        is_related = main_checkout(checkout) == main_checkout(own)
        return not is_related or common_git_dir(checkout) == common_git_dir(own)

    places = session.places(cwd if may_open(session.places(cwd).checkout) else own)
    scopes = [holder.terms.scope for holder in session.holders]
    named = [checkout_of(scope.root) or scope.root for scope in scopes if scope.root]
    governed = () if any(scope.allowed_paths for scope in scopes) else session.policy.repos
    candidates = dict.fromkeys((own, places.checkout, *visited, *named, *governed))
    checkouts = [path for path in candidates if os.path.isdir(path) and may_open(path)]
    others = dict.fromkeys([*places.other_checkouts, *(c for c in visited if c not in governed)])
    twins = tuple(c for c in others if c != places.checkout and c not in named and may_open(c))
    return facts_for(session, Action(tool=""), places.replace(other_checkouts=twins)), checkouts


def _placeholders(checkouts: Iterable[str]) -> list[str]:
    """Only what exists can be mounted, so these are made. Git does not see an empty folder."""
    names = [back_end.settings_folder for back_end in back_ends() if back_end.settings_folder]
    return [f"{checkout}/{name}" for checkout in checkouts for name in names]


def remove_placeholders(paths: SessionPaths) -> None:
    """Removes those that are still empty, unless another sandbox here has them mounted."""
    others = (SessionPaths(paths.anchor, name) for name in session_ids(paths.anchor))
    if any(os.path.exists(FenceFiles(other.sandbox).client) for other in others):
        return
    for folder in _placeholders(read_state(FenceFiles(paths.sandbox).plan).get("checkouts", ())):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def _allowed_and_out_of_reach(lease: Facts, plan: Plan) -> Iterator[str]:
    """Yields allowed folders that the agent could not make, since their parent is read-only."""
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


def _git_settings(plan: Plan, survey: Survey, files: FenceFiles) -> dict[str, str]:
    """Tells Git not to sign, and to ignore what `git add -A` or `git stash -u` would fail on."""
    empty = [p for p in _placeholders(survey.checkouts) if os.path.isdir(p) and not os.listdir(p)]
    ignored = [
        f"/{_escaped(os.path.relpath(path, checkout))}"
        for path in (*empty, *(path for path, access in plan.items() if access == "deny"))
        for checkout in survey.checkouts
        if is_under(path, checkout)
    ]
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    own = ask_git(survey.checkouts[0], "config", "--path", "core.excludesFile")
    users = read_text(own or f"{config}/git/ignore")
    write_atomic(files.excludes, "\n".join([users, *ignored, ""]), sync=False)
    quoted = re.sub(r'(["\\])', r"\\\1", files.excludes)
    write_atomic(files.git_config, f'[core]\nexcludesFile = "{quoted}"\n', sync=False)
    # A repository that a test makes keeps its own rules.
    here = {
        f"includeIf.gitdir:{_escaped(folder)}.path": files.git_config for folder in survey.git_dirs
    }
    pairs = ([text.replace("'", r"'\''") for text in pair] for pair in (_NO_SIGNING | here).items())
    return {"GIT_CONFIG_PARAMETERS": " ".join(f"'{key}'='{value}'" for key, value in pairs)}


def _escaped(path: str) -> str:
    """Returns the path as one of Git's patterns."""
    return re.sub(r"([*?\[\\ ])", r"\\\1", path)


def _watched(plan: Plan, survey: Survey) -> list[str]:
    """Returns the folders through which the fence runs. A new name in one may need fencing."""
    roots = survey.checkouts
    inside = (path for path in plan if any(is_under(os.path.dirname(path), c) for c in roots))
    folders = {*roots, *map(os.path.dirname, inside)} - {*survey.git_dirs}
    return sorted(folders)
