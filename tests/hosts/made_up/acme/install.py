import json
import os
from pathlib import Path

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


INSTALLER = GuardFile()
