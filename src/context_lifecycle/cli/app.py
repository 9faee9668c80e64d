"""The table of commands, and the one place where errors become exit codes."""

from __future__ import annotations

import copy
import importlib
import os
import sys
import traceback
from collections.abc import Callable
from typing import Annotated, Any

import typer

from context_lifecycle import __version__
from context_lifecycle.cli.output import note
from context_lifecycle.config.exports import drop_disowned_variables
from context_lifecycle.config.paths import hide_user_folders
from context_lifecycle.errors import CLError, UsageError, exit_code, explained

# Each command is a function `NAME_command` or a Typer `NAME_app`, in the module of its name.
PANELS = {
    "The night": ("night", "tell", "stop", "demo"),
    "The morning": ("status", "report", "diff", "accept", "discard", "undo", "log", "usage"),
    "By day": ("init", "run", "session", "lease", "checkpoint", "memory"),
    "Set-up": ("doctor", "trust", "uninstall"),
}
# Only `cl --help-all` lists these.
FURTHER_PANELS = {
    "More about sessions": ("brief", "snapshots", "capsule", "graph"),
    "Workers and repositories": ("handoff", "watch", "manifest", "context"),
    "More about memory": ("lesson", "role", "distill", "mcp"),
    "More set-up": ("check", "explain", "preset", "migrate", "statusline", "hook"),
}
# The modules that hold other commands than the one of their name.
_SHARED_MODULES = {
    "accept": ("discard",),
    "anchors": ("check", "graph", "trust", "manifest"),
    "changes": ("snapshots", "diff", "undo"),
    "checkpoint": ("brief", "capsule"),
    "explain": ("hook",),
    "init": ("uninstall", "preset"),
    "lesson": ("role",),
    "memory": ("mcp",),
    "status": ("statusline",),
    "stop": ("tell",),
    "workers": ("handoff", "watch"),
}
_MODULE_OF = {name: module for module, names in _SHARED_MODULES.items() for name in names}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cl {__version__}")
        raise typer.Exit


def _print_all_help(context: typer.Context, wanted: bool) -> None:
    if wanted:
        for command in getattr(context.command, "commands", {}).values():
            command.hidden = False
        print(context.get_help())
        raise typer.Exit


def _switch(flag: str, callback: Callable[..., None], text: str) -> Any:
    return typer.Option(flag, callback=callback, is_eager=True, help=text)


def _root(
    version: Annotated[bool, _switch("--version", _print_version, "Print the version.")] = False,
    all_: Annotated[bool, _switch("--help-all", _print_all_help, "List every command.")] = False,
) -> None:
    """Leave a coding agent a task at night, and get a verdict that you can act on.

    Begin with: cl night "YOUR TASK" --gate "YOUR TESTS"
    """


def build_command(only: str = "") -> Any:
    """Builds `cl`. Naming a command spares importing the others."""
    app = typer.Typer(name="cl", no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_root)
    panels = {name: panel for panel, names in (PANELS | FURTHER_PANELS).items() for name in names}
    for name in [only] if only in panels else [] if only == "--version" else panels:
        module = importlib.import_module(f"context_lifecycle.cli.{_MODULE_OF.get(name, name)}")
        shown: dict[str, Any] = {
            "rich_help_panel": panels[name],
            "hidden": panels[name] not in PANELS,
        }
        if group := getattr(module, f"{name}_app", None):
            is_group = group.info.invoke_without_command is not True
            app.add_typer(group, name=name, no_args_is_help=is_group, **shown)
        else:
            settings = getattr(module, f"{name.upper()}_SETTINGS", None)
            app.command(name, context_settings=settings, **shown)(
                getattr(module, f"{name}_command")
            )
    command: Any = typer.main.get_command(app)
    if built := getattr(command, "commands", None):  # Typer would list the groups last
        command.commands = {name: built[name] for name in panels if name in built}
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
    except (CLError, OSError) as error:
        note(f"cl: {explained(error)}")
        return exit_code(error)
    except Exception as error:
        if os.environ.get("CL_DEBUG"):
            traceback.print_exc()
        note(f"cl: this is a bug in cl: {error!r}.\n  Fix: run it with CL_DEBUG=1 and report it.")
        return 1
    finally:
        hide_user_folders()
    return 0
