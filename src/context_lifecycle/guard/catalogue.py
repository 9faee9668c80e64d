"""Every rule that can fire, with what it means. The manual's list is made from this."""

from __future__ import annotations

_ASK = "If it is really needed, ask the user to do it."
_NAME_IT = "Name the files or folders inside the project that should go."

# Id: level, what the command does, and what to do instead.
DANGERS = {
    "wipe-system": ("fatal", "removes the root, a system folder or a home folder", _NAME_IT),
    "wipe-repository": ("fatal", "removes the checkout, all that is in it, or `.git`", _NAME_IT),
    "write-device": ("fatal", "formats, partitions or overwrites a disk", _ASK),
    "break-system": (
        "fatal",
        "overwrites a file that the system needs, or changes modes across a system or home folder",
        _ASK,
    ),
    "fork-bomb": ("fatal", "starts processes without end", "Leave that function out."),
    "stop-machine": (
        "fatal",
        "shuts the machine down or signals every process",
        "Stop only a process that you started, by its id.",
    ),
    "publish": (
        "high",
        "publishes work from a run's own copy",
        "Leave the work on this branch. The user publishes it after reading it.",
    ),
    "delete-outside": (
        "high",
        "removes a tree or a glob's files outside this checkout and temp folders, or a system file",
        _ASK,
    ),
    "delete-unset-variable": (
        "high",
        "removes a path that starts at `/` if its variable is empty",
        "Spell the path out.",
    ),
    "run-download": (
        "high",
        "runs a download that nobody has read",
        "Save it to the temp folder and read it first, or use a package manager.",
    ),
    "git-reset-hard": (
        "high",
        "throws away uncommitted work with a hard reset",
        "Use `git stash` to set the work aside, or `git reset --keep`.",
    ),
    "git-discard": (
        "high",
        "throws away uncommitted edits",
        "Use `git stash push -- PATH`, which can be undone.",
    ),
    "git-clean": (
        "high",
        "deletes untracked files for good",
        "List them with `git clean -n`, then remove by name the ones that you made.",
    ),
    "git-force-push": (
        "high",
        "overwrites or deletes history on the remote",
        "Use `git push --force-with-lease` on a branch of your own.",
    ),
    "git-stash-clear": (
        "high",
        "deletes every stash",
        "Use `git stash drop` on one that you made.",
    ),
    "git-destroy-history": (
        "high",
        "rewrites all history or removes the means to recover it",
        _ASK,
    ),
    "delete-unsaved-checkout": (
        "high",
        "removes a checkout that holds uncommitted or unpushed work",
        "Commit and push that work first, or ask the user to remove it.",
    ),
    "destroy-database": (
        "high",
        "drops, empties or resets a database or one of its tables",
        f"Change only the rows that you mean to, or use a scratch database. {_ASK}",
    ),
    "destroy-volumes": (
        "high",
        "deletes containers' volumes, a storage pool's, or backups",
        f"Leave the data where it is; a container can go without its volumes. {_ASK}",
    ),
    "destroy-cluster": (
        "high",
        "deletes a cluster's namespaces, storage or releases, or all of a kind",
        f"Name the one pod or deployment that should go. {_ASK}",
    ),
    "destroy-stack": (
        "high",
        "tears down a stack of infrastructure, or drops it from its state",
        f"Show the plan or the diff instead. {_ASK}",
    ),
    "destroy-cloud": (
        "high",
        "deletes a bucket, its contents or a cloud resource",
        f"List what would go, and report that. {_ASK}",
    ),
    "destroy-hosted-repository": ("high", "deletes a hosted repository or a release", _ASK),
    "destroy-data": ("high", "removes a crontab, a published package or a phone's data", _ASK),
    "print-credential": (
        "high",
        "prints a credential into the conversation",
        "Hand it to the program that needs it unseen, as in `TOKEN=$(...) program`. "
        "Of variables, print one that is no secret, or only their names with `cut -d= -f1`.",
    ),
    "git-force-with-lease": ("warn", "rewrites a remote branch", "Be sure that it is yours."),
    "git-delete-branch": ("warn", "deletes a branch that may be unmerged", "Note its last commit."),
    "git-stash-drop": ("warn", "deletes a stash", "Note the id that Git prints."),
    "delete-source": ("warn", "removes a folder that may hold work", "Check `git status` after."),
    "delete-unknown": ("warn", "removes a tree whose path is not known yet", "Spell the path out."),
}
# Where a command with this word among its arguments calls for another fix.
OTHER_FIXES = {
    (
        "git-discard",
        "worktree",
    ): "Leave out `--force`: Git then removes it only if nothing is lost.",
    **dict.fromkeys(
        (("git-discard", word) for word in ("switch", "read-tree", "-f", "--force")),
        "Set the edits aside with `git stash`, and then there is no need to force it.",
    ),
    **dict.fromkeys(
        (("git-force-push", word) for word in ("--delete", "-d", "--mirror", ":main", ":master")),
        _ASK,
    ),
    **dict.fromkeys(
        (("stop-machine", word) for word in ("shutdown", "reboot", "halt", "poweroff")), _ASK
    ),
}

_SELF_PROTECTION = {
    "protected-file": "Changes the config, a session's records, the journal or the hook settings.",
    "cl-command": "Runs a `cl` command that is not on the agent's allow-list.",
    "cl-other-session": "Runs `cl` on a session that is not this one or a descendant.",
    "cl-environment": "Changes a variable that tells `cl` which session it is in.",
    "cl-uninstall": "Uninstalls the package that enforces the lease.",
    "start-client": "Starts another agent client, which would have a fresh budget.",
}
_BOUNDS = {
    "forbidden-path": "Reads or changes a path in `forbidden_paths`.",
    "outside-allowed-paths": "Changes a path outside `allowed_paths`.",
    "outside-readable-paths": "Reads a path outside the scope, under `restrict_reads`.",
    "read-only": "Changes a file, the repository or its environment under a read-only lease.",
    "outside-manifest": "Writes to a repository that the manifest does not list.",
    "outside-working-copy": "Changes the person's checkout from a run that has its own copy.",
    "outside-sandbox": "Under the sandbox: a file tool reaches what commands may not.",
    "nested-run": "Runs `cl run` inside the sandbox.",
    "git-crosses-fence": "Under the sandbox: runs a Git command that would stop half-way.",
    "unreadable-call": "Is too large or too deeply nested to check.",
}

# The rules of scope, the guards and self-protection.
RULES = {
    **_BOUNDS,
    "search-crosses-forbidden": "Warns of a wide search that may reach into a forbidden path.",
    "unknown-command": "Runs an unknown program or tool, under `unknown_commands: block`.",
    **{name: f"{level.capitalize()}: {does}." for name, (level, does, _) in DANGERS.items()},
    "others-edits": "Takes away another live session's uncommitted edits.",
    "sensitive-file": "Reads or changes a key, an environment file or stored credentials.",
    "load-env-file": "Warns when an environment file is sourced or handed to a program.",
    "secret": "Puts a real-looking token or private key into a file or a command.",
    "internal-address": "Fetches a private, link-local or metadata address.",
    **_SELF_PROTECTION,
}

# Exempting the first exempts the others, which it once stood for.
COVERS = {"destroy-data": tuple(name for name in DANGERS if name.startswith("destroy-"))}
# What `guard.exempt` cannot turn off. A lease's bounds are changed in the lease.
FIXED = frozenset(
    [*_SELF_PROTECTION, *_BOUNDS, *(name for name, row in DANGERS.items() if row[0] == "fatal")]
)


LEASE_RULES = {
    "lease-expired": "Blocks work once `max_minutes` or `expires_at` has passed.",
    "calls-spent": "Blocks work once `max_tool_calls` calls have run.",
    "tokens-spent": "Blocks work once `max_tokens` are used, subagents and cache reads included.",
    "context-full": "Blocks work while the context holds `max_context_tokens` or more.",
    "usd-spent": "Blocks work once `max_usd` dollars are spent, subagents' included.",
    "lease-daily-cap": "Blocks work while all sessions together are at a `daily:` cap.",
    "lease-revoked": "Blocks work after `cl lease revoke`, on this lease or an issuer's.",
    "lease-denials": "Blocks work after 20 denials, or 100 uncharged calls, in a row.",
    "lease-journal-lost": "Blocks work in a session whose journal is gone.",
    "lease-closed": "Blocks work in a closed session, and ends the turn.",
    "wrap-up-spent": "Leaves only `cl checkpoint` after 10 wrap-up calls past the lease's end.",
    "policy-broken": "Blocks work while the config, a handoff or the latest checkpoint is invalid.",
    "sandbox-missing": "Blocks work under `sandbox` in a client that `cl run` did not start.",
    "usage-unknown": "Blocks work under a limit on tokens or dollars that cannot be counted.",
    "price-unknown": "Blocks work under a dollar limit while a model in use has no price.",
    "day-unknown": "Blocks work under a daily cap while the record of today is damaged.",
    "subagents-spent": "Blocks a spawn past the limit, and every call of an agent started past it.",
    "worker-cannot-spawn": "Blocks a spawn by a subagent that runs as a configured worker.",
    "subagent-checkpoint": "Blocks a subagent's `cl checkpoint` unless it is lone and literal.",
    "capsule-required": "Blocks work without a well-formed capsule, under `require_capsule`.",
    "tool-not-allowed": "Blocks a tool that `allowed_tools` does not list.",
    "budget-low": "Warns once for each budget, at 80% or with one call left.",
    "day-low": "Warns once a day, at 80% of a daily cap.",
    "escalate": "Warns once at `escalation_required_after`.",
    "long-lived-session": "Risk flag. Set by hand, it warns on any tool.",
    "high-parallelism": "Risk flag. Set by hand, it blocks spawns.",
    "subagent-heavy": "Risk flag. Set by hand, it warns on spawns.",
    "checkpoint-stale": "Risk flag. Set by hand, it blocks work until the next checkpoint.",
    "reload-scope-too-large": "Risk flag. Set by hand, it warns on Read, Bash and Glob.",
    "edit-spread": "Conduct: warns once when edits pass `conduct.max_files` files.",
    "vague-delegation": "Conduct: warns on a spawn that names no file and no deliverable.",
    "repeated-failure": "Conduct: warns when a failing call is repeated with no edit between.",
    "changed-out-of-scope": "Afterwards: warns once of each out-of-scope change that Git shows.",
    "sandbox": "Afterwards: explains an error that the sandbox caused.",
    "unparsable-file": "Afterwards: warns of JSON, YAML, TOML or Python that an edit has broken.",
    "hook-settings": "Refuses a change of the client's settings that drops the hooks mid-run.",
    "guard-fault": "Blocks work when the hook itself fails, and ends the turn if that goes on.",
    "last-checks": "At Stop: blocks once when a check that was put off fails.",
    "unsaved-work": "At Stop: asks once for a checkpoint, under `checkpoint_on_stop: true`.",
}
