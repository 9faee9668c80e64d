"""Commands that run on another machine or in a container.

They get the same analysis as a local command, in a shell of their own that sees none of this
machine's files or variables. The guards then judge their effects as on a machine of the usual
layout, `ELSEWHERE`.
"""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.facts import ELSEWHERE
from context_lifecycle.guard.safety.entries import VERBS
from context_lifecycle.guard.safety.scope import is_scratch
from context_lifecycle.shell.paths import absolute
from context_lifecycle.shell.syntax import CREDENTIAL, UNSET
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.guard.action import Effect
    from context_lifecycle.shell.call import Call
    from context_lifecycle.shell.state import State

# The beginnings of the hazards that do not count: `cl` there is not this session's, a container's
# first process is only a service, and nothing is lost with a container that is thrown away.
_NOT_ON_A_MACHINE = ("cl-", "start-client")
_NOT_IN_A_CONTAINER = (*_NOT_ON_A_MACHINE, "stop-machine")
_NOT_IN_A_NEW_CONTAINER = (*_NOT_IN_A_CONTAINER, "run-download", "delete-", "git-", "write-device")


def on_machine(call: Call, code: str) -> None:
    """Runs shell code, or else standard input, in the home folder."""
    there = call.shell.elsewhere(ELSEWHERE.home)
    _keep(call, _run(call, there, ["sh", "-c", code] if code else ["sh"], _NOT_ON_A_MACHINE))


def mirror(call: Call, path: str, *, from_nothing: bool) -> None:
    """`rsync --delete` removes from a remote folder whatever its source lacks."""
    there = call.shell.elsewhere(ELSEWHERE.home)
    for home in ("~", call.shell.places.home):
        path = f".{path[len(home) :]}" if is_under(path, home) else path
    effects = _run(call, there, ["rm", "-r", "--", path], _NOT_ON_A_MACHINE)
    _keep(call, effects if from_nothing else [one.replace(manner="mirror") for one in effects])


def in_container(call: Call, argv: Sequence[str], *, is_new: bool = False) -> None:
    """A new container has only the variables that it is given, and loses only what is mounted."""
    options = call.options
    there = call.shell.elsewhere(absolute(options.value("-w --workdir", "."), ELSEWHERE.checkout))
    there.knows_environment = is_new and not options.has("--env-file")
    for setting in options.values("-e --env"):
        name, equals, value = setting.partition("=")
        there.assign(name, *([value] if equals else call.shell.values(name)))
    argv = [*filter(None, options.values("--entrypoint")), *argv[argv[:1] == ["--"] :]]
    effects = _run(call, there, argv, _NOT_IN_A_NEW_CONTAINER if is_new else _NOT_IN_A_CONTAINER)
    mounts = _mounts(call)
    for effect in effects:
        if folder := max((f for f in mounts if is_under(effect.target, f)), key=len, default=""):
            _through_mount(call, effect, mounts[folder], effect.target[len(folder) :])
        elif not is_new or options.has("--volumes-from"):
            _keep(call, [effect])


def _run(call: Call, there: State, argv: Sequence[str], ignored: tuple[str, ...]) -> list[Effect]:
    """Gives the call the command's hazards, and returns the command's effects on files."""
    call.unknown()
    printed = there.run_argv(argv, call.stdin) if argv else ""
    call.shell.steps_left = there.steps_left
    call.shell.remote_effects += there.remote_effects
    if CREDENTIAL in printed:
        call.output = printed
    hazards = [h for one in there.programs for h in one.hazards if not h.startswith(ignored)]
    effects = [one for one in there.effects.values() if one.kind in VERBS]
    # In `ssh host "D=/srv/old; rm -r $D/x"` this shell expands `$D`, to nothing.
    before, is_unset, _ = " ".join([*argv, call.stdin or ""]).partition(UNSET)
    removed = (one.target for one in effects if one.kind == "delete")
    if is_unset and "=" in before and any(path.startswith(UNKNOWN) for path in removed):
        hazards += [] if "delete-" in ignored else ["delete-unset-variable"]
    if hazards:
        call.hazards += hazards
        call.change_state()
    return effects


def _keep(call: Call, effects: Sequence[Effect]) -> None:
    """Emptying a temp folder there, or removing one file by its name, is everyday work."""
    for effect in effects:
        is_one_file = effect.kind == "delete" and not effect.recursive and not effect.manner
        if not is_one_file and not is_scratch(effect, ELSEWHERE):
            call.shell.remote_effects.append(effect)


def _mounts(call: Call) -> dict[str, str]:
    """Maps each mounted folder of the container to its path here, or to its volume's name."""
    pairs = [value.split(":")[:2] for value in call.options.values("-v --volume") if ":" in value]
    for value in call.options.values("--mount"):
        keys = dict(field.partition("=")[::2] for field in value.split(","))
        target = keys.get("target") or keys.get("dst") or keys.get("destination", "")
        pairs.append([keys.get("source") or keys.get("src", ""), target])
    return {target.rstrip("/"): source for source, target in pairs if source}


def _through_mount(call: Call, effect: Effect, source: str, below: str) -> None:
    if "/" not in source and source != ".":
        _keep(call, [effect.replace(target=f"/var/lib/docker/volumes/{source}{below}", named="")])
        return
    path, follow = source.rstrip("/") + below or "/", effect.kind != "delete"
    if effect.recursive:
        call.tree(effect.kind, path, follow=follow, manner=effect.manner)
    else:
        call.touch(effect.kind, path, follow=follow, manner=effect.manner, inside=effect.inside)
