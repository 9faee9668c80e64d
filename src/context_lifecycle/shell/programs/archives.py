"""Programs that pack and unpack."""

from __future__ import annotations

import os

from context_lifecycle.shell.programs.options import Options
from context_lifecycle.shell.programs.roles import ROLES
from context_lifecycle.shell.programs.rows import apply_row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}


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
