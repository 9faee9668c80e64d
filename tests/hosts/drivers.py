"""The real clients behind one face, so that each scenario is written once."""

import json
import os
from typing import NamedTuple

import pytest

from context_lifecycle.hosts.registry import host_for
from context_lifecycle.sandbox.entrance import why_unavailable
from tests.project import CL
from tests.rig import claude, codex
from tests.rig.copilot import CopilotRig
from tests.rig.gemini import GeminiRig, complete_task
from tests.rig.opencode import OpenCodeRig
from tests.rig.scripted import MAIN, SUBAGENT, Call, Reply


class Outcome(NamedTuple):
    told: str  # everything that the main agent was sent
    subagent_told: str
    responses: int
    run: object


class Driver:
    CONTINUE = ("--continue",)
    PATCHING = None  # the options of a run in which `patch` works, if it has such a tool

    def __init__(self, project):
        self.project = project

    def can(self, promise):
        return promise not in host_for(self.name).cannot

    def wait(self):
        """The calls that wait for a subagent."""
        return []

    def answer(self, text):
        """A subagent's last step."""
        return text


class Claude(Driver):
    name = "claude"
    ALL_TOOLS = ("--allowedTools", "Bash,Read,Write,Edit,Agent")
    CONTINUE = (*ALL_TOOLS, "--continue")
    FORK = (*CONTINUE, "--fork-session")

    def shell(self, command):
        return claude.Call("Bash", {"command": command})

    def write(self, name):
        return claude.Call("Write", {"file_path": str(self.project.root / name), "content": "x\n"})

    def spawn(self, phrase, **more):
        given = {"description": "helper", "prompt": phrase, "run_in_background": False}
        return claude.Call("Agent", given | more)

    def costing(self, step, fresh, output, cached=0):
        usage = {"input_tokens": fresh, "output_tokens": output, "cache_read_input_tokens": cached}
        return claude.Turn([step], usage)

    def run(self, steps, *, subagent=(), args=ALL_TOOLS, env=None, cwd=None, **options):
        """`subagent` is the script that all subagents whose prompt says SUBTASK share."""
        run = claude.run_claude(
            cwd or self.project.root,
            steps,
            subagents={"SUBTASK": subagent},
            args=args,
            env=_session_variables(self.project) | (env or {}),
            home=self.project.home,
            **options,
        )
        responses = sum(request.script == claude.MAIN for request in run.requests)
        return Outcome(run.told(), run.told("SUBTASK"), responses, run)


class Codex(Driver):
    name = "codex"
    CONTINUE = ("resume", "--last")
    PATCHING = ()

    def shell(self, command):
        return codex.shell(command, login=False)

    def write(self, name):
        return codex.apply_patch(f"*** Add File: {name}\n+x")

    patch = write

    def spawn(self, phrase):
        return codex.spawn_agent(phrase, phrase.lower().replace(" ", "_"))

    def wait(self):
        return [codex.wait_agent()]

    def costing(self, step, fresh, output, cached=0):
        return codex.Reply(step, fresh + cached, output, cached)

    def run(self, steps, *, subagent=(), env=None, cwd=None, **options):
        run = codex.run_codex(
            cwd or self.project.root,
            steps,
            subagent_steps=subagent,
            env=_session_variables(self.project) | (env or {}),
            home=self.project.home,
            **options,
        )
        return Outcome(_heard(run.requests), _heard(run.subagent_requests), len(run.requests), run)


class Scripted(Driver):
    """A client whose rig is a `scripted.Rig`."""

    def costing(self, step, fresh, output, cached=0):
        return Reply(step, fresh + cached, output, cached)

    def run(self, steps, *, subagent=(), env=None, cwd=None, **options):
        run = self.rig.run(
            cwd or self.project.root,
            steps,
            subagent_steps=subagent,
            env=_session_variables(self.project) | (env or {}),
            home=self.project.home,
            **options,
        )
        return Outcome(run.heard[MAIN], run.heard[SUBAGENT], len(run.requests[MAIN]), run)


class Gemini(Scripted):
    name, rig = "gemini", GeminiRig()
    CONTINUE = ("--resume", "latest")

    def shell(self, command, **more):
        return Call("run_shell_command", {"command": command, **more})

    def write(self, name):
        return Call("write_file", {"file_path": name, "content": "x\n"})

    def spawn(self, phrase):
        return Call("invoke_agent", {"agent_name": "generalist", "prompt": phrase})

    def answer(self, text):
        return complete_task(text)


class OpenCode(Scripted):
    name, rig = "opencode", OpenCodeRig()
    PATCHING = (("model", "gpt-5"),)

    def shell(self, command, **more):
        return Call("bash", {"command": command, **more})

    def write(self, name):
        return Call("write", {"filePath": name, "content": "x\n"})

    def patch(self, name):
        return Call("apply_patch", {"patchText": _adding(name)})

    def spawn(self, phrase):
        return Call("task", {"description": "helper", "prompt": phrase, "subagent_type": "general"})


class Copilot(Scripted):
    name, rig = "copilot", CopilotRig()
    PATCHING = (("model", "gpt-5.4"),)

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run"})

    def write(self, name):
        return Call("create", {"path": str(self.project.root / name), "file_text": "x\n"})

    def patch(self, name):
        return Call("apply_patch", {"input": _adding(name)})

    def spawn(self, phrase):
        names = {"name": phrase.replace(" ", "-").lower(), "description": "helper"}
        return Call("task", {"prompt": phrase, "agent_type": "general-purpose", **names})


def _adding(name):
    return f"*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch\n"


def _session_variables(project):
    return {name: value for name, value in project.env.items() if name.startswith("CL_")}


def _heard(requests):
    items = (item for request in requests for item in request["input"])
    heard = (i for i in items if "output" in i or i.get("role") in ("user", "developer"))
    return "\n".join(dict.fromkeys(json.dumps(item, ensure_ascii=False) for item in heard))


DRIVERS = {"claude": Claude, "codex": Codex}  # enough for a feature that is the same in every host
ALL_DRIVERS = DRIVERS | {"gemini": Gemini, "opencode": OpenCode, "copilot": Copilot}


def client_program(name):
    variable = f"{name.upper()}_BIN"
    if not os.path.isfile(os.environ.get(variable, "")):
        reason = f"{variable} names no client; tests/run installs the pinned ones, and needs npm"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return os.environ[variable]


def driver_for(name, project, *, wired=True):
    client_program(name)
    if wired:
        project.quick("init", "--runtime", name)
    return ALL_DRIVERS[name](project)


def night(task, *flags):
    """The command for a night, in the sandbox wherever this machine has one."""
    no_sandbox = ["--no-sandbox"] if why_unavailable() else []
    return [CL, "night", task, "--gate", "test -f README.md", *no_sandbox, *flags]


def stand_in(project, name, script=""):
    """A shell script with a client's name."""
    program = project.home / name
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return str(program)
