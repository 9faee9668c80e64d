"""The table of commands, and the one place where errors become exit codes."""

from __future__ import annotations

import copy
import importlib.util
import os
import sys
import traceback
from typing import Annotated, Any

import typer

from context_lifecycle import __version__
from context_lifecycle.cli.output import note
from context_lifecycle.config.exports import drop_disowned_variables
from context_lifecycle.config.paths import hide_user_folders
from context_lifecycle.errors import CLError, UsageError, exit_code

# Each name is a module of this package with a Typer `app` or a function `command`.
PANELS = {
    "Start here": (
        *("night", "status", "tell", "stop", "report", "diff", "accept", "discard", "undo"),
        *("usage", "demo", "init", "run"),
    ),
    "Sessions and leases": (
        *("log", "snapshots", "checkpoint", "brief"),
        *("session", "lease", "capsule"),
    ),
    "Workers and repositories": ("handoff", "watch", "graph", "manifest", "context"),
    "Memory": ("memory", "lesson", "role", "distill", "mcp"),
    "Set-up and diagnosis": (
        *("doctor", "check", "explain", "trust", "preset"),
        *("migrate", "uninstall", "statusline", "hook"),
    ),
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cl {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Give a coding agent a lease, checkpoint its work, and resume it from a short brief."""


def build_app(only: str = "") -> typer.Typer:
    """The Typer app. Naming a command spares importing the others."""
    app = typer.Typer(name="cl", no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_root)
    panels = {name: panel for panel, names in PANELS.items() for name in names}
    for name in [only] if only in panels else [] if only == "--version" else panels:
        if not importlib.util.find_spec(f"context_lifecycle.cli.{name}"):
            continue
        module = importlib.import_module(f"context_lifecycle.cli.{name}")
        if hasattr(module, "app"):
            is_group = module.app.info.invoke_without_command is not True
            app.add_typer(
                module.app, name=name, rich_help_panel=panels[name], no_args_is_help=is_group
            )
        else:
            settings = getattr(module, "CONTEXT_SETTINGS", None)
            app.command(name, rich_help_panel=panels[name], context_settings=settings)(
                module.command
            )
    return app


def build_command(only: str = "") -> Any:
    command = typer.main.get_command(build_app(only))
    _finish_options(command)
    return command


def _finish_options(command: Any) -> None:
    options = {flag: p for p in command.get_params(typer.Context(command)) for flag in p.opts}
    for option in options.values():
        if getattr(option, "is_flag", False):
            option.metavar = ""  # or the help would show `<bool>`, as if the flag took a value
    if "--session" in options and "--run" not in options:
        session = options["--session"]
        command.params.insert(command.params.index(session), _run_option(session))
    for child in getattr(command, "commands", {}).values():
        _finish_options(child)


def _run_option(session: Any) -> Any:
    """Makes `--run NAME`, which reaches the command as `--session cl/NAME`."""

    def remember(context: Any, _: Any, name: str | None) -> None:
        context.meta["run"] = name

    def session_or_run(context: Any, _: Any, session_id: str | None) -> str | None:
        if (name := context.meta["run"]) is None:
            return session_id
        if session_id is not None:
            raise UsageError("--run and --session both name the work.", "drop one of them.")
        return f"cl/{name.removeprefix('cl/')}"

    run = copy.copy(session)
    run.name, run.opts, run.metavar, run.help = "run_name", ["--run"], "NAME", "A run, by its name."
    run.is_eager, run.expose_value, run.callback = True, False, remember
    session.callback = session_or_run
    return run


def run(args: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        drop_disowned_variables()
        build_command(args[0] if args else "")(args, prog_name="cl")
    except CLError as error:
        note(f"cl: {error}")
        return exit_code(error)
    except OSError as error:
        note(f"cl: {error.filename or 'error'}: {error.strerror or error}.")
        return 1
    except Exception as error:
        if os.environ.get("CL_DEBUG"):
            traceback.print_exc()
        note(f"cl: this is a bug in cl: {error!r}.\n  Fix: run it with CL_DEBUG=1 and report it.")
        return 1
    finally:
        hide_user_folders()
    return 0
