"""Guessing a project's own test command from its files."""

from __future__ import annotations

import os
import re
import shlex

from context_lifecycle.io.files import read_text

# A file, what it holds if the project has tests, and the command that runs them. The first wins.
_NPM_TEST = r'"test"\s*:\s*"(?!echo )'
_TEST_COMMANDS = (
    ("package.json", _NPM_TEST, "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    *((name, "pytest", "pytest") for name in ("pyproject.toml", "setup.cfg", "tox.ini")),
    *((name, "", "pytest") for name in ("pytest.ini", "conftest.py", "tests/conftest.py")),
    ("Makefile", r"(?m)^test\s*:", "make test"),
    ("Makefile", r"(?m)^check\s*:", "make check"),
    ("justfile", r"(?m)^test\b.*:", "just test"),
    ("manage.py", "django", "python manage.py test"),
    ("gradlew", "", "./gradlew test"),
    ("pom.xml", "", "mvn test"),
    ("mix.exs", "", "mix test"),
    (".rspec", "", "bundle exec rspec"),
    (
        "CMakeLists.txt",
        r"enable_testing|CTest",
        "cmake -B build && cmake --build build && ctest --test-dir build",
    ),
    *((name, "", "pytest") for name in ("pyproject.toml", "setup.py")),
)
# A lock file, and how the tool that wrote it runs one of those commands.
_THROUGH = {
    ("pnpm-lock.yaml", "npm test"): "pnpm test",
    ("yarn.lock", "npm test"): "yarn test",
    ("bun.lock", "npm test"): "bun run test",
    ("uv.lock", "pytest"): "uv run pytest",
    ("poetry.lock", "pytest"): "poetry run pytest",
}


def no_gate_remark(folder: str) -> str:
    """Says that nothing will be checked, and suggests the project's own test command."""
    remark = "There is no gate, so nothing will be checked."
    for name, sign, command in _TEST_COMMANDS:
        path = f"{folder}/{name}"
        if os.path.isfile(path) and re.search(sign, read_text(path)):
            tools = (
                n
                for (lock, old), n in _THROUGH.items()
                if old == command and os.path.exists(f"{folder}/{lock}")
            )
            flag = f"--gate {shlex.quote(next(tools, command))}"
            return f"{remark} To run this project's tests, add {flag}"
    return f"{remark} Add --gate with the command that runs your tests."
