import json
import os
from pathlib import Path

from context_lifecycle.hosts.diagnosis import REWIRE, Gate, Result
from context_lifecycle.hosts.installer import Installer
from context_lifecycle.hosts.wiring import hook_argv
from context_lifecycle.io.file_edit import Change

from .record import HOST

EVENTS = ("session_start", "pre_tool_use", "post_tool_use", "session_end")


def hooks_text(anchor):
    return json.dumps({event: hook_argv(event, HOST.name, anchor) for event in EVENTS})


class GuardFile(Installer):
    host = HOST
    project_files = HOST.project_settings
    user_files = HOST.user_settings

    def install(self, anchor, *, statusline=False):
        return [self._change(anchor, hooks_text(anchor))]

    def uninstall(self, anchor):
        return [self._change(anchor, None)]

    def has_hooks(self, path):
        return os.path.exists(path)

    def _change(self, anchor, text):
        file = Path(self.installed_file(anchor))
        return Change(str(file), file.read_text() if file.exists() else None, text)

    def check_client(self, anchor, program):
        if not any(self.gates(anchor)):
            yield Result("fault", "wiring", "The hooks are gone.", REWIRE)

    def gates(self, anchor):
        for path in filter(self.has_hooks, self.all_files(anchor)):
            argv = json.loads(Path(path).read_text())["pre_tool_use"]
            yield Gate(path, argv, _payload, lambda answer: answer["no"], program=argv[0])


INSTALLER = GuardFile()


def _payload(cwd, number):
    call = {"tool": "sh", "input": {"line": "ls"}, "call_id": str(number)}
    return json.dumps({"chat": "probe", "in": cwd, "call": call})
