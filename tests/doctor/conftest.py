import json
import os

import pytest

from context_lifecycle.hosts.claude import install
from context_lifecycle.hosts.installer import plan_install
from context_lifecycle.presets import preset_text
from context_lifecycle.setup import doctor as examination
from tests.host import SETTINGS


class Patient:
    """A repository with one client wired, examined in this process."""

    def __init__(self, project, runtime):
        self.project, self.file = project, project.root / SETTINGS[runtime]
        project.write(".context/config.yaml", preset_text("default", "standard"))
        for change in plan_install(str(project.root), [runtime]):
            change.apply()

    def edit(self, change):
        data = json.loads(self.file.read_text())
        change(data)
        self.file.write_text(json.dumps(data))

    def found(self, status="fault"):
        results = [r for r in examination.examine(str(self.project.root), {}) if r.status == status]
        assert all(result.fix for result in results)
        return "\n".join(result.message for result in results)


@pytest.fixture
def wired(repo, monkeypatch):
    """Call it with a client's name. The probe takes a second, so it runs only where asked for."""
    for name in list(os.environ):
        if name.startswith(("CL_", "CLAUDE", "CODEX", "XDG_")) and not name.endswith("_BIN"):
            monkeypatch.delenv(name)
    for name, value in repo.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(install, "MANAGED_DIR", str(repo.home / "managed"))
    monkeypatch.chdir(repo.root)

    def wire(runtime, *, client=None, probe=False):
        monkeypatch.setenv(f"{runtime.upper()}_BIN", str(client or repo.home / "absent"))
        if not probe:
            monkeypatch.setattr(examination, "check_probe", lambda *_: ())
        return Patient(repo, runtime)

    return wire
