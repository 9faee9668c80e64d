"""The two real clients behind one face, so that each scenario is written once."""

import json
from typing import NamedTuple

from tests.rig import claude, codex


class Outcome(NamedTuple):
    told: str  # everything that the main agent was sent
    subagent_told: str
    responses: int
    run: object


class Claude:
    name = "claude"
    ALL_TOOLS = ("--allowedTools", "Bash,Read,Write,Edit,Agent")
    CONTINUE = (*ALL_TOOLS, "--continue")
    FORK = (*CONTINUE, "--fork-session")

    def __init__(self, project):
        self.project = project

    def shell(self, command):
        return claude.Call("Bash", {"command": command})

    def write(self, name):
        return claude.Call("Write", {"file_path": str(self.project.root / name), "content": "x\n"})

    def spawn(self, phrase, **more):
        given = {"description": "helper", "prompt": phrase, "run_in_background": False}
        return claude.Call("Agent", given | more)

    def wait(self):
        return []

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


class Codex:
    name = "codex"
    CONTINUE = ("resume", "--last")

    def __init__(self, project):
        self.project = project

    def shell(self, command):
        return codex.shell(command, login=False)

    def write(self, name):
        return codex.apply_patch(f"*** Add File: {name}\n+x")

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


def _session_variables(project):
    return {name: value for name, value in project.env.items() if name.startswith("CL_")}


def _heard(requests):
    items = (item for request in requests for item in request["input"])
    heard = (i for i in items if "output" in i or i.get("role") in ("user", "developer"))
    return "\n".join(dict.fromkeys(json.dumps(item, ensure_ascii=False) for item in heard))


DRIVERS = {"claude": Claude, "codex": Codex}
