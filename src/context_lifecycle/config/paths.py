"""Where every file of `cl` lies, and which ids may become part of a path."""

from __future__ import annotations

import os
import time
import zlib

from context_lifecycle.errors import CLError
from context_lifecycle.io.checkouts import checkout_of, common_git_dir
from context_lifecycle.io.files import list_names, read_text, write_atomic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


YAML_SUFFIXES = (".yaml", ".yml")
DOCUMENT_FOLDERS = ("active", "checkpoints", "handoffs")
_MAX_ID_BYTES = 200
# Every clone makes its own: an untracked copy would stop the pull of a committed one.
_IGNORE_HALF_WRITTEN = """\
# What a killed writer leaves half written.
.*.part
# This file. Delete the next line if you add rules that you want to commit.
/.gitignore
"""

INDEX_NAME = "MEMORY.md"
LEDGER_NAME = "ledger.jsonl"
LESSONS, ARCHIVE, LOGS = "lessons", "archive", "logs"  # folders in a store
LOCAL_FOLDER = ".cl"  # in a store, ignored by Git: the lock, and whose store it is on this machine
OWNER_FILE = f"{LOCAL_FOLDER}/project"
REPOSITORY_FILE = f"{LOCAL_FOLDER}/repository.json"


def new_id(prefix: str, now: float) -> str:
    """Makes an id. The date is for people, and 48 random bits keep clones from colliding."""
    return f"{prefix}-{time.strftime('%Y-%m-%d', time.gmtime(now))}-{os.urandom(6).hex()}"


def is_safe_id(name: str) -> bool:
    fits = name.isprintable() and 0 < len(name.encode()) <= _MAX_ID_BYTES
    return fits and name[0] not in ".-" and "/" not in name and "\\" not in name


def file_name(foreign_id: str) -> str:
    """Turns an id that a host chose into a name that is safe in a path."""
    return (
        foreign_id if is_safe_id(foreign_id) else foreign_id.encode(errors="replace").hex()[-200:]
    )


def check_id(name: str, what: str) -> str:
    if not is_safe_id(name):
        raise CLError(
            f"{name[:80]!r} is not a valid {what}.",
            "use a short name with no `/` that does not begin with `.` or `-`.",
        )
    return name


def own_context_dir(anchor: str) -> str:
    return f"{anchor}/.context"


def outside_dir(anchor: str) -> str:
    """Stands in for `.context/` in a repository that only the user's config binds."""
    return f"{user_state_dir(os.environ)}/repos/{_folder_name(anchor)}"


def runs_dir(anchor: str) -> str:
    return f"{UserPaths(os.environ).runs}/{_folder_name(anchor)}"


def snapshots_dir(anchor: str) -> str:
    import hashlib

    key = hashlib.sha256(os.fsencode(anchor)).hexdigest()[:16]
    return f"{UserPaths(os.environ).snapshots}/{key}"


def adoption_mark(anchor: str) -> str:
    """Returns the file that exists once the runs of version 1.0 have been given records."""
    return f"{runs_dir(anchor)}/.adopted"


def _folder_name(anchor: str) -> str:
    path = os.fsencode(anchor)
    return f"{os.path.basename(anchor)[:40]}-{zlib.crc32(path):08x}{zlib.adler32(path):08x}"


def context_dir(anchor: str) -> str:
    """Returns where the anchor's sessions lie. Once outside, they stay there on any branch."""
    own, outside = own_context_dir(anchor), outside_dir(anchor)
    if os.path.isdir(outside):
        return outside
    is_users = not os.path.isdir(own) and config_file(anchor) == UserPaths(os.environ).config_file
    return outside if is_users else own


def tmp_dir(anchor: str) -> str:
    return f"{context_dir(anchor)}/tmp"


def pruned_dir(anchor: str) -> str:
    return f"{context_dir(anchor)}/pruned"


def git_state_dir(anchor: str) -> str:
    """Returns the folder for what must outlast `git clean`, or nothing outside Git."""
    checkout = checkout_of(anchor)
    return f"{common_git_dir(checkout)}/cl" if checkout else ""


def make_tmp_dir(anchor: str) -> None:
    """Makes the folders for this machine's state, or closes to others those that exist.

    `tmp/` ignores itself, so that no set-up by hand can commit a journal.
    """
    os.makedirs(tmp_dir(anchor), exist_ok=True)
    for folder in (user_state_dir(os.environ), tmp_dir(anchor)):
        _hide_from_others(folder, makes=True)
    _hide_from_others(git_state_dir(anchor))
    hide_user_folders()
    ignore = f"{tmp_dir(anchor)}/.gitignore"
    if not os.path.exists(ignore):
        if not os.path.lexists(outer := f"{context_dir(anchor)}/.gitignore"):
            write_atomic(outer, _IGNORE_HALF_WRITTEN, sync=False)
        write_atomic(ignore, "*\n", sync=False)


def hide_user_folders() -> None:
    """Closes the user's folders to others: snapshots and working copies can hold secrets."""
    user = UserPaths(os.environ)
    for folder in (user.state, user.data):
        _hide_from_others(folder)


def _hide_from_others(folder: str, *, makes: bool = False) -> None:
    try:
        if makes:
            os.makedirs(folder, mode=0o700, exist_ok=True)
        if (mode := os.stat(folder).st_mode) & 0o077:
            os.chmod(folder, mode & ~0o077)
    except OSError:
        pass  # it is missing, read-only or another user's


def config_candidates(anchor: str) -> list[str]:
    return [f"{own_context_dir(anchor)}/config{suffix}" for suffix in YAML_SUFFIXES]


def own_config_file(anchor: str) -> str | None:
    return next(filter(os.path.lexists, config_candidates(anchor)), None)


def last_config_file(anchor: str) -> str:
    """Returns the copy of the config that was last seen there, for a branch that has none."""
    checkout = checkout_of(anchor)
    inside = anchor[len(checkout) :] if checkout else ""
    return f"{git_state_dir(anchor)}/last-config{inside}/config.yaml" if checkout else ""


def preset_config_file(anchor: str) -> str:
    """Returns where a run saves the default preset for a repository that has no config."""
    return f"{outside_dir(anchor)}/default-config.yaml"


def config_file(anchor: str) -> str | None:
    """Finds the config that binds: the anchor's own, its last, the user's, or a run's preset."""
    if own := own_config_file(anchor):
        return own
    users = UserPaths(os.environ).config_file if checkout_of(anchor) == anchor else ""
    others = (last_config_file(anchor), users, preset_config_file(anchor))
    return next(filter(os.path.lexists, others), None)


def _xdg_dir(env: Mapping[str, str], variable: str, default: str) -> str:
    """The specification says to ignore a relative path."""
    named, home = env.get(variable, ""), env.get("HOME") or os.path.expanduser("~")
    return os.path.join(named if os.path.isabs(named) else f"{home}/{default}", "cl")


def user_state_dir(env: Mapping[str, str]) -> str:
    return _xdg_dir(env, "XDG_STATE_HOME", ".local/state")


def cache_root(env: Mapping[str, str]) -> str:
    return _xdg_dir(env, "XDG_CACHE_HOME", ".cache")


class UserPaths:
    """What belongs to this user on this machine, and so must not lie in a repository."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.state = user_state_dir(env)
        self.data = _xdg_dir(env, "XDG_DATA_HOME", ".local/share")
        self.config = _xdg_dir(env, "XDG_CONFIG_HOME", ".config")
        self.config_file = f"{self.config}/config.yaml"
        self.manifests = f"{self.state}/manifests.json"
        self.folders = f"{self.state}/folders.json"  # which folder was at each anchor's path
        self.clock = f"{self.state}/clock.json"
        self.trust = f"{self.state}/trust"
        self.originals = f"{self.state}/originals"
        self.daemon_conversations = f"{self.state}/daemon-conversations"
        self.days = f"{self.state}/days"
        self.prices = f"{self.state}/prices.cache"
        self.shims = f"{self.state}/shims"
        self.memory_stores = f"{self.state}/memory-stores"
        self.snapshots = f"{self.state}/snapshots"
        self.runs = f"{self.state}/runs"
        self.discarded = f"{self.state}/discarded"
        self.worktrees = f"{self.data}/worktrees"


class DayPaths:
    """The record of what was spent in one local day."""

    def __init__(self, env: Mapping[str, str], day: str) -> None:
        folder = UserPaths(env).days
        self.day = day
        self.lock = f"{folder}/lock"
        self.journal = f"{folder}/{day}.jsonl"
        self.sessions = f"{folder}/{day}.sessions"  # who spent, so that a journal can be rebuilt
        self.damaged = f"{folder}/{day}.damaged"


class RunPaths:
    """One run's files. They lie in the user's state folder, where no Git command reaches."""

    def __init__(self, anchor: str, name: str) -> None:
        self.folder = f"{runs_dir(anchor)}/{check_id(name, 'name for a run')}"
        self.record = f"{self.folder}/run.json"
        self.lock = f"{self.folder}/lock"
        self.log = f"{self.folder}/log"
        self.copy_size = f"{self.folder}/size.json"
        self.told = f"{self.folder}/told.jsonl"  # by `cl tell`
        self.stop = f"{self.folder}/stop"  # written by `cl stop`
        self.pauses = f"{self.folder}/pauses.json"  # the usage limits that a list's runs have met
        self.checks_lock = f"{runs_dir(anchor)}/.checks.lock"  # all runs of the anchor share it
        self.accept_lock = f"{runs_dir(anchor)}/.accept.lock"  # likewise
        self.fast_forward = (
            f"{runs_dir(anchor)}/.fast-forward.json"  # while `cl accept` moves files
        )


def list_paths(anchor: str, file: str) -> RunPaths:
    """Gives a task list a folder beside the runs'. It holds no record."""
    return RunPaths(anchor, f"list {_folder_name(file)}")


class AnchorPaths:
    """What an anchor's sessions share on this machine."""

    def __init__(self, anchor: str) -> None:
        tmp = tmp_dir(anchor)
        self.bindings = f"{tmp}/hosts"
        self.bindings_lock = f"{tmp}/hosts.lock"
        self.clients = f"{tmp}/clients"
        self.changes = f"{tmp}/changes"
        self.opening = f"{tmp}/opening"
        self.pruning = f"{tmp}/pruning"
        self.reports = f"{tmp}/reports"
        self.backups = f"{tmp}/backups"
        self.distill = f"{tmp}/distill"
        self.recovered = f"{tmp}/recovered"
        self.watch_lock = f"{tmp}/watch.lock"


def yaml_files(folder: str) -> list[str]:
    names = list_names(folder)
    return [f"{folder}/{n}" for n in names if n.lower().endswith(YAML_SUFFIXES) and n[0] != "."]


def session_ids(anchor: str, *places: str) -> list[str]:
    """Lists the sessions under the given folders of `.context/`, or by default all of them."""
    folders = [
        f"{context_dir(anchor)}/{p}" for p in places or ("sessions", "archived", "tmp/sessions")
    ]
    found = (
        n for f in folders for n in list_names(f) if is_safe_id(n) and os.path.isdir(f"{f}/{n}")
    )
    return list(dict.fromkeys(found))


def _has_record(folder: str) -> bool:
    return os.path.exists(f"{folder}/session.yaml")


class SessionPaths:
    """`root` is durable and meant for Git; `tmp` belongs to this machine."""

    def __init__(self, anchor: str, session_id: str) -> None:
        self.anchor = anchor
        self.session_id = check_id(session_id, "session id")
        context = context_dir(anchor)
        self.live = live = f"{context}/sessions/{session_id}"
        self.archive = f"{context}/archived/{session_id}"
        # When another clone has ended it, Git can leave a part behind: the record tells which.
        self.is_archived = os.path.isdir(self.archive) and (
            not os.path.isdir(live) or (_has_record(self.archive) and not _has_record(live))
        )
        self.root = self.archive if self.is_archived else live
        self.parts = (self.archive, live) if self.is_archived else (live,)
        self.record = f"{self.root}/session.yaml"
        self.active = f"{self.root}/active"
        self.checkpoints = f"{self.root}/checkpoints"
        self.handoffs = f"{self.root}/handoffs"
        self.private_mark = f"{self.root}/.gitignore"
        self.runs = f"{self.root}/runs"
        self.tmp = f"{context}/tmp/sessions/{session_id}"
        self.journal = f"{self.tmp}/journal.jsonl"
        self.lock = f"{self.tmp}/lock"
        self.bounds = f"{self.tmp}/bounds.json"
        self.agents = f"{self.tmp}/agents"
        self.descendants = f"{self.tmp}/descendants"
        self.meters = f"{self.tmp}/usage.json"
        self.responses = f"{self.tmp}/responses"
        self.prompt = f"{self.tmp}/prompt.txt"
        self.unshared = f"{self.tmp}/unshared"  # what Git does not get of each checkpoint
        self.outputs = f"{self.tmp}/outputs.jsonl"
        self.check_state = f"{self.tmp}/checks.json"
        self.summary = f"{self.tmp}/summary.md"
        self.summary_state = f"{self.tmp}/summary.json"
        self.lessons = f"{self.tmp}/lessons"
        self.queued = f"{self.tmp}/queued.json"
        self.watch_lock = f"{self.tmp}/watch.lock"
        self.sandbox = f"{self.tmp}/sandbox"
        self.copies = f"{self.tmp}/copies"
        self.unheard = f"{self.tmp}/unheard.jsonl"  # from `cl tell`, until the agent has had it
        self.held = f"{self.tmp}/held"
        self.reported = f"{self.tmp}/reported"  # transcripts, for a host that keeps none
        self.writes = f"{self.tmp}/writes.jsonl"
        self.strays = f"{self.tmp}/strays.json"
        self.clock_probe = f"{self.tmp}/clock-probe"
        self.covered = f"{self.tmp}/covered"
        self.draft = f"{self.tmp}/draft.yaml"
        self.was_durable = f"{self.tmp}/was-durable"  # a marker: it has had its folder
        self.run = f"{self.tmp}/run"  # exists while `cl run` does
        self.run_link = f"{self.tmp}/run.json"  # the `name` and `run_id` of its run

    def cache(self, name: str) -> str:
        return f"{self.tmp}/{name}.cache"

    def kept(self, document: str) -> str:
        """Returns the last good copy of the `config`, `handoff` or `session` document."""
        return f"{self.tmp}/kept-{document}.yaml"

    def spare(self, document: str) -> str:
        """Returns the further copy in Git's folder, or nothing outside Git."""
        folder = git_state_dir(self.anchor)
        return folder and f"{folder}/terms/{self.session_id}-{document}.yaml"

    def files(self, folder: str) -> list[str]:
        """Lists the documents in `active`, `checkpoints` or `handoffs`, archived or not."""
        return [path for part in self.parts for path in yaml_files(f"{part}/{folder}")]

    def exists(self) -> bool:
        return os.path.isdir(self.root) or os.path.isdir(self.tmp)

    def shown(self, path: str) -> str:
        """Returns a path as messages give it, from the anchor."""
        return path.removeprefix(self.anchor + "/")


def store_owner(store: str) -> str:
    return read_text(os.path.join(store, OWNER_FILE))


def numbered_store(plain: str, owner: str) -> str:
    """Returns the store of a project whose name was taken."""
    return f"{plain}-{checksum(owner)}"


def checksum(text: str) -> str:
    return f"{zlib.crc32(os.fsencode(text)):08x}"


class DistillFiles:
    def __init__(self, anchor: str) -> None:
        folder = AnchorPaths(anchor).distill
        self.queue = f"{folder}/queue"
        self.news = f"{folder}/news"  # the session that was queued last
        self.failure = f"{folder}/failure.json"  # of the last run: nobody watches a timer's output
        self.in_use = f"{folder}/in-use"  # a marker: someone has run `cl distill` or set its timer
