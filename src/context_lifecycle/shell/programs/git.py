"""What Git's subcommands do. Those that a row describes are in the table."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN, Rewrite
from context_lifecycle.guard.safety.entries import checkout_holding, is_glob, name_matches
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.shell.options import Options
from context_lifecycle.shell.paths import locate, real
from context_lifecycle.shell.programs.rows import ROLES, apply_row, find_row
from context_lifecycle.shell.syntax import CREDENTIAL
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from context_lifecycle.shell.call import Call
    from context_lifecycle.shell.programs.rows import Table

_MESSAGE = "-m,--message,-C,-c,--author,--date,--fixup,--trailer= -F,--file=read"
_REHEARSED = " ".join(
    f"-n,--dry-run:{term}>skip" for term in ("repo", "!git-discard", "!git-destroy-history")
)
_ROWS: Table = {
    " status rev-list describe shortlog merge-base name-rev for-each-ref show-ref ls-tree cherry"
    " check-ignore check-attr count-objects fsck help version var verify-commit verify-tag"
    " show-branch range-diff diff-tree diff-index diff-files merge-tree check-ref-format": "",
    "fetch ls-remote": "url",
    "blame annotate": "peek... -L=",
    "hash-object": "read...",
    "grep": "pattern search...=. -e=pattern -e,-f:pattern>skip -f,-A,-B,-C,-m= +searches",
    "commit": f"+repo {_MESSAGE} --dry-run:repo>skip",
    "am": "+repo",
    "repack pack-refs update-index write-tree commit-tree maintenance replace": "+repo",
    "send-email send-pack": "+publish",
    "subtree svn": "+repo push:>publish dcommit:>publish",
    "read-tree": f"+repo -u:>!git-discard -m:!git-discard>skip {_REHEARSED}",
    "checkout-index": "+repo -f,--force:>!git-discard --prefix:!git-discard>skip"
    " -n,--no-create:!git-discard>skip",
    "prune": f"+repo +!git-destroy-history {_REHEARSED}",
    "filter-branch filter-repo": "+repo +!git-destroy-history"
    " --analyze,--dry-run:!git-destroy-history>skip",
    "update-ref": "+repo -d:>!git-delete-branch",
    "symbolic-ref": "text repo -d,--delete:>repo",
    "archive": "text peek... -o,--output=write --format,--prefix=",
    "format-patch": "+repo -o,--output-directory=place -o,--output-directory,--stdout:repo>skip",
    "bundle": {"create": "write", "*": ""},
    "reflog": {"expire delete drop": f"+repo +!git-destroy-history {_REHEARSED}", "*": ""},
    "remote": {"add remove rm rename set-url set-head prune": "+repo", "*": ""},
    "notes": {" list show": "", "*": "+repo"},
    "bisect": {"log": "", "run": "command +repo", "*": "+repo"},
    "submodule": {" status summary": "", "foreach": "line", "*": "+repo"},
    "lfs sparse-checkout": {"ls-files status env list": "", "push": "+publish", "*": "+repo"},
}
_INTEGRATORS = ("merge", "pull", "rebase", "cherry-pick", "revert")
# The long options on which a verdict turns.
_DECISIVE = (
    *("--force", "--force-with-lease", "--hard", "--delete", "--discard-changes", "--mirror"),
    *("--dry-run", "--staged", "--worktree", "--cached", "--all", "--include-untracked"),
    "--autostash",
)
_TREE_LOSSES = ("git-reset-hard", "git-discard", "git-clean")
_REF_LOSSES = ("git-stash-clear", "git-stash-drop", "git-delete-branch")
_LOCAL_LOSSES = (*_TREE_LOSSES, *_REF_LOSSES, "git-destroy-history")
_MAIN_BRANCHES = ("main", "master", "trunk", "develop", "production")
_HISTORY = "-S -G -n -L -U --grep --author --since --until --format --pretty --output --diff-filter"
_FILE_SUFFIXES = (".py", ".js", ".ts", ".json", ".md", ".lock", ".toml", ".yaml", ".yml", ".txt")
_CHOOSES = "--ours --theirs -p --patch"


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
    if args[:1] in (["--help"], ["-h"]) or (args[1:] in (["--help"], ["-h"]) and args[0].isalpha()):
        return
    _describe(call, name, _spelt_out(args))
    redirected = options.has("--git-dir") or "GIT_DIR" in call.shell.variables
    if call.hazards and not redirected:
        harmless = _harmless_here(call)
        call.hazards = [hazard for hazard in call.hazards if hazard not in harmless]


def _describe(call: Call, name: str, args: list[str]) -> None:
    if handler := _HANDLERS.get("credential" if name.startswith("credential") else name):
        handler(call, args)
    elif name in _INTEGRATORS:
        _integrate(call, args, name)
    else:
        row = find_row(_ROWS, name)
        apply_row(call, "+unknown" if row is None else row, args)


def _spelt_out(args: list[str]) -> list[str]:
    """Git takes any unambiguous start of a long option, and `--no-X` takes `--X` back."""
    spelt: list[str] = []
    for index, arg in enumerate(args):
        if arg == "--":
            return spelt + args[index:]
        if arg.startswith("--no-") and (undone := f"--{arg[5:]}") in _DECISIVE:
            spelt = [word for word in spelt if word != undone]
        elif arg.startswith("--") and len(arg) > 3:
            arg = next((option for option in _DECISIVE if option.startswith(arg)), arg)
        spelt.append(arg)
    return spelt


def _harmless_here(call: Call) -> tuple[str, ...]:
    """A repository that this command made, or one in the temp folder, holds no work to lose.

    In a run's copy, the stash, branches and tags are the agent's own.
    """
    cwd, places = real(call.cwd), call.shell.places
    root = checkout_of(cwd) or cwd
    if any(is_under(cwd, folder) for folder in call.shell.disk.new_repositories):
        is_worktree = any(is_under(cwd, folder) for folder in call.shell.new_worktrees)
        return _TREE_LOSSES if is_worktree else _LOCAL_LOSSES
    is_worktree = os.path.isfile(f"{root}/.git")
    is_throwaway = call.is_scratch(".") and call.is_scratch(root) and not is_worktree
    if is_throwaway:
        return _LOCAL_LOSSES
    return _REF_LOSSES if places.source and checkout_holding(cwd, places) else ()


def _init(call: Call, args: list[str]) -> None:
    folder = [".", *Options(args, "-b --initial-branch --template").operands][-1]
    if not call.exists(folder) and UNKNOWN not in call.path(folder):
        call.shell.disk.new_repositories.add(real(call.path(folder)))
    ROLES["mkdir"](call, folder)
    call.change_state(folder)


def _collect_garbage(call: Call, args: list[str]) -> None:
    call.change_state(".")
    if {"--prune=now", "--prune=all"} & set(args):
        call.hazards.append("git-destroy-history")


def _credential(call: Call, args: list[str]) -> None:
    if args[-1:] in (["fill"], ["get"]):
        call.output = CREDENTIAL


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
        paths = _paths_of(call, [spec])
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


def _push(call: Call, args: list[str]) -> None:
    options = Options(args, "-o --push-option --repo")
    if options.has("-n --dry-run"):
        return
    remote = "".join(options.operands[:1])
    is_local = remote.startswith(("/", ".")) and call.is_scratch(remote)
    if is_local:
        call.change_state(remote)
        return
    call.publish()
    ROLES["url"](call, remote)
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
    """Handles `git branch` and `git tag`, which both list unless they are given a name."""
    options = Options(args, "--sort --format -u --set-upstream-to")
    lists = "-l --list --contains --no-contains --merged --no-merged --points-at -n --verify"
    if options.has("-u --set-upstream-to --unset-upstream --edit-description") or (
        options.operands and not options.has(lists)
    ):
        call.change_state(".")
    if options.has("-D") or (options.has("-d --delete") and options.has("-f --force")):
        call.hazards.append("git-delete-branch")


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
        for path in _paths_of(call, options.operands):
            call.delete(path, recursive=options.has("-r"))


def _move(call: Call, args: list[str]) -> None:
    options = Options(args)
    if not options.has("-n --dry-run"):
        call.change_state(".")
        call.run(["mv", "--", *options.operands])
        call.wraps = False


def _apply(call: Call, args: list[str]) -> None:
    from context_lifecycle.shell.programs.text_tools import apply_diff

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
        call.shell.disk.new_repositories.add(real(call.path(target)))
    ROLES["place"](call, target)


def _top(call: Call) -> str:
    return checkout_holding(real(call.cwd), call.shell.places) or call.cwd


def _paths_of(call: Call, specs: list[str]) -> list[str]:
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


def _reverts(call: Call, paths: Sequence[str] = ()) -> None:
    """Records what the command reverts. With no paths, that is the whole checkout."""
    if not paths:
        call.reverts.append(checkout_of(real(call.cwd)) or real(_top(call)))
    for path in paths:
        call.reverts.append(
            locate("write", call.path(path), call.shell.places, follow=False).target
        )


def _overwrite(call: Call, specs: list[str]) -> None:
    for path in _paths_of(call, specs):
        if call.is_folder(path):
            call.tree("write", path, hidden=False)
        else:
            call.write(path)


def _discard(call: Call, specs: list[str]) -> None:
    call.hazards.append("git-discard")
    _reverts(call, _paths_of(call, specs))


def _take_ignored(call: Call, specs: list[str], spared: Sequence[str] = ()) -> None:
    """The journal and the hooks are among the files that Git ignores."""
    folders = [real(call.path(path)) for path in _paths_of(call, specs)]
    for name in (".context/tmp", *call.shell.places.host_settings):
        path = f"{_top(call)}/{name}"
        is_spared = any(name.partition("/")[0] in word for word in spared)
        if call.exists(path) and not is_spared and any(is_under(path, f) for f in folders):
            call.delete(path)


def _moves_to(call: Call, revisions: Sequence[str]) -> None:
    for revision in revisions[:1]:
        call.rewrites.append(Rewrite(revisions=("HEAD", "@{-1}" if revision == "-" else revision)))


def _reset(call: Call, args: list[str]) -> None:
    options = Options(args)
    call.change_state(".")
    if options.has("--hard"):
        call.hazards.append("git-reset-hard")
        _reverts(call)
        call.rewrites.append(Rewrite(revisions=tuple(options.operands[:1] or ["HEAD"])))
    elif options.has("--keep --merge"):
        _moves_to(call, options.operands)


def _checkout(call: Call, args: list[str]) -> None:
    options = Options(args, "-b -B --orphan --conflict --pathspec-from-file")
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
    if (paths and not options.has(_CHOOSES)) or options.has("-f --force --pathspec-from-file"):
        _discard(call, paths)
    if not paths:
        _moves_to(call, words)


def _switch(call: Call, args: list[str]) -> None:
    options = Options(args, "-c -C --create --force-create --orphan")
    call.change_state(".")
    _moves_to(call, options.operands)
    if options.has("-f --force --discard-changes"):
        _discard(call, [])


def _restore(call: Call, args: list[str]) -> None:
    options = Options(args, "-s --source")
    call.change_state(".")
    if options.has("-W --worktree") or not options.has("-S --staged"):
        _overwrite(call, options.operands)
        if not options.has(_CHOOSES):
            _discard(call, options.operands)


def _clean(call: Call, args: list[str]) -> None:
    options = Options(args, "-e --exclude")
    if options.has("-n --dry-run"):
        return
    call.change_state(".")
    if options.has("-i --interactive"):
        return
    call.hazards.append("git-clean")
    paths = _paths_of(call, options.operands or ["."])
    _reverts(call, paths)
    for path in paths if options.operands else ():
        if real(call.path(path)) != _top(call):
            call.delete(path, recursive=True)
    if options.has("-x -X"):
        _take_ignored(call, options.operands or ["."], options.values("-e --exclude"))


def _stash(call: Call, args: list[str]) -> None:
    action = args[0] if args and not args[0].startswith("-") else "push"
    options = Options(args[args[:1] == [action] :], "-m --message")
    if action in ("list", "show", "create"):
        return
    call.change_state(".")
    if action in ("drop", "clear"):
        call.hazards.append(f"git-stash-{action}")
    elif action in ("pop", "apply"):
        entry = [*options.operands, "0"][0]
        entry = f"stash@{{{entry}}}" if entry.isdigit() else entry
        call.rewrites.append(Rewrite(revisions=(f"{entry}^1", entry)))
    elif action in ("push", "save"):
        specs = options.operands if action == "push" else []
        _overwrite(call, [spec for spec in specs if spec != "."])
        _reverts(call, _paths_of(call, specs))
        untracked = options.has("-u --include-untracked -a --all")
        call.rewrites.append(Rewrite(revisions=("HEAD",), paths=tuple(specs), untracked=untracked))
        if options.has("-a --all"):
            _take_ignored(call, specs or [":/"])


def _integrate(call: Call, args: list[str], name: str) -> None:
    """Handles `merge`, `pull`, `rebase`, `cherry-pick` and `revert`."""
    options = Options(args, "-m -s -X -x -F --message --strategy --onto --exec --mainline")
    words = options.operands
    if options.has("--dry-run"):
        return
    call.change_state(".")
    for code in options.values("-x --exec") if name == "rebase" else ():
        call.run_text(code)
    if options.has("--abort --continue --skip --quit"):
        return
    if options.has("--autostash"):
        _stash(call, [])
    if name == "pull":
        ROLES["url"](call, "".join(words[:1]))
        words = ["/".join(words[:2])] if words[1:] else []
    if name == "rebase" or options.has("-r --rebase"):
        _moves_to(call, options.values("--onto") or words or ["@{upstream}"])
    elif name in ("merge", "pull"):
        call.rewrites += [Rewrite(revisions=(f"HEAD...{w}",)) for w in words or ["@{upstream}"]]
    else:
        commits = [*words, *options.values("-x")]  # which takes no value here
        call.rewrites += [Rewrite(revisions=(w if ".." in w else f"{w}^!",)) for w in commits]


def _worktree(call: Call, args: list[str]) -> None:
    options = Options(args, "-b -B --reason --expire")
    action, folder = [*options.operands, "", ""][:2]
    if action in ("", "list") or options.has("-n --dry-run"):
        return
    call.change_state(".")
    if action == "add" and folder and not call.exists(folder):
        call.shell.new_worktrees.append(real(call.path(folder)))
        call.shell.disk.new_repositories.add(real(call.path(folder)))
        call.shell.disk.make_folder(call.path(folder))
    elif action == "remove" and options.has("-f --force"):
        is_new = real(call.path(folder)) in call.shell.disk.new_repositories
        if not is_new and (call.exists(folder) or not call.is_scratch(folder)):
            _discard(call, [folder])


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
    "init": _init,
    "gc": _collect_garbage,
    "credential": _credential,
    "push": _push,
    "branch": _branch,
    "tag": lambda call, args: None if "-v" in args else _branch(call, args),
    "config": _config,
    "rm": _remove,
    "mv": _move,
    "apply": _apply,
    "clone": _clone,
    "reset": _reset,
    "checkout": _checkout,
    "switch": _switch,
    "restore": _restore,
    "clean": _clean,
    "stash": _stash,
    "worktree": _worktree,
}
