"""A project under a preset, with short ways to do what its tests often do."""

import json
import os
import time

import pytest

from context_lifecycle.presets import preset_text
from tests.host import Host
from tests.project import Project

FAILING = """<?xml version="1.0"?><testsuites><testsuite name="app" errors="0" failures="1">
<testcase classname="tests.test_app" name="test_total"><failure message="%s"/></testcase>
</testsuite></testsuites>"""
PASSING = """<?xml version="1.0"?><testsuites><testsuite name="app" errors="0" failures="0">
<testcase classname="tests.test_failure" name="test_reports_failure">
<system-out>simulated failure</system-out></testcase></testsuite></testsuites>"""


class Workplace(Project):
    def set_up(self, preset="default"):
        self.git("init", "-q", "-b", "main")
        self.write("README.md", "# app\n")
        self.write(".context/config.yaml", preset_text(preset))
        self.commit("first")
        return self

    def host(self):
        """A stand-in client, with the hooks installed for it."""
        self.quick("init")
        return Host(self)

    def result(self, name, content):
        """A file whose writer finished a while ago."""
        path = self.write(name, content)
        os.utime(path, (time.time() - 5,) * 2)
        return path

    def watch(self, **options):
        return json.loads(self.cl("watch", "--once", "--json", **options).stdout)["dispatched"]

    def checkpoint(self, summary="so far", *more):
        return self.json("checkpoint", "--summary", summary, *more)["checkpoint_id"]

    def resume(self, *args):
        return self.enter(self.json("session", "resume", *args))

    def clone(self, name):
        """The committed state, as another machine with another home would have it."""
        other = Workplace(self.root.parent / name)
        other.git("clone", "-q", self.root, ".")
        return other

    def pull(self, other, *options):
        self.git("pull", "-q", "--no-rebase", "--no-edit", *options, other.root, "main")

    def files(self):
        """Every file outside `.git` and `tmp/`, with its bytes."""
        named = ((str(path.relative_to(self.root)), path) for path in self.root.rglob("*"))
        skipped = (".git/", ".context/tmp/")
        return {n: p.read_bytes() for n, p in named if p.is_file() and not n.startswith(skipped)}


@pytest.fixture
def project(tmp_path):
    """A workplace with the hooks installed for Claude Code and Codex."""
    place = Workplace(tmp_path).set_up()
    place.quick("init", "--runtime", "claude", "--runtime", "codex")
    return place
