"""The fixture that the guard's cases assume, and a way to judge one without a hook process."""

import json
import re
from pathlib import Path

from context_lifecycle.guard.facts import Facts, GuardSettings, Holder, Places, Scope, Terms
from context_lifecycle.guard.pre_tool_use import evaluate_pre_tool_use
from context_lifecycle.hosts.events import ToolCall
from context_lifecycle.hosts.protected import host_places
from context_lifecycle.hosts.tools import action_for
from context_lifecycle.shell.analysis import analyse

DATA = Path(__file__).parent / "data"
FILES = (
    *("src/app.py", "src/vendor/lib.py", "src2/x.py", "tests/test_app.py", "docs/guide.md"),
    *("infra/prod.tf", "README.md", ".env", ".env.example"),
)
PROFILES = {
    "open": Scope(),
    "repo": Scope(allowed_paths=(".",)),
    "scoped": Scope(allowed_paths=("src/", "tests/"), forbidden_paths=("infra/", "src/vendor/")),
    "readonly": Scope(mutation_policy="read_only"),
    "destructive": Scope(mutation_policy="destructive_allowed"),
}


def make_files(root):
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x\n")
    (root / "src/link").symlink_to("../infra")


def fill(text, root):
    return text.replace("{repo}", str(root)).replace("<>", "")


def shared_cases(root="{repo}"):
    texts = (file.read_text(encoding="utf-8") for file in sorted(DATA.glob("guard*.jsonl")))
    lines = [line for text in texts for line in text.splitlines()]
    return [json.loads(fill(line, root)) for line in lines]


class Bench:
    """The fixture repository under a temp folder, with a home beside it."""

    def __init__(self, base):
        self.root, self.home = base.resolve() / "repo", base.resolve() / "home"
        make_files(self.root)
        for folder in (".git/objects", ".context/tmp", ".context/sessions/me/active", ".claude"):
            (self.root / folder).mkdir(parents=True)
        (self.root / ".git/HEAD").touch()
        (self.root / ".context/config.yaml").write_text("")
        (self.root / ".claude/settings.local.json").write_text("{}")
        self.home.mkdir()
        self.places = Places(
            anchor=str(self.root),
            checkout=str(self.root),
            home=str(self.home),
            temp_dirs=("/tmp", "/var/tmp", "/private/tmp", str(base.resolve().parent)),
            session_dir=f"{self.root}/.context/sessions/me",
            user_state_dir=f"{self.home}/.local/state/cl",
            memory_store=f"{self.home}/notes",
            **host_places(str(self.root), {"HOME": str(self.home)}),
        )

    def shell(self, command, env=None):
        env = {"CL_SESSION_ID": "me", **(env or {})}
        return analyse(command, tool="Bash", cwd=str(self.root), places=self.places, env=env)

    def action(self, tool, given):
        if tool == "Bash":
            return self.shell(given["command"])
        return action_for(ToolCall(tool=tool, input=given), str(self.root), self.places)

    def call(self, line):
        """A shell command, or `@Tool {"its": "input"}`."""
        line = fill(line, self.root)
        if not line.startswith("@"):
            return self.shell(line)
        tool, _, given = line[1:].partition(" ")
        return self.action(tool, json.loads(given))

    def short(self, effect):
        """An effect as `write:src/a.py`, with `/**` if it is recursive and `?` for the unknown."""
        target = effect.target.replace(f"{self.root}/", "").replace(str(self.root), ".")
        target = re.sub("\ufffc[\ufff9-\ufffb]?", "?", target.replace(str(self.home), "~"))
        return f"{effect.kind}:{target}" + "/**" * effect.recursive

    def verdict(self, action, *scopes, places=None, known=None, **guard):
        if isinstance(action, str):
            action = self.call(action)
        lease, *issuers = [Holder(terms=Terms(scope=scope)) for scope in scopes or [Scope()]]
        facts = Facts(
            now=0,
            action=action,
            places=places or self.places,
            lease=lease,
            issuers=tuple(issuers),
            guard=GuardSettings(**guard),
            own_sessions=("me", "child"),
            **(known or {}),
        )
        return evaluate_pre_tool_use(facts)

    def blocks(self, action, *scopes, **options):
        return [f.rule for f in self.verdict(action, *scopes, **options).findings if f.blocks]


def command_cases():
    """Profile, verdict, rule and call, for each line of the guard_*.txt files."""
    heading = []
    texts = (file.read_text(encoding="utf-8") for file in sorted(DATA.glob("guard_*.txt")))
    for line in "".join(texts).splitlines():
        if line.startswith("## "):
            heading = [*line.split()[1:], ""][:3]
        elif line and not line.startswith("#"):
            yield (*heading, line.replace("⏎", "\n"))
