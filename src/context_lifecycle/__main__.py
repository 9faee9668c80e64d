"""The `cl` command."""

from __future__ import annotations

import gc
import os
import sys

from context_lifecycle.importing import import_quickly


def main() -> int:
    if sys.getfilesystemencoding() == "ascii":  # arguments and paths would be misread
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    args = sys.argv[1:]
    gc.set_threshold(100_000)  # start-up makes many objects and no garbage
    if args[:1] == ["hook"] and len(args) > 1 and "--help" not in args:
        import_quickly("context_lifecycle.hook.main", fromlist=["run"]).run(args[1:])
    if args == ["statusline"]:
        from context_lifecycle.views.status_line import print_status_line

        print_status_line()
        return 0
    if folder := os.environ.get("CL_SANDBOX"):
        from context_lifecycle.sandbox.relay import intercept

        if (code := intercept(args, folder)) is not None:
            return code
    if args in (["status"], ["status", "--json"]):  # Typer alone takes 12 times Python's start
        from context_lifecycle.views.status import show_bare_status

        if show_bare_status(as_json="--json" in args):
            return 0
    from context_lifecycle.cli import app

    try:
        return app.run(args)
    finally:
        gc.freeze()  # spares a last collection that would free nothing


if __name__ == "__main__":
    sys.exit(main())
