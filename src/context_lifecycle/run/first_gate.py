"""The first gate: a run starts only if a failure means that the project fails."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from context_lifecycle.changes.writes import is_work
from context_lifecycle.errors import Refused
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.commands import Outcome
from context_lifecycle.io.files import read_bytes
from context_lifecycle.sandbox.commands import confined, in_overlay
from context_lifecycle.sandbox.credentials import withheld_from
from context_lifecycle.session.state import Session
from context_lifecycle.text import count
from context_lifecycle.workspace.copy import WorkingCopy, listed
from context_lifecycle.workspace.furnishing import INCLUDE_FILE

RunGate = Callable[[Invocation, str], Outcome | None]  # None: it was interrupted
_CANNOT_START = (126, 127)  # the shell's exit codes
_NO_RUNNER = re.compile(r"(?m)^\S*python\S*: No module named pytest$")
_SHOWN_CHARACTERS = 800


def check_first_gate(
    command: str,
    outcome: Outcome,
    *,
    session: Session,
    folder: str,
    copy: WorkingCopy | None,
    env: Mapping[str, str],
    run: RunGate,
) -> list[str]:
    """Raises Refused if the gate cannot judge the work. Returns remarks on what is not known."""
    remarks = []
    if not outcome.passed:
        remarks += _FailedGate(command, outcome, session, folder, copy, env, run).explain()
    if copy and not session.is_sandboxed:
        remarks.append(
            "With no sandbox your checkout is not hidden from the gate, "
            "so a path that leads there would test your files instead of the work."
        )
    return remarks


@dataclass
class _FailedGate:
    command: str
    outcome: Outcome
    session: Session
    folder: str
    copy: WorkingCopy | None
    env: Mapping[str, str]
    run: RunGate

    @property
    def _argv(self) -> list[str]:
        return ["/bin/sh", "-c", self.command]

    @property
    def _has_network(self) -> bool:
        return not any(holder.terms.scope.no_network for holder in self.session.holders)

    def explain(self) -> list[str]:
        if self.outcome.exit_code is None:
            fix = (
                "use a command that ends by itself (no watch mode), "
                "or raise `loop.validation_timeout_seconds`."
            )
            raise self._refusal(f"did not end in {count(self.outcome.seconds, 'second')}", fix)
        is_moved = self.copy or self.session.is_sandboxed
        in_checkout = self._in_checkout() if is_moved else False
        if in_checkout is not False:
            if in_checkout and self._passes(
                confined(self.session, self._argv, self.folder, self.env)
            ):
                return ["The gate failed and then passed with nothing changed, so it is flaky."]
            self._refuse_if_it_needs_the_checkout()
            self._refuse_if_it_needs_no_sandbox(is_known=bool(in_checkout and not self.copy))
        if in_checkout:
            raise self._refusal(
                "passes in your checkout and fails in the working copy", self._lacks()
            )
        if self.outcome.exit_code in _CANNOT_START or _NO_RUNNER.search(self.outcome.output):
            fix = "correct the command, or install or activate what it needs before you start."
            raise self._refusal("was not found, or cannot start", fix)
        if in_checkout is None:
            unknown = "The gate could not be tried in your checkout, so it may fail only here."
            return [f"{unknown} If so, {self._lacks() if self.copy else self._sandbox_fix()}"]
        return []

    def _in_checkout(self) -> bool | None:
        """Tells whether it passes where the person runs it. None: that cannot be known."""
        if not (copy := self.copy):
            return self._in_overlay(checkout_of(self.folder) or self.folder, self.folder, self.env)
        if git.head(copy.source) != copy.tip:
            return None
        theirs = copy.source + self.folder.removeprefix(copy.folder)
        own = {name: value for name, value in os.environ.items() if not name.startswith("CL_")}
        return self._in_overlay(copy.source, theirs, own)

    def _in_overlay(self, root: str, folder: str, env: Mapping[str, str]) -> bool | None:
        call = in_overlay(root, self._argv, folder, env, network=self._has_network)
        return self._passes(call, folder) if call else None

    def _passes(self, call: Invocation, folder: str = "") -> bool:
        outcome = self.run(call, folder or self.folder)
        return bool(outcome and outcome.passed)

    def _refuse_if_it_needs_the_checkout(self) -> None:
        if self.copy and self.session.is_sandboxed:
            visible = confined(self.session, self._argv, self.folder, self.env, source="visible")
            if self._passes(visible):
                raise self._refusal(
                    f"uses your checkout, {self.copy.source}, so it would not test the work",
                    "use relative paths, in the gate and in the files that it reads.",
                )

    def _refuse_if_it_needs_no_sandbox(self, *, is_known: bool) -> None:
        copy = self.copy if self.session.is_sandboxed else None
        if is_known or (copy and self._in_overlay(copy.folder, self.folder, self.env)):
            raise self._refusal("fails only in the sandbox", self._sandbox_fix())

    def _sandbox_fix(self) -> str:
        credentials = withheld_from(self.session, self.env).fix(self.command + self.outcome.output)
        fix = "use --allow PATH for a place that it writes to, or --no-sandbox."
        return f"{fix} {credentials}".strip()

    def _lacks(self) -> str:
        """Names what the checkout has and the copy lacks, first those that the failure mentions."""
        assert self.copy
        said, lent = self.command + self.outcome.output, self.copy.notes.lent
        dirty = filter(is_work, git.dirty_paths(self.copy.source) or ())
        lacking = {
            f"list in `{INCLUDE_FILE}` what it needs of the files that were not copied": list(
                self.copy.left_out
            ),
            "commit your changes to these files": [
                name for name in dirty if name not in lent and not name.startswith(".context/")
            ],
        }
        fixes = [
            f"{fix} ({listed(sorted(names, key=lambda name: os.path.basename(name) not in said))})"
            for fix, names in lacking.items()
            if names
        ]
        return ", or ".join([*fixes, "install what it needs with `loop.worktree_setup`"]) + "."

    def _refusal(self, cause: str, fix: str) -> Refused:
        end = self.outcome.output.strip()[-_SHOWN_CHARACTERS:]
        output = f" Its output ends:\n{end}" if end else ""
        return Refused(f"The gate {cause}. Nothing was spent.{output}", fix)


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
        if os.path.isfile(path) and re.search(sign, os.fsdecode(read_bytes(path) or b"")):
            tools = (
                n
                for (lock, old), n in _THROUGH.items()
                if old == command and os.path.exists(f"{folder}/{lock}")
            )
            flag = f"--gate {shlex.quote(next(tools, command))}"
            return f"{remark} To run this project's tests, add {flag}"
    return f"{remark} Add --gate with the command that runs your tests."
