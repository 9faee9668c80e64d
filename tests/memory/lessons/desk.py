"""`cl` called in this process, which spares a start-up for each of many commands."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from context_lifecycle.cli import lesson as commands
from context_lifecycle.cli.app import run
from context_lifecycle.lifecycle import leases, opening
from context_lifecycle.lifecycle.requests import LeaseRequest

MIGRATE = "Run make migrate before the integration tests"
SOUND = {
    "source": "README.md",
    "evidence": "src/app.py:1",
    "when": "the schema has changed",
    "not_when": "only unit tests run",
    "benefit": "spares a failed run",
    "trigger": "integration tests",
}


class Desk:
    def __init__(self, project, monkeypatch, capsys):
        self.project, self._monkeypatch, self._capsys = project, monkeypatch, capsys
        self.store = Path(project.home, ".agents/memory", project.root.name)

    def setenv(self, **variables):
        """For this process and for those that it starts. None unsets."""
        for name, value in variables.items():
            self.project.env[name] = str(value)
            self._monkeypatch.setenv(name, str(value))
            if value is None:
                del self.project.env[name]
                self._monkeypatch.delenv(name)

    def at(self, day, hours=0):
        """Set the lessons' clock. Day 1 is 1 March 2031, at noon in local time."""
        noon = datetime(2031, 3, 1, 12).astimezone(UTC)
        self.setenv(CL_LESSON_CLOCK=(noon + timedelta(days=day - 1, hours=hours)).isoformat())

    def cl(self, *args, code=0):
        """Everything that the command printed."""
        try:
            status = run([str(word) for word in args])
        except SystemExit as stop:
            status = stop.code
        self.out, self.err = self._capsys.readouterr()
        assert status == code and "a bug in cl" not in self.err, self.out + self.err
        return self.out + self.err

    def json(self, *args, code=0):
        self.cl(*args, "--json", code=code)
        return json.loads(self.out)

    def add(self, text=MIGRATE, **changes):
        given = {key: value for key, value in (SOUND | changes).items() if value is not None}
        options = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
        return self.json("lesson", "add", text, *options)

    def active(self, text=MIGRATE, *signals, **changes):
        lesson = self.add(text, **changes)["id"]
        commands.record(lesson, "adopt")  # directly, since building the parser is the slow part
        commands.promote(lesson)
        self.praise(lesson, *signals)
        return lesson

    def praise(self, lesson, *signals):
        for signal in signals:
            commands.feedback(lesson, signal)
        self._capsys.readouterr()

    def show(self, lesson, *keys):
        shown = self.json("lesson", "show", lesson)
        return tuple(shown[key] for key in keys) if keys[1:] else shown[keys[0]]

    def recalled(self, query):
        return [Path(each["path"]).stem for each in self.json("memory", "recall", query)["results"]]

    def files(self):
        """The store as Git would see it."""
        found = (path for path in self.store.rglob("*") if ".cl" not in path.parts)
        return {path: path.read_bytes() for path in found if path.is_file()}

    def worked(self, calls=5, output="no such table: orders", session=None, ends=True):
        """A session whose first call failed."""
        session = session or opening.start(str(self.project.root), LeaseRequest())
        with session:
            for number in range(calls):
                totals = session.totals.replace(tool_calls=session.totals.tool_calls + 1)
                call = {"tool": "Bash", "input": f"make step{number}"}
                session.record("call", totals, kind="shell", decision="allow", **call)
                outcome = ("result", "ok") if number else ("failure", output)
                session.record(outcome[0], output=outcome[1], **call)
            session.record("client_end", session.totals.replace(idle=True))
        if ends:
            leases.wind_down(session)
        return session
