"""Making what names the person's checkout name the copy: files, links, variables and Python.

Without this a gate in the copy would test, or write in, the checkout.
"""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.protected import moving_variables
from context_lifecycle.io.files import list_names, read_bytes, read_text, write_atomic
from context_lifecycle.io.git import LOCATING_VARIABLES
from context_lifecycle.text import is_under, one_line

_SNIFFED_BYTES = 8_000
_NAME = r"\w.@~+-"
_BEFORE_A_PATH = rf"(?:(?<![)}}{_NAME}])|(?<=-[ILF])|(?<=-isystem))"
_AFTER_A_PATH = rf"(?![{_NAME}])"

_ENVIRONMENT_VARIABLES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
_DESCRIBE = """
import json, site, sys, sysconfig
sites = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
scripts = [site.getuserbase() + "/bin"] * bool(site.ENABLE_USER_SITE)
print(json.dumps([sys.prefix, sites, scripts + [sysconfig.get_path("scripts")]]))
"""
_PYTHON_SECONDS = 120
_PACKAGES_FILE = "00-packages.pth"  # it is read first, since other `.pth` files import from there
_ORIGIN_FILE = "cl-origin"  # names the environment below, and is written last

# These say where `cl`, the clients and the person keep their own things.
_KEPT_VARIABLES = re.compile(
    "|".join(["CL_.*|XDG_.*|.*HOME|AGENT_MEMORY_DIR|OLDPWD|_", *moving_variables()])
)


@dataclass(frozen=True)
class Relocation:
    """Maps old folders to new ones. A path counts only as a whole name."""

    places: Mapping[str, str]

    @classmethod
    def of(cls, source: str, folder: str) -> Relocation:
        """Also covers the checkout's path as the shell spells it, through a link."""
        typed = os.environ.get("PWD", "")
        while len(typed) > 1 and os.path.realpath(typed) != source:
            typed = os.path.dirname(typed)
        return cls({old: folder for old in (source, typed) if len(old) > 1})

    def adding(self, old: str, new: str) -> Relocation:
        return Relocation({**self.places, old: new})

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # A new place is matched too, and left as it is: it may lie inside an old one.
        paths = sorted({*self.places, *self.places.values()}, key=len, reverse=True)
        either = "|".join(map(re.escape, paths))
        return re.compile(f"(?=/){_BEFORE_A_PATH}(?:{either}){_AFTER_A_PATH}")

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: self.places.get(found[0], found[0]), text)

    def rewrite(self, path: str) -> None:
        """Repoints a link or a text file, which keeps its mode and time. A stale `.pyc` goes."""
        if os.path.islink(path):
            relink(path, self.text(os.readlink(path)))
        elif path.endswith(".pyc") and "/__pycache__/" in path:
            os.unlink(path)
        elif os.path.isfile(path) and b"\0" not in (read_bytes(path, _SNIFFED_BYTES) or b""):
            old, found = read_text(path), os.stat(path)
            if self.text(old) != old:
                write_atomic(path, self.script(old), sync=False)
                os.utime(path, ns=(found.st_atime_ns, found.st_mtime_ns))

    def script(self, text: str) -> str:
        """Repoints the text. A Python whose path holds a space is started as pip would start it."""
        script = self.text(text)
        first, _, rest = script.partition("\n")
        for place in self.places.values():
            if " " in place and (found := re.match(rf"#!({re.escape(place)}\S*python\S*)", first)):
                words = shlex.quote(found[1]) + first[found.end() :]
                return f"#!/bin/sh\n'''exec' {words} \"$0\" \"$@\"\n' '''\n{rest}"
        return script

    def files_naming(self, path: str) -> list[str]:
        """Lists the files at or below `path` that hold an old path."""
        patterns = (word for old in self.places for word in ("-e", old))
        search = ["grep", "-rlFs", "--null", "-D", "skip", *patterns, "--", path]
        found = subprocess.run(search, capture_output=True, env={**os.environ, "LC_ALL": "C"})
        return os.fsdecode(found.stdout).split("\0")[:-1]


def relink(path: str, target: str) -> None:
    if os.path.islink(path) and os.readlink(path) == target:
        return
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    os.symlink(target, path)


# A Python environment outside the checkout is the person's, so the copy gets a thin one over it.


def _output(*command: str, folder: str = "/") -> str:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=_PYTHON_SECONDS,
        ).strip()
    return ""


def _python_of(source: str) -> str:
    """Finds the interpreter that the person's commands use in the checkout."""
    prefixes = [os.environ.get(name, "") for name in _ENVIRONMENT_VARIABLES]
    prefixes += filter(os.path.islink, (f"{source}/.venv", f"{source}/venv"))
    if os.path.exists(f"{source}/poetry.lock") and not any(prefixes):
        prefixes.append(_output("poetry", "env", "info", "--path", folder=source))
    pythons = [os.path.join(source, prefix, "bin/python") for prefix in prefixes if prefix]
    return next(filter(None, map(shutil.which, (*pythons, "python", "python3"))), "")


def make_thin_environment(source: str, thin: str, relocation: Relocation) -> None:
    """Makes one unless the person's Python is in the checkout, or is the system's and unrelated."""
    python = _python_of(source)
    described = python and _output(python, "-c", _DESCRIBE).rpartition("\n")[2]
    if not described:
        return
    prefix, sites, scripts = json.loads(described)
    origin, sites = os.path.realpath(prefix), list(filter(os.path.isdir, sites))
    if is_under(origin, source) or read_text(f"{thin}/{_ORIGIN_FILE}") == origin:
        return
    loaders = {os.path.basename(path): path for path in _loaders(sites[::-1], relocation)}
    is_environment = any(os.path.exists(f"{origin}/{n}") for n in ("pyvenv.cfg", "conda-meta"))
    if not is_environment and not any(_names_checkout(p, relocation) for p in loaders.values()):
        return
    shutil.rmtree(thin, ignore_errors=True)
    make = [python, "-m", "venv", "--without-pip", thin]
    made = subprocess.run(make, cwd="/", capture_output=True, text=True)
    if made.returncode:
        problem = f"{python} could not make an environment for the copy: "
        fix = "install its `venv` module, or keep the project's environment in the checkout."
        raise Refused(problem + one_line(made.stderr + made.stdout), fix)
    site = _site_of(thin)
    write_atomic(f"{site}/{_PACKAGES_FILE}", "\n".join([*sites, ""]), sync=False)
    for name, path in loaders.items():
        write_atomic(f"{site}/{name}", relocation.text(_loader_text(path)), sync=False)
    for folder in scripts:
        _copy_scripts(folder, thin, relocation, links_others=is_environment)
    write_atomic(f"{thin}/{_ORIGIN_FILE}", origin)


def _site_of(thin: str) -> str:
    return glob.glob(f"{glob.escape(thin)}/lib/*/site-packages")[0]


def _names_checkout(path: str, relocation: Relocation) -> bool:
    return relocation.text(text := _loader_text(path)) != text


def _loaders(sites: list[str], relocation: Relocation) -> Iterator[str]:
    """Yields the `.pth` files, and the modules through which an editable install is found."""
    for path in (f"{site}/{name}" for site in sites for name in list_names(site)):
        is_module = path.endswith((".py", ".egg-link")) and os.path.isfile(path)
        if path.endswith(".pth") or (is_module and _names_checkout(path, relocation)):
            yield path


def _loader_text(path: str) -> str:
    """Reads a loader. The folders that a `.pth` file lists are made absolute."""
    if not path.endswith(".pth"):
        return read_text(path)
    site, lines = os.path.dirname(path), filter(None, read_text(path).splitlines())
    return "\n".join(
        line if re.match(r"#|import\s", line) else os.path.realpath(os.path.join(site, line))
        for line in lines
    )


def _copy_scripts(folder: str, thin: str, relocation: Relocation, *, links_others: bool) -> None:
    """Makes the Python scripts start the thin environment, and links an environment's others."""
    for name in set(list_names(folder)).difference(list_names(f"{thin}/bin"), ["cl"]):
        theirs, ours = f"{folder}/{name}", f"{thin}/bin/{name}"
        if not (os.path.isfile(theirs) and os.access(theirs, os.R_OK | os.X_OK)):
            continue
        start = read_text(theirs, _SNIFFED_BYTES)
        if found := re.match(r"#!(?:/bin/sh\n'''exec' .*python.*\n' '''|.*python.*)\n", start):
            script = f"#!{thin}/bin/python\n{read_text(theirs)[found.end() :]}"
            write_atomic(ours, relocation.adding(thin, thin).script(script), sync=False)
            os.chmod(ours, 0o755)
        elif links_others:
            os.symlink(theirs, ours)


def _source_folders(thin: str, folder: str) -> Iterator[str]:
    """Yields the folders of the copy that its editable installs import from."""
    site = _site_of(thin)
    for name in list_names(site):
        if name.endswith(".pth"):
            yield from (p for p in read_text(f"{site}/{name}").splitlines() if is_under(p, folder))
        elif name.startswith(("__editable__", "_editable_impl")) and name.endswith(".py"):
            packages = re.findall(
                rf"['\"]({re.escape(folder)}/[^'\"]+)", read_text(f"{site}/{name}")
            )
            yield from (os.path.dirname(p.removesuffix("/__init__.py")) for p in packages)


def thin_origin(thin: str) -> str:
    """Names the person's environment that the thin one lies over. Empty if there is none."""
    return read_text(f"{thin}/{_ORIGIN_FILE}")


def environment(
    env: Mapping[str, str], source: str, folder: str, thin: str, cargo_target: str
) -> dict[str, str]:
    """Returns the variables for a command that runs in the copy."""
    relocation = Relocation.of(source, folder)
    moved = {
        name: value if _KEPT_VARIABLES.fullmatch(name) else relocation.text(value)
        for name, value in env.items()
        if name not in LOCATING_VARIABLES
    }
    for name in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"):
        if name in moved and not is_under(os.path.join(folder, moved[name]), folder):
            moved[name] = cargo_target  # or the copy's build would replace the person's
    if thin_origin(thin):
        moved["VIRTUAL_ENV"] = thin
        if os.path.isabs(moved.get("UV_PROJECT_ENVIRONMENT", "")):
            moved["UV_PROJECT_ENVIRONMENT"] = thin
        # PYTHONPATH serves a gate that names the person's interpreter by its full path.
        firsts = {"PATH": [f"{thin}/bin"], "PYTHONPATH": list(_source_folders(thin, folder))}
        for name, first in firsts.items():
            if value := ":".join(dict.fromkeys(filter(None, (*first, moved.get(name))))):
                moved[name] = value
    return moved
