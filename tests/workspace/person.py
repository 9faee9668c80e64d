"""A person's repository, and the steps of a run in its working copy."""

import hashlib
import os
import subprocess
from pathlib import Path

from context_lifecycle.io.commands import Outcome
from context_lifecycle.workspace.copy import open_copy
from tests.project import Project

TOKEN = "ghp_" + "q7Lm2Xv9Rt4Bn8Kc1Zw5Hy3Jd6Fs0Pa7Ge2Uo"


def contents(folder):
    """Every file and link below the folder but Git's, with its mode."""
    found = {}
    for root, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(root, name) for name in (*files, *folders)):
            if path.is_symlink():
                found[str(path)] = os.readlink(path)
            elif path.is_file():
                found[str(path)] = path.stat().st_mode, hashlib.sha1(path.read_bytes()).hexdigest()
    return found


class Person(Project):
    def __init__(self, base):
        super().__init__(base, "code/app")
        self.said = []
        self.write("README.md", "# app\n")
        self.write("src/app.py", "value = 1\n")
        self.sh("git init -q -b main && git add -A && git commit -qm first")

    def sh(self, script, folder=None, **options):
        return self.run("sh", "-ec", script, cwd=folder, **options).stdout.strip()

    def open(self, name="job", *, tip="", task="", base="HEAD", **options):
        base = self.git("rev-parse", base).strip()
        self.copy = open_copy(
            str(self.root), name, base=base, tip=tip, task=task, tell=self.said.append, **options
        )
        self.there = Path(self.copy.folder)
        return self.copy

    def in_copy(self, script, **options):
        return self.sh(script, self.there, env=self.copy.environment(self.env), **options)

    def run_git(self, argv):
        env = self.copy.environment(self.env)
        done = self.run(*argv, cwd=self.there, env=env, code=None)
        return Outcome(done.returncode, done.stdout + done.stderr, 60)

    def cycle(self, script, message="Do the work"):
        """An agent's script, then what the loop does with work that passes the gate."""
        tip = self.copy.tip
        self.in_copy(script)
        self.strays = self.copy.gather(tip)
        made = self.copy.commit(message, since=tip, run=self.run_git)
        if made.commit:
            self.copy.publish(made.commit, tip)
        return made

    def on_branch(self):
        """The paths that a merge would change."""
        return self.git("diff", "--name-only", "-z", f"main...{self.copy.branch}").split("\0")[:-1]

    def subjects(self):
        return self.git("log", "--reverse", "--format=%s", f"main..{self.copy.branch}").splitlines()

    def state(self):
        """All that a run must leave as it is."""
        refs = [line for line in self.git("for-each-ref").splitlines() if "heads/cl/" not in line]
        asked = ("stash list", "status --porcelain --ignored", "config --local -l", "worktree list")
        return contents(self.root), refs, [self.git(*words.split()) for words in asked]

    def fresh_clone(self):
        clone = self.root.parent.parent / "fresh"
        subprocess.run(["rm", "-rf", clone], check=True)
        self.git("clone", "-q", "-b", self.copy.branch, self.root, clone)
        return clone
