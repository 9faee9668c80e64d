"""An agent whose calls really run, between real hooks; and a tree to compare."""

import json
import os
import stat
import time
import uuid
from pathlib import Path

from context_lifecycle.hook.main import respond
from tests.project import CL

_TICK_SECONDS = 0.015  # what a hook's own start-up puts between a call and anything else


class Agent:
    def __init__(self, project, session="", cwd=None, *, in_process=False):
        """`in_process` runs the hooks here, for a test that patches a limit or has many rounds."""
        self._in_process = in_process
        self.project, self.cwd, self.host_id = project, cwd or project.root, uuid.uuid4().hex
        self.env = {"CL_ANCHOR": str(project.root), "CL_SESSION_ID": session} if session else {}
        self.heard = ""

    @classmethod
    def leased(cls, project, *lease):
        return cls(project, project.json("session", "start", *lease)["session_id"])

    @property
    def session(self):
        bound = self.project.root / ".git/cl/hosts" / self.host_id
        return self.env.get("CL_SESSION_ID") or bound.read_text()

    def fire(self, event, **fields):
        payload = json.dumps({"session_id": self.host_id, "cwd": str(self.cwd), **fields})
        args = [event, "--runtime", "claude"]
        if self._in_process:
            with self.project.inside(self.env):
                answer = respond(args, payload.encode()).stdout
        else:
            answer = self.project.run(CL, "hook", *args, env=self.env, stdin=payload).stdout
        assert "bug in cl" not in answer
        self.heard += answer
        return answer

    def ask(self, tool, **given):
        """The call, if it is allowed."""
        time.sleep(_TICK_SECONDS)
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": uuid.uuid4().hex}
        self.answer = self.fire("pre_tool_use", **call)
        return None if '"deny"' in self.answer else call

    def report(self, call):
        answer = self.fire("post_tool_use", **call, tool_response={})
        time.sleep(_TICK_SECONDS)
        return answer

    def bash(self, command, really=None):
        """Returns what the hook said afterwards."""
        call = self.ask("Bash", command=command)
        assert call, self.answer
        self.project.run("sh", "-ec", really or command, cwd=self.cwd)
        return self.report(call)

    def script(self, text):
        """A program that `cl` cannot see into."""
        return self.bash("./build-all", really=text)

    def write(self, name, content="agent\n"):
        call = self.ask("Write", file_path=str(self.cwd / name), content=content)
        assert call, self.answer
        self.project.write(self.cwd / name, content)
        return self.report(call)

    def stop(self):
        answer = self.fire("stop", stop_hook_active=True, prompt_id=uuid.uuid4().hex)
        time.sleep(_TICK_SECONDS)
        return answer


def tree(root):
    """Every file's mode and bytes, and every link's target, outside Git's and `cl`'s folders."""
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", ".context")]
        for path in (Path(folder, name) for name in (*folders, *names) if name != ".git"):
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                found[str(path.relative_to(root))] = os.readlink(path)
            elif stat.S_ISREG(mode):
                found[str(path.relative_to(root))] = (oct(mode), path.read_bytes())
    return found


def git_state(project):
    """HEAD, the refs, the stash and the index."""
    asked = ("symbolic-ref HEAD", "for-each-ref", "stash list")
    index = project.root / ".git/index"
    return [project.git(*words.split()) for words in asked], index.exists() and index.read_bytes()


def changed(project, *args, **options):
    return {f["path"]: f["status"] for f in project.json("diff", *args, **options)["files"]}
