"""What Git's subcommands do. Those that a row describes are in the table."""

from __future__ import annotations

import os

from context_lifecycle.guard.safety.entries import checkout_holding, is_glob, name_matches
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.programs.roles import ROLES
from context_lifecycle.shell.programs.rows import apply_row, find_row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from context_lifecycle.shell.call import Call
    from context_lifecycle.shell.programs.rows import Table

_MESSAGE = "-m,--message,-C,-c,--author,--date,--fixup,--trailer= -F,--file=read"
_ROWS: Table = {
    " status rev-list describe shortlog merge-base name-rev for-each-ref show-ref ls-tree cherry"
    " check-ignore check-attr count-objects fsck help version var verify-commit verify-tag"
    " show-branch range-diff diff-tree diff-index diff-files merge-tree check-ref-format": "",
    "fetch ls-remote": "url",
    "blame annotate": "peek... -L=",
    "hash-object": "read...",
    "grep": "pattern search...=. -e=pattern -e,-f:pattern>skip -f,-A,-B,-C,-m=",
    "commit": f"+repo {_MESSAGE} --dry-run:repo>skip",
    "merge rebase cherry-pick revert am": "+repo -m,-s,-X,--onto= -x,--exec=shell",
    "pull": "url +repo",
    "init": "mkdir -b,--initial-branch=",
    "gc": "+repo",
    "repack pack-refs update-index write-tree commit-tree maintenance replace subtree": "+repo",
    "read-tree": "+repo -u:>!git-discard -m:!git-discard>skip",
    "checkout-index": "+repo -f,--force:>!git-discard --prefix:!git-discard>skip",
    "prune": "+repo +!git-destroy-history -n,--dry-run:!git-destroy-history>skip",
    "filter-branch filter-repo": "+repo +!git-destroy-history"
    " --analyze,--dry-run:!git-destroy-history>skip",
    "update-ref": "+repo -d:>!git-delete-branch",
    "symbolic-ref": "text repo -d,--delete:>repo",
    "archive": "text peek... -o,--output=write --format,--prefix=",
    "format-patch": "+repo -o,--output-directory=place -o,--output-directory,--stdout:repo>skip",
    "bundle": {"create": "write", "*": ""},
    "reflog": {"expire delete": "+repo +!git-destroy-history", "*": ""},
    "remote": {"add remove rm rename set-url set-head prune": "+repo", "*": ""},
    "notes": {" list show": "", "*": "+repo"},
    "bisect": {"log": "", "run": "command +repo", "*": "+repo"},
    "submodule": {" status summary": "", "foreach": "line", "*": "+repo"},
    "lfs sparse-checkout": {"ls-files status env list": "", "*": "+repo"},
    "worktree": {"list": "", "remove": "+repo -f,--force:>!git-discard", "*": "+repo"},
}
_FILE_SUFFIXES = (".py", ".js", ".ts", ".json", ".md", ".lock", ".toml", ".yaml", ".yml", ".txt")
_LOCAL_LOSSES = ("git-reset-hard", "git-discard", "git-clean", "git-destroy-history")
_MAIN_BRANCHES = ("main", "master", "trunk", "develop", "production")
_HISTORY = "-S -G -n -L -U --grep --author --since --until --format --pretty --output --diff-filter"


def git(call: Call) -> None:
    options = Options(call.args, "-C -c --git-dir --work-tree --namespace --config-env", stop=0)
    for folder in options.values("-C --work-tree"):
        call.enter(folder)
    name, *args = options.operands or [""]
    for setting in options.values("-c"):
        if setting.startswith(f"alias.{name}="):
            alias = setting.partition("=")[2]
            call.run_text(" ".join([alias[1:] if alias[:1] == "!" else f"git {alias}", *args]))
            return
    if args[:1] in (["--help"], ["-h"]):
        return
    if name in _HANDLERS:
        _HANDLERS[name](call, args)
    else:
        row = find_row(_ROWS, name)
        apply_row(call, "+unknown" if row is None else row, args)
    if os.path.normpath(call.cwd) in call.shell.disk.clones:  # holds no work yet
        call.hazards = [hazard for hazard in call.hazards if hazard not in _LOCAL_LOSSES]
    if name == "gc" and {"--prune=now", "--prune=all"} & set(args):
        call.hazards.append("git-destroy-history")
    if name == "init":
        call.change_state([".", *Options(args, "-b --initial-branch").operands][-1])


def _top(call: Call) -> str:
    return checkout_holding(real(call.cwd), call.shell.places) or call.cwd


def _paths(call: Call, specs: list[str]) -> list[str]:
    """Pathspecs as paths. Git expands a glob itself, across folders."""
    paths = []
    for spec in specs:
        if spec.startswith((":/", ":(top)")):
            paths.append(f"{_top(call)}/{spec.removeprefix(':/').removeprefix(':(top)')}")
        elif is_glob(spec) and not spec.startswith(":"):
            names, _ = call.shell.disk.files_below(real(call.cwd), hidden=spec[0] == ".")
            paths += [name for name in names if name_matches(name, spec)] or [spec]
        elif not spec.startswith(":"):
            paths.append(spec)
    return paths


def _overwrite(call: Call, specs: list[str]) -> None:
    for path in _paths(call, specs):
        if call.is_folder(path):
            call.tree("write", path, hidden=False)
        else:
            call.write(path)


def _show(call: Call, args: list[str], *, content: bool = True) -> None:
    options = Options(args, _HISTORY)
    call.shell.sought += options.values("-S -G --grep")
    call.write(options.value("--output"))
    summary = options.has("--stat --name-only --name-status --numstat --shortstat --quiet -s")
    if not options.has("-p -u --patch") and (summary or not content):
        return
    for index, word in enumerate(options.operands):
        _, colon, path = word.partition(":")
        if colon and path and not word.startswith((":!", ":(", ":^", ":/")):
            call.touch("read", path if path.startswith("./") else f"{_top(call)}/{path}")
        elif options.before_dashes is not None and index >= options.before_dashes:
            if not colon and word != ".":
                call.search(word, recursive=False)
        else:
            call.peek(word)


def _list_files(call: Call, args: list[str]) -> None:
    from context_lifecycle.shell.programs.find import offer

    options = Options(args, "-x --exclude")
    if options.has("-m -o -d --modified --others --deleted") or call.shell.depth > 8:
        return
    found: list[str] = []
    for spec in options.operands or ["."]:
        paths = _paths(call, [spec])
        if call.is_folder(spec):
            names, _ = call.shell.disk.files_below(real(call.path(spec)), hidden=False)
            paths = [os.path.normpath(f"{spec}/{name}") for name in names if name[0] != "."]
        found += offer(call, "." if is_glob(spec) else spec, paths, by_name=is_glob(spec))
    call.output = "".join(path + "\n" for path in found)


def _rev_parse(call: Call, args: list[str]) -> None:
    if args == ["--show-toplevel"]:
        call.output = _top(call) + "\n"
    elif args in (["--git-dir"], ["--git-common-dir"]):
        call.output = _top(call) + "/.git\n"
    elif "HEAD" in args:
        call.output = "_\n"


def _add(call: Call, args: list[str]) -> None:
    options = Options(args)
    if not options.has("-n --dry-run"):
        call.change_state(".")
        for word in options.operands:
            if os.path.isfile(call.path(word)) and "/.context/" not in call.path(word):
                call.read(word)


def _reset(call: Call, args: list[str]) -> None:
    call.change_state(".")
    if {"--hard", "--har", "--ha"} & set(args):
        call.hazards.append("git-reset-hard")


def _checkout(call: Call, args: list[str]) -> None:
    options = Options(args, "-b -B --orphan --conflict")
    call.change_state(".")
    words = options.operands
    if options.before_dashes is not None:
        paths = words[options.before_dashes :]
    elif options.has("-b -B --orphan -t --track --detach") or not words:
        paths = []
    else:
        ref = f"{_top(call)}/.git/refs/heads/{words[0]}"
        is_path = call.exists(words[0]) or is_glob(words[0]) or words[0].startswith(":/")
        was_file = words[0].endswith(_FILE_SUFFIXES) and call.is_folder(os.path.dirname(words[0]))
        paths = words if (is_path or was_file) and not os.path.isfile(ref) else words[1:]
    _overwrite(call, paths)
    if (paths and not options.has("--ours --theirs -p --patch")) or options.has("-f --force"):
        call.hazards.append("git-discard")


def _switch(call: Call, args: list[str]) -> None:
    apply_row(call, "+repo -c,-C= -f,--force,--discard-changes:>!git-discard", args)


def _restore(call: Call, args: list[str]) -> None:
    options = Options(args, "-s --source")
    call.change_state(".")
    if options.has("-W --worktree") or not options.has("-S --staged"):
        _overwrite(call, options.operands)
        if not options.has("--ours --theirs -p --patch"):
            call.hazards.append("git-discard")


def _clean(call: Call, args: list[str]) -> None:
    options = Options(args, "-e --exclude")
    if options.has("-n --dry-run"):
        return
    call.change_state(".")
    if options.has("-i --interactive"):
        return
    call.hazards.append("git-clean")
    for path in _paths(call, options.operands):
        if real(call.path(path)) != _top(call):
            call.delete(path, recursive=True)
    spares_journal = any(".context" in word for word in options.values("-e --exclude"))
    if options.has("-x -X") and options.operands in ([], ["."]) and not spares_journal:
        for ignored in (".context/tmp", ".claude/settings.local.json", ".codex/hooks.json"):
            if call.exists(ignored):
                call.delete(ignored)


def _push(call: Call, args: list[str]) -> None:
    options = Options(args, "-o --push-option --repo")
    if options.has("-n --dry-run"):
        return
    call.change_state(".")
    ROLES["url"](call, "".join(options.operands[:1]))
    refs = options.operands[1:]
    deleted = refs if options.has("-d --delete") else [r[1:] for r in refs if r.startswith(":")]
    forced = options.has("-f --force --mirror") or any(ref.startswith("+") for ref in refs)
    if forced or any(ref.removeprefix("refs/heads/") in _MAIN_BRANCHES for ref in deleted):
        call.hazards.append("git-force-push")
    elif deleted:
        call.hazards.append("git-delete-branch")
    elif options.has("--force-with-lease"):
        call.hazards.append("git-force-with-lease")


def _branch(call: Call, args: list[str]) -> None:
    """Also `git tag`: both list unless they are given a name."""
    options = Options(args, "--sort --format -u --set-upstream-to")
    lists = "-l --list --contains --no-contains --merged --no-merged --points-at -n --verify"
    if options.has("-u --set-upstream-to --unset-upstream --edit-description") or (
        options.operands and not options.has(lists)
    ):
        call.change_state(".")
    if options.has("-D") or (options.has("-d --delete") and options.has("-f --force")):
        call.hazards.append("git-delete-branch")


def _stash(call: Call, args: list[str]) -> None:
    options = Options(args, "-m --message")
    action = args[0] if args and not args[0].startswith("-") else "push"
    if action in ("list", "show"):
        return
    call.change_state(".")
    if action in ("drop", "clear"):
        call.hazards.append(f"git-stash-{action}")
    elif action == "push":
        _overwrite(call, [word for word in options.operands if word not in ("push", ".")])


def _config(call: Call, args: list[str]) -> None:
    options = Options(args, "-f --file --type --default")
    words = options.operands
    reads = options.has("--get --get-all --get-regexp -l --list") or words[:1] in (
        ["get"],
        ["list"],
    )
    if options.has("--unset --unset-all --remove-section -e --edit") or (words[1:] and not reads):
        call.change_state("" if options.has("--global --system") else ".")
        own = f"{call.shell.places.home}/.gitconfig" if options.has("--global") else ""
        call.write(options.value("-f --file", own))


def _remove(call: Call, args: list[str]) -> None:
    options = Options(args)
    if options.has("-n --dry-run"):
        return
    call.change_state(".")
    if not options.has("--cached"):
        for path in _paths(call, options.operands):
            call.delete(path, recursive=options.has("-r"))


def _move(call: Call, args: list[str]) -> None:
    options = Options(args)
    if not options.has("-n --dry-run"):
        call.change_state(".")
        call.run(["mv", "--", *options.operands])
        call.wraps = False


def _apply(call: Call, args: list[str]) -> None:
    from context_lifecycle.shell.programs.editors import apply_diff

    options = Options(args, "-p --directory --exclude --include")
    dry_run = options.has("--check --stat --numstat --summary") and not options.has("--apply")
    for source in options.operands or ["-"]:
        apply_diff(call, source, options.value("-p"), dry_run=dry_run)


def _clone(call: Call, args: list[str]) -> None:
    options = Options(args, "-b --branch --depth -o --origin -c --config -j --filter --reference")
    url, *folder = options.operands or [""]
    ROLES["url"](call, url)
    name = os.path.basename(url.rstrip("/")).removesuffix(".git")
    target = folder[0] if folder else name
    if not call.exists(target):
        call.shell.disk.clones.add(os.path.normpath(call.path(target)))
    ROLES["place"](call, target)


_HANDLERS: dict[str, Callable[[Call, list[str]], None]] = {
    "diff": _show,
    "show": _show,
    "cat-file": _show,
    "whatchanged": lambda call, args: _show(call, args, content=False),
    "log": lambda call, args: _show(call, args, content=False),
    "ls-files": _list_files,
    "rev-parse": _rev_parse,
    "add": _add,
    "stage": _add,
    "reset": _reset,
    "checkout": _checkout,
    "switch": _switch,
    "restore": _restore,
    "clean": _clean,
    "push": _push,
    "branch": _branch,
    "tag": lambda call, args: None if "-v" in args else _branch(call, args),
    "stash": _stash,
    "config": _config,
    "rm": _remove,
    "mv": _move,
    "apply": _apply,
    "clone": _clone,
}
