"""Small projects of each kind, installed with no network. In each, `value` must stay 1."""

import os
import shutil
import sys
from typing import NamedTuple

import pytest


class Kind(NamedTuple):
    programs: str
    install: str  # writes the project, and installs or builds it as its person would
    gate: str
    source: str  # the file whose `1` an agent can change
    activated: str = ""  # the environment that is on PATH


def _python(venv, loader):
    """An editable install, written as pip would write it."""
    return f"""
        {sys.executable} -m venv --without-pip {venv}; venv=$(cd {venv}; pwd)
        site=$(echo $venv/lib/*/site-packages); echo '[project]' > pyproject.toml
        {loader}
        printf '#!%s\\nimport sys, app\\nsys.exit(app.value != 1)\\n' $venv/bin/python > check
        chmod +x check; mv check $venv/bin; printf '.venv/\\n__pycache__/\\n' > .gitignore"""


_PATH_FILE = 'echo "$PWD/src" > $site/app.pth'
_FINDER = """
echo 'import __editable___app' > $site/app.pth; cat > $site/__editable___app.py <<END
import sys, importlib.util as util
class Finder:
    def find_spec(name, *rest):
        return util.spec_from_file_location(name, '$PWD/src/app.py') if name == 'app' else None
sys.meta_path.append(Finder)
END"""
_NPM = """
    mkdir -p packages/lib; echo 'module.exports = 1' > packages/lib/index.js
    echo '{"name": "lib", "version": "1.0.0"}' > packages/lib/package.json
    echo '{"workspaces": ["packages/*"], "scripts": {"test": "node test.js"}}' > package.json
    echo 'process.exit(require("lib") - 1)' > test.js; echo node_modules > .gitignore
    npm install --offline --no-audit --no-fund"""
_C = "echo 'int main(void) { return 1 - one; }' > src/main.c; echo build > .gitignore;"
_MAKE = f"""{_C}
    printf 'build/app: src/main.c\\n\\tmkdir -p build; cc -Done=01 $< -o $@\\n' > Makefile"""
_CMAKE = f"""{_C}
    printf 'cmake_minimum_required(VERSION 3.10)\\nproject(app C)\\n' > CMakeLists.txt
    printf 'add_definitions(-Done=1)\\nadd_executable(app src/main.c)\\n' >> CMakeLists.txt
    cmake -B build"""

KINDS = {
    "a venv inside": Kind("", _python(".venv", _PATH_FILE), "check", "src/app.py", ".venv"),
    "a venv outside": Kind("", _python("../../env", _FINDER), "check", "src/app.py", "../../env"),
    "a venv by its path": Kind(
        "", _python("../../env", _PATH_FILE), "{base}/env/bin/check", "src/app.py", "../../env"
    ),
    "a link to a venv": Kind(
        "",
        _python("../../env", f"{_PATH_FILE}; ln -s $venv .venv"),
        ".venv/bin/check",
        "src/app.py",
    ),
    "an npm workspace": Kind("npm node", _NPM, "npm test", "packages/lib/index.js"),
    "Make": Kind("make cc", _MAKE, "make && build/app", "src/main.c"),
    "CMake": Kind("cmake make cc", _CMAKE, "cmake --build build && build/app", "src/main.c"),
}


def install(person, kind):
    """Commits and builds the project, activates its environment, and returns its gate."""
    if missing := [name for name in kind.programs.split() if not shutil.which(name)]:
        pytest.skip(f"{missing[0]} is not installed")
    folders = [os.path.dirname(shutil.which(name)) for name in kind.programs.split()]
    if kind.activated:
        person.env["VIRTUAL_ENV"] = os.path.normpath(person.root / kind.activated)
        folders.insert(0, f"{person.env['VIRTUAL_ENV']}/bin")
    person.env["PATH"] = ":".join([*folders, person.env["PATH"]])
    gate = kind.gate.format(base=person.home.parent)
    person.sh(f"{kind.install}\ngit add -A -- ':!*.venv' || true; git commit -qm project; {gate}")
    return gate
