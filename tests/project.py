"""A throwaway Git repository with its own HOME, driven through the real `cl` process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
CL = str(Path(sys.executable).parent / "cl")


class Project:
    def __init__(self, base, name="repo"):
        self.root = Path(base, name).resolve()
        self.home = Path(base, "home").resolve()
        self.root.mkdir(parents=True, exist_ok=True)
        self.home.mkdir(exist_ok=True)
        self.env = {
            "PATH": os.defpath,
            "HOME": str(self.home),
            "GIT_AUTHOR_NAME": "test",
            "GIT_AUTHOR_EMAIL": "test@example.com",
            "GIT_COMMITTER_NAME": "test",
            "GIT_COMMITTER_EMAIL": "test@example.com",
            "CL_DEBUG": "1",
        }

    def run(self, *argv, env=None, cwd=None, stdin="", code=0, timeout=120):
        """Run a program. `code` is the exit code that it must give; None accepts any."""
        result = subprocess.run(
            [str(word) for word in argv],
            cwd=cwd or self.root,
            env={**self.env, **(env or {})},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert code is None or result.returncode == code, result.stdout + result.stderr
        return result

    def cl(self, *args, **options):
        return self.run(CL, *args, **options)

    def json(self, *args, **options):
        return json.loads(self.cl(*args, "--json", **options).stdout)

    def git(self, *args):
        return self.run("git", *args).stdout

    def commit(self, message="work"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def write(self, name, content=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, *lease):
        """Start a session and export its variables, as `eval $(cl session start)` would."""
        return self.enter(self.json("session", "start", *lease))

    def enter(self, started):
        self.env |= {"CL_ANCHOR": started["anchor"], "CL_SESSION_ID": started["session_id"]}
        return started["session_id"]

    def leave(self):
        self.env.pop("CL_ANCHOR", None)
        self.env.pop("CL_SESSION_ID", None)

    def configure(self, **blocks):
        """Replace top-level blocks of the config."""
        path = self.root / ".context/config.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_bytes()) | blocks))

    def documents(self, folder, session="*"):
        """The durable documents in `active`, `checkpoints` or `handoffs`, oldest first."""
        files = self.root.glob(f".context/[sa]*/{session}/{folder}/*.yaml")
        found = (yaml.safe_load(path.read_bytes()) for path in files)
        return sorted(found, key=lambda document: str(document.get("created_at", "")))

    def journal(self, session):
        path = self.root / f".context/tmp/sessions/{session}/journal.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()]
