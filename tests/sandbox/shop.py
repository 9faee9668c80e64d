"""A small project to fence. Every write that a test tries is to a file that the test made."""

import os
import sys

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.sandbox.commands import confined_line
from context_lifecycle.session.state import Session
from tests.project import CL
from tests.workplace import Workplace

SCOPE = ("--allow", "src/", "--allow", "tests/")
PATH = f"{os.path.dirname(sys.executable)}:{os.defpath}"
FILES = {
    ".gitignore": "build/\ndist/\nnode_modules/\n.venv/\n__pycache__/\n.env\n*.o\n",
    "src/app.py": "PRICE = 1\n",
    "src/vendor/lib.py": "VERSION = 1\n",
    "tests/test_app.py": "def test_price():\n    assert True\n",
    "lib/util.py": "SHARED = 1\n",
    "web/index.html": "<p>shop</p>\n",
}


class Shop(Workplace):
    def stock(self, files=FILES):
        self.env["PATH"] = PATH
        for name, text in files.items():
            self.write(name, text)
        (self.home / ".profile").write_text("# mine\n")
        return self.set_up()

    def session(self):
        with self.inside():
            return Session(SessionPaths(str(self.root), self.env["CL_SESSION_ID"])).read()

    def lease(self, *flags):
        self.leave()
        return self.start("--sandbox", *flags)

    def fenced(self, command, cwd=None, **options):
        """Run a shell command inside the current lease's plan."""
        with self.inside():
            line = confined_line(self.session(), command, str(cwd or self.root))
        return self.run("sh", "-c", line, cwd=cwd, **options)

    def writable(self, *names):
        """Those that can be opened for writing inside the plan. Nothing is written to them."""
        listing = "".join(f"{name}\n" for name in names)
        script = 'while IFS= read -r name; do (: >> "$name") 2>/dev/null && echo "$name"; done; :'
        return self.fenced(script, stdin=listing).stdout.splitlines()

    def plan(self):
        entries = self.json("explain", "--sandbox")["plan"]
        return {entry["path"].removeprefix(f"{self.root}/"): entry["access"] for entry in entries}

    def run_sandboxed(self, script, *flags, **options):
        """A plain process under `cl run --sandbox`."""
        return self.run(CL, "run", "--sandbox", *flags, "--", "sh", "-ec", script, **options)
