"""Programs that copy, move, link, pack and unpack files, or change their modes."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.sensitive import is_template
from context_lifecycle.shell.expand import with_home
from context_lifecycle.shell.options import Options
from context_lifecycle.shell.paths import absolute
from context_lifecycle.shell.programs.rows import ROLES, apply_row
from context_lifecycle.shell.state import Found
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

_VALUED = {
    "rsync": "-e --rsh --exclude --include -f --filter --exclude-from --files-from --chmod"
    " --chown --rsync-path --port --bwlimit --timeout --backup-dir --log-file --link-dest",
    "scp": "-i -P -o -F -J -l -c",
    "install": "-t --target-directory -m --mode -o --owner -g --group",
}
_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}


def copy(call: Call) -> None:
    options = Options(call.args, _VALUED.get(call.name, "-t --target-directory -S --suffix"))
    sources = options.operands
    call.output, call.excluded = "", options.values("--exclude")
    if call.name == "install" and options.has("-d"):
        for word in sources:
            call.write(word, manner="metadata", inside=())
        return
    if call.name == "rsync" and options.has("-n --dry-run --list-only"):
        return
    folder = options.value("-t --target-directory") if call.name != "rsync" else ""
    if call.name == "ln" and len(sources) == 1 and not folder:
        folder = "."
    if not folder and len(sources) < 2:
        return
    destination = folder or sources.pop()
    onto = options.has("-T --no-target-directory") or (call.name == "ln" and options.has("-n"))
    onto |= call.name == "ditto" and all(map(call.is_folder, sources))
    into = folder or len(sources) > 1 or destination.endswith("/") or call.is_folder(destination)
    for source in sources:
        name = os.path.basename(source if call.name == "rsync" else source.rstrip("/"))
        if options.has("--parents"):
            name = source.lstrip("/")
        nested = into and not onto and name not in ("", ".")
        target = f"{destination}/{name}" if nested else destination
        is_empty = _mirrors(options) and _is_empty_folder(call, source)
        _take(call, source, target, options)
        if not _is_remote(call, destination):
            _put(call, source, target, options)
        elif _mirrors(options) and "::" not in target and not target.startswith("rsync:"):
            from context_lifecycle.shell.programs.remote import mirror

            path = destination.partition(":")[2] or "."
            mirror(call, path + target.removeprefix(destination), from_nothing=is_empty)


def _mirrors(options: Options) -> bool:
    return any(name.startswith("--del") and name != "--delay-updates" for name, _ in options.given)


def _is_empty_folder(call: Call, word: str) -> bool:
    is_known = call.is_folder(word) and not call.shell.ran_opaque
    return is_known and not call.shell.disk.names(call.path(word))


def _is_remote(call: Call, word: str) -> bool:
    remote = call.name in ("rsync", "scp") and ":" in word.partition("/")[0]
    if remote:
        call.unknown()
    return remote


def _take(call: Call, source: str, target: str, options: Options) -> None:
    if call.name == "ln" and options.has("-s --symbolic"):
        link = os.path.normpath(absolute(target, call.cwd))
        call.write(target, follow=False, manner="link")
        call.shell.disk.links[link] = absolute(source, os.path.dirname(link))
    elif call.name == "mv" and target.startswith("/dev/null"):
        call.delete(source, recursive=True)
    elif call.name == "mv" or options.has("--remove-source-files"):
        call.delete(source, recursive=call.is_folder(source), manner="move")
    elif call.name == "ln":  # a hard link is another way to write the same file
        call.write(source)
    elif _is_remote(call, source):
        return
    elif options.has("--exclude-from --filter --include") and call.is_folder(source):
        call.search(source)
    elif call.is_folder(source):
        call.tree("read", source)
    else:
        call.read(source)


def _put(call: Call, source: str, target: str, options: Options) -> None:
    disk, path = call.shell.disk, os.path.normpath(call.path(target))
    if call.name == "ln" and options.has("-s --symbolic"):
        return
    if _mirrors(options):
        call.delete(target, recursive=True)
    if call.is_folder(source):
        call.tree("write", target, source=source)
        disk.make_folder(path)
        if call.name == "mv" and not is_under(path, os.path.normpath(call.path(source))):
            disk.remove_folder(call.path(source))
        return
    if options.has("--parents -D"):
        disk.make_folder(os.path.dirname(path))
    if options.has("-b --backup -S --suffix") and call.name != "rsync":
        call.write(target + options.value("-S --suffix", "~"))
    careful = options.has("-n --no-clobber") or path in call.shell.tested
    fresh = is_template(source) and (careful or not call.exists(target))
    call.write(target, manner="template" if fresh else "")
    disk.copies[path] = call.path(source)
    if (text := disk.written_text(call.path(source))) != UNKNOWN:
        disk.texts[path] = text


def dd(call: Call) -> None:
    for arg in call.args:
        key, _, value = arg.partition("=")
        if key in ("if", "of"):
            (call.read if key == "if" else call.write)(with_home(value, call.shell))


def tar(call: Call) -> None:
    args = call.args
    if args and not args[0].startswith("-"):  # `tar czf x`: the letters' values follow in order
        rest = iter(args[1:])
        letters, args = args[0][:32], []
        for letter in letters:
            args += ["-" + letter, next(rest, "")] if letter in "fCXT" else ["-" + letter]
        args += rest
    valued = "-f --file -C --directory --exclude -X -T --files-from -I --strip-components"
    options = Options(args, valued)
    archive, folder = options.value("-f --file"), options.value("-C --directory", ".")
    if options.has("-c --create -r --append -u --update"):
        call.write(archive)
        call.enter(folder)
        call.excluded = options.values("--exclude")
        for word in options.operands:
            if options.has("--remove-files"):
                call.delete(word, recursive=True, manner="move")
            elif options.has("-X") and call.is_folder(word):
                call.search(word)
            else:
                call.tree("read", word)
        return
    call.read(archive)
    if options.has("-x --extract --get") and not options.has("-O --to-stdout"):
        call.enter(folder)
        for word in options.operands or ["."]:
            ROLES["place"](call, word)


def zip_files(call: Call) -> None:
    end = next((i for i, arg in enumerate(call.args) if arg in ("-x", "--exclude")), None)
    call.excluded = call.args[end + 1 :] if end is not None else []
    apply_row(call, "write tree... -i,-P=", call.args[:end])


def unzip(call: Call) -> None:
    options = Options(call.args, "-d -x -P")
    call.read("".join(options.operands[:1]))
    if not options.has("-l -t -p -v -Z -c"):
        ROLES["place"](call, options.value("-d", "."))


def compress(call: Call) -> None:
    options = Options(call.args, "-o -S -T")
    expands = "un" in call.name or options.has("-d --decompress")
    for word in options.operands:
        call.read(word)
        if options.has("-c --stdout -l --list -t --test"):
            continue
        if call.is_folder(word):
            call.tree("write", word)
            continue
        made = os.path.splitext(word)[0] if expands else word + _SUFFIXES[call.name]
        call.write(options.value("-o", made))
        if not options.has("-k --keep") and "zstd" not in call.name:
            call.delete(word, manner="move")


def chmod(call: Call) -> None:
    dashed = [arg for arg in call.args if arg[:1] == "-" and arg[1:2] in tuple("rwxX")]
    options = Options([arg for arg in call.args if arg not in dashed])
    words = options.operands
    mode = dashed[0] if dashed else "" if options.has("--reference") or not words else words.pop(0)
    call.output = ""
    for word in words:
        is_folder = call.is_folder(word)
        if options.has("-R --recursive"):
            call.tree("write", word, manner="metadata")
        elif (is_folder or isinstance(word, Found)) and _keeps(mode, "rwx" if is_folder else "rw"):
            call.write(word, manner="tidy")
        else:
            call.write(word, manner="metadata")


def _keeps(mode: str, rights: str) -> bool:
    """Tells whether the owner keeps these rights."""
    if mode.isdigit():
        return mode[-3:-2] in (("7",) if "x" in rights else ("6", "7"))
    for clause in mode.split(","):
        change = clause.lstrip("ugoa")
        whom = clause.removesuffix(change)
        if whom and not set(whom) & set("ua"):
            continue
        if change[:1] == "=" and not set(rights) <= set(change.lower()):
            return False
        if not change or set(rights) & set(change.partition("-")[2].lower()):
            return False
    return True
