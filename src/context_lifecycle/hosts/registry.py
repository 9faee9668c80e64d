"""Finding the hosts: each folder beside this file that has a `record.py` is one."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from types import ModuleType

    from context_lifecycle.hosts.events import Adapter, Payload
    from context_lifecycle.hosts.fence import BackEnd
    from context_lifecycle.hosts.host import Host
    from context_lifecycle.hosts.installer import Installer
    from context_lifecycle.hosts.launching import Launcher

_FOLDER = os.path.dirname(__file__)
RUNTIMES = tuple(
    name
    for name in sorted(os.listdir(_FOLDER))
    if "." not in name and os.path.exists(f"{_FOLDER}/{name}/record.py")
)


def _module(runtime: str, name: str) -> ModuleType:
    """A process with no hooks, or a host that this version lacks, counts as the plain host."""
    folder = runtime if runtime in RUNTIMES else "plain"
    return __import__(f"{__package__}.{folder}.{name}", fromlist=[name])


def host_for(runtime: str) -> Host:
    host: Host = _module(runtime, "record").HOST
    return host


def adapter_for(runtime: str) -> Adapter:
    adapter: Adapter = _module(runtime, "adapter").ADAPTER
    return adapter


def installer_for(runtime: str) -> Installer:
    installer: Installer = _module(runtime, "install").INSTALLER
    return installer


def launcher_class(runtime: str) -> type[Launcher]:
    launcher: type[Launcher] = _module(runtime, "client").LAUNCHER
    return launcher


def back_end_for(runtime: str) -> BackEnd | None:
    """Returns what puts the host's commands in the sandbox; None if it has no `sandbox.py`."""
    if not os.path.exists(f"{_FOLDER}/{host_for(runtime).name}/sandbox.py"):
        return None
    back_end: BackEnd = _module(runtime, "sandbox").BACK_END
    return back_end


def back_ends() -> list[BackEnd]:
    return list(filter(None, (back_end_for(host.name) for host in client_hosts())))


def client_hosts() -> list[Host]:
    """Returns the clients that `cl` can set up and start."""
    return [host for host in map(host_for, RUNTIMES) if host.program]


def distilling_clients() -> list[str]:
    """Returns the clients whose model `cl distill` can ask."""
    return [host.name for host in client_hosts() if host.distill_variables]


def conversation_id(env: Mapping[str, str]) -> str:
    """Tells how a client names its conversation in the agent's shell. Empty in any other shell.

    Where one client was started from another, the default host is taken to be the outer one.
    """
    hosts = sorted(client_hosts(), key=lambda host: host.is_default)
    return next(filter(None, (env.get(host.id_variable) for host in hosts)), "")


def caller(runtime: str, payload: Payload, env: Mapping[str, str]) -> str:
    """Returns the host that fired a hook which was installed for `runtime`.

    One that runs another's hooks also sets NAME_PROJECT_DIR, so no other record has to be loaded.
    """
    for name in RUNTIMES:
        is_near = name != runtime and f"{name.upper()}_PROJECT_DIR" in env
        borrows = is_near and runtime in host_for(name).runs_hooks_of
        if borrows and adapter_for(name).recognises(payload, env):
            return name
    return "unknown" if adapter_for(runtime).is_foreign(payload, env) else runtime
