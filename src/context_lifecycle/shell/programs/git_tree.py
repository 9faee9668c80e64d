"""The Git commands that rewrite a working tree, and may take uncommitted work out of it."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import Rewrite
from context_lifecycle.guard.safety.entries import is_glob, is_under
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.shell.paths import locate, real
from context_lifecycle.shell.programs.git_paths import paths_of, top
from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.programs.roles import ROLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.shell.call import Call

_FILE_SUFFIXES = (".py", ".js", ".ts", ".json", ".md", ".lock", ".toml", ".yaml", ".yml", ".txt")
_CHOOSES = "--ours --theirs -p --patch"


def _reverts(call: Call, paths: Sequence[str] = ()) -> None:
    """With no paths, the whole checkout."""
    if not paths:
        call.reverts.append(checkout_of(real(call.cwd)) or real(top(call)))
    for path in paths:
        call.reverts.append(
            locate("write", call.path(path), call.shell.places, follow=False).target
        )


def _overwrite(call: Call, specs: list[str]) -> None:
    for path in paths_of(call, specs):
        if call.is_folder(path):
            call.tree("write", path, hidden=False)
        else:
            call.write(path)


def _discard(call: Call, specs: list[str]) -> None:
    call.hazards.append("git-discard")
    _reverts(call, paths_of(call, specs))


def _take_ignored(call: Call, specs: list[str], spared: Sequence[str] = ()) -> None:
    """The journal and the hooks are among the files that Git ignores."""
    folders = [real(call.path(path)) for path in paths_of(call, specs)]
    for name in (".context/tmp", *call.shell.places.host_settings):
        path = f"{top(call)}/{name}"
        is_spared = any(name.partition("/")[0] in word for word in spared)
        if call.exists(path) and not is_spared and any(is_under(path, f) for f in folders):
            call.delete(path)


def _moves_to(call: Call, revisions: Sequence[str]) -> None:
    for revision in revisions[:1]:
        call.rewrites.append(Rewrite(revisions=("HEAD", "@{-1}" if revision == "-" else revision)))


def reset(call: Call, args: list[str]) -> None:
    options = Options(args)
    call.change_state(".")
    if options.has("--hard"):
        call.hazards.append("git-reset-hard")
        _reverts(call)
        call.rewrites.append(Rewrite(revisions=tuple(options.operands[:1] or ["HEAD"])))
    elif options.has("--keep --merge"):
        _moves_to(call, options.operands)


def checkout(call: Call, args: list[str]) -> None:
    options = Options(args, "-b -B --orphan --conflict --pathspec-from-file")
    call.change_state(".")
    words = options.operands
    if options.before_dashes is not None:
        paths = words[options.before_dashes :]
    elif options.has("-b -B --orphan -t --track --detach") or not words:
        paths = []
    else:
        ref = f"{top(call)}/.git/refs/heads/{words[0]}"
        is_path = call.exists(words[0]) or is_glob(words[0]) or words[0].startswith(":/")
        was_file = words[0].endswith(_FILE_SUFFIXES) and call.is_folder(os.path.dirname(words[0]))
        paths = words if (is_path or was_file) and not os.path.isfile(ref) else words[1:]
    _overwrite(call, paths)
    if (paths and not options.has(_CHOOSES)) or options.has("-f --force --pathspec-from-file"):
        _discard(call, paths)
    if not paths:
        _moves_to(call, words)


def switch(call: Call, args: list[str]) -> None:
    options = Options(args, "-c -C --create --force-create --orphan")
    call.change_state(".")
    _moves_to(call, options.operands)
    if options.has("-f --force --discard-changes"):
        _discard(call, [])


def restore(call: Call, args: list[str]) -> None:
    options = Options(args, "-s --source")
    call.change_state(".")
    if options.has("-W --worktree") or not options.has("-S --staged"):
        _overwrite(call, options.operands)
        if not options.has(_CHOOSES):
            _discard(call, options.operands)


def clean(call: Call, args: list[str]) -> None:
    options = Options(args, "-e --exclude")
    if options.has("-n --dry-run"):
        return
    call.change_state(".")
    if options.has("-i --interactive"):
        return
    call.hazards.append("git-clean")
    paths = paths_of(call, options.operands or ["."])
    _reverts(call, paths)
    for path in paths if options.operands else ():
        if real(call.path(path)) != top(call):
            call.delete(path, recursive=True)
    if options.has("-x -X"):
        _take_ignored(call, options.operands or ["."], options.values("-e --exclude"))


def stash(call: Call, args: list[str]) -> None:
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
        _reverts(call, paths_of(call, specs))
        untracked = options.has("-u --include-untracked -a --all")
        call.rewrites.append(Rewrite(revisions=("HEAD",), paths=tuple(specs), untracked=untracked))
        if options.has("-a --all"):
            _take_ignored(call, specs or [":/"])


def integrate(call: Call, args: list[str], name: str) -> None:
    """`merge`, `pull`, `rebase`, `cherry-pick` and `revert`."""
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
        stash(call, [])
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


def worktree(call: Call, args: list[str]) -> None:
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
