"""A throwaway Git repository with its own HOME, driven through the real `cl` process."""

import contextlib
import functools
import gc
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from unittest import mock

import yaml

from context_lifecycle.__main__ import main
from context_lifecycle.config.paths import UserPaths
from context_lifecycle.hosts.registry import RUNTIMES, adapter_for
from context_lifecycle.io.files import write_atomic
from context_lifecycle.spend.price_table import extended

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
CL = str(Path(sys.executable).parent / "cl")


def _stream(text=""):
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", write_through=True)


@functools.cache
def _price_table():
    models = [m for host in RUNTIMES for m in adapter_for(host).default_models]
    with tempfile.TemporaryDirectory() as folder:
        return extended(b"", models, f"{folder}/prices")


class Project:
    def __init__(self, base, name="repo"):
        self.root = Path(base, name).resolve()
        self.home = Path(base, "home").resolve()
        self.root.mkdir(parents=True, exist_ok=True)
        self.home.mkdir(exist_ok=True)
        self.env = {
            "PATH": os.defpath,
            "HOME": str(self.home),
            "GIT_AUTHOR_NAME": "test",
            "GIT_AUTHOR_EMAIL": "test@example.com",
            "GIT_COMMITTER_NAME": "test",
            "GIT_COMMITTER_EMAIL": "test@example.com",
            "CL_DEBUG": "1",
        }

    def run(self, *argv, env=None, cwd=None, stdin="", code=0, timeout=120):
        """Run a program. `code` is the exit code that it must give; None accepts any."""
        result = subprocess.run(
            [str(word) for word in argv],
            cwd=cwd or self.root,
            env={**self.env, **(env or {})},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert code is None or result.returncode == code, result.stdout + result.stderr
        return result

    def cl(self, *args, **options):
        return self.run(CL, *args, **options)

    @contextlib.contextmanager
    def inside(self, env=None, cwd=None):
        """This process, with the project's environment and directory."""
        variables = mock.patch.dict(os.environ, {**self.env, **(env or {})}, clear=True)
        with variables, contextlib.chdir(cwd or self.root):
            yield

    def quick(self, *args, env=None, cwd=None, stdin="", code=0):
        """`cl`'s entry point inside this process: to arrange a test, to look afterwards, or to
        see a patch. What a test is about goes through `cl()`."""
        assert threading.current_thread() is threading.main_thread(), "use cl() from a thread"
        out, err, on_terminate = _stream(), _stream(), signal.getsignal(signal.SIGTERM)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())  # `cl run` holds signals for good
        argv = [CL, *map(str, args)]
        streams = mock.patch.multiple(sys, argv=argv, stdin=_stream(stdin), stdout=out, stderr=err)
        collector = mock.patch.multiple(gc, freeze=mock.DEFAULT, set_threshold=mock.DEFAULT)
        with self.inside(env, cwd), streams, collector:
            try:
                exit_code = main()
            except SystemExit as stop:
                exit_code = stop.code or 0
            finally:
                signal.signal(signal.SIGTERM, on_terminate)
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        texts = [stream.buffer.getvalue().decode() for stream in (out, err)]
        assert "Traceback" not in texts[1], texts[1]
        assert code is None or exit_code == code, "".join(texts)
        return subprocess.CompletedProcess(args, exit_code, *texts)

    def json(self, *args, **options):
        return json.loads(self.quick(*args, "--json", **options).stdout)

    def compile_prices(self):
        """Spare this HOME's first session the second that it takes."""
        write_atomic(UserPaths(self.env).prices, _price_table(), sync=False)

    def git(self, *args):
        return self.run("git", *args).stdout

    def commit(self, message="work"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def write(self, name, content=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, *lease):
        """Start a session and export its variables, as `eval $(cl session start)` would."""
        return self.enter(self.json("session", "start", *lease))

    def enter(self, started):
        self.env |= {"CL_ANCHOR": started["anchor"], "CL_SESSION_ID": started["session_id"]}
        return started["session_id"]

    def leave(self):
        self.env.pop("CL_ANCHOR", None)
        self.env.pop("CL_SESSION_ID", None)

    def configure(self, **blocks):
        """Replace top-level blocks of the config."""
        path = self.root / ".context/config.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_bytes()) | blocks))

    def documents(self, folder, session="*"):
        """The durable documents in `active`, `checkpoints` or `handoffs`, oldest first."""
        files = self.root.glob(f".context/[sa]*/{session}/{folder}/*.yaml")
        found = (yaml.safe_load(path.read_bytes()) for path in files)
        return sorted(found, key=lambda document: str(document.get("created_at", "")))

    def journal(self, session):
        path = self.root / f".context/tmp/sessions/{session}/journal.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()]
