"""Nights whose client is a shell script: it runs the words after the last `DO` in its brief."""

import contextlib
import os
import subprocess
import time

import psutil

from tests.project import CL

CLIENT = f"""#!/bin/sh
[ -n "$CL_BRIEF_FILE" ] || exit 0
order=$(sed -n 's/.*DO \\(.*\\) END.*/\\1/p' "$CL_BRIEF_FILE" | head -1)
cat "$CL_BRIEF_FILE" >> "$HOME/briefs"
echo "${{PWD##*/}}" >> "$HOME/launches"
finish() {{ {CL} checkpoint --summary "Did $1" --done; }}
await() {{ until [ -e "$HOME/$1" ]; do sleep 0.05; done; }}
window() {{
  info='"rateLimitType":"five_hour","utilization":'$1',"resetsAt":'$(($(date +%s) + $2))
  echo '{{"type":"rate_limit_event","rate_limit_info":{{'$info'}}}}'
}}
eval "$order"
"""


def install_client(project):
    project.write(project.home / "bin/claude", CLIENT).chmod(0o755)
    project.env["PATH"] = f"{project.home}/bin:{os.path.dirname(CL)}:{os.defpath}"


def begin(project, *args, **streams):
    """Starts a night, and does not wait for it."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL} | streams
    argv = [CL, "night", "--no-sandbox", *args]
    return psutil.Popen(argv, cwd=project.root, env=project.env, **streams)


def wait_for(condition, seconds=150):
    give_up_at = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.1)


def kill(process):
    for each in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


def run_named(project, name):
    return project.json("status", "--run", name)["run"]
