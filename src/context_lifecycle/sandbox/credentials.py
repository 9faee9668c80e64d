"""The secret variables and credential files that commands in the sandbox do not meet."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from context_lifecycle.config import trust
from context_lifecycle.guard.facts import Scope, pass_flags
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.registry import back_ends, client_hosts
from context_lifecycle.io.files import list_names, read_text
from context_lifecycle.sandbox.remakable import matches
from context_lifecycle.secrets import find_secret, redact
from context_lifecycle.session.state import Session
from context_lifecycle.text import is_under

# Only whole words and their endings count, so TOKENIZERS_PARALLELISM and MAX_TOKENS are ordinary.
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY)\d*(_|$)"
    r"|(^|_)(API|ACCESS|PRIVATE|SIGNING|ENCRYPTION)_KEYS?(_|$)"
    r"|_(KEY|PASS|PWD|PAT|AUTH|JWT|DSN|HEADERS|ASKPASS|WEBHOOK(_URL)?)$"
    r"|^(SSH_AUTH_SOCK|SSHPASS|BW_SESSION|OP_SESSION_\w+|VSCODE_GIT_IPC_HANDLE)$"
)
_SWITCH_VALUES = ("", "0", "1", "true", "false")
_PASSWORD_IN_A_URL = re.compile(r"://[^\s/:@]*:[^\s/@]+@")
_START_UP_FILES = (".profile", ".bash_profile", ".bashrc", ".zshenv", ".zprofile", ".zshrc")
_EXPORT = re.compile(r"\bexport[ \t]+(\w+)=(\S*)", re.ASCII)

_CONFIG, _RUNTIME = (
    "${XDG_CONFIG_HOME:-~/.config}",
    f"${{XDG_RUNTIME_DIR:-/run/user/{os.getuid()}}}",
)
# `pip.conf` and `.npmrc` are not here: they also say where packages come from.
_CREDENTIALS = (
    *("~/.ssh", "${GNUPGHOME:-~/.gnupg}", "~/.password-store", "${NETRC:-~/.netrc}"),
    *("~/.git-credentials", f"{_CONFIG}/git/credentials", "~/.git-credential-cache"),
    *("${XDG_CACHE_HOME:-~/.cache}/git/credential", "${GH_CONFIG_DIR:-~/.config/gh}"),
    *(f"{_CONFIG}/{name}" for name in ("gh", "glab-cli", "hub", "op", "sops")),
    *("~/.aws", "${AWS_SHARED_CREDENTIALS_FILE:-~/.aws}", "${AZURE_CONFIG_DIR:-~/.azure}"),
    *("${CLOUDSDK_CONFIG:-~/.config/gcloud}", "~/.oci", "~/.boto", "~/.s3cfg", "~/.vault-token"),
    *(f"{_CONFIG}/{name}" for name in ("doctl", "rclone", "containers/auth.json")),
    *("~/.kube", "${KUBECONFIG:-~/.kube}", "${DOCKER_CONFIG:-~/.docker}"),
    *("~/.terraform.d/credentials.tfrc.json", "~/.pulumi/credentials.json"),
    *("~/.pypirc", f"{_CONFIG}/pypoetry/auth.toml", "~/.gem/credentials", "~/.pgpass", "~/.my.cnf"),
    *(f"${{CARGO_HOME:-~/.cargo}}/{name}" for name in ("credentials", "credentials.toml")),
    *(f"${{HF_HOME:-~/.cache/huggingface}}/{name}" for name in ("token", "stored_tokens")),
    *("${XDG_DATA_HOME:-~/.local/share}/keyrings", "~/Library/Keychains", "~/.1password"),
    # A read-only mount does not close a socket. The session's bus leads to the keyring.
    *("/var/run/docker.sock", "/run/podman", "/run/containerd", "~/.colima", "~/.orbstack/run"),
    *(f"{_RUNTIME}/{name}" for name in ("bus", "keyring", "gcr", "gnupg", "openssh_agent")),
    *(f"{_RUNTIME}/{name}" for name in ("ssh-agent.socket", "docker.sock", "podman", "containers")),
)


class Withheld(NamedTuple):
    """What is kept from commands. The paths are resolved."""

    variables: tuple[str, ...]
    places: tuple[str, ...]  # everywhere that a credential is looked for, with or without one
    given_back: tuple[str, ...]  # readable, even inside one of those

    @property
    def paths(self) -> tuple[str, ...]:
        """The places that exist, less those that lie inside another."""
        found = list(filter(os.path.exists, self.places))
        outer = (p for p in found if not any(p.startswith(f"{other}/") for other in found))
        return tuple(path for place in outer for path in self._less_given_back(place))

    def _less_given_back(self, path: str) -> Iterator[str]:
        """Codex cannot show a file in a hidden folder, so what lies beside it is hidden instead."""
        if not any(is_under(given, path) for given in self.given_back):
            yield path
        elif path not in self.given_back and os.path.isdir(path):
            for child in (f"{path}/{name}" for name in list_names(path)):
                yield from () if os.path.islink(child) else self._less_given_back(child)

    @property
    def names(self) -> list[str]:
        return [*self.variables, *map(_shown, self.paths)]

    def and_earlier(self, built: Mapping[str, Any]) -> Withheld:
        """Adds what an earlier build withheld, since a client may filter its hooks' variables."""
        variables = sorted({*self.variables, *built.get("withheld", ())})
        places = dict.fromkeys((*built.get("credentials", ()), *self.places))
        return self._replace(variables=tuple(variables), places=tuple(places))

    def fix(self, output: str) -> str:
        """Names the flags that give back what a failed command mentions, or else all of them."""
        flags = {name: f"--pass-env {name}" for name in self.variables}
        flags |= {_shown(p).removeprefix("~/"): f"--pass-path {_shown(p)}" for p in self.paths}
        mentioned = [flag for name, flag in flags.items() if name in output]
        choices = ", ".join(mentioned or flags.values())
        return choices and f"If it needs a credential that the sandbox withholds, add {choices}."


def withheld(
    env: Mapping[str, str],
    pass_env: Collection[str] = (),
    pass_path: Collection[str] = (),
    *,
    settings: Sequence[str] = (),
) -> Withheld:
    """Finds the credentials in an environment and its home, less those that are passed.

    The clients' settings, and those further `settings`, count if they hold a key.
    """
    exported = _exported_at_start_up(env) | dict(env)
    npmrc = _text(expand("~/.npmrc", env))
    passed = {*pass_env, *re.findall(r"\$\{(\w+)", npmrc)}  # npm would send the `${NAME}` itself
    names = secret_names({name: exported[name] for name in exported.keys() - passed})
    given = [expand(path, env) for path in pass_path]
    given += [path for name in pass_env for path in _named_file(env.get(name, ""))]
    links = (f"{os.path.realpath(os.path.dirname(p))}/{os.path.basename(p)}" for p in given)
    given_back = (*_resolved(given), *filter(os.path.islink, links))
    named = (path for name in (*names, "DOCKER_HOST") for path in _named_file(env.get(name, "")))
    settings = [*settings, *(expand(t, env) for host in client_hosts() for t in host.user_settings)]
    places = tuple(
        path
        for path in _resolved([*_usual_places(env), *named, *filter(_holds_a_key, settings)])
        if not is_under(os.path.realpath(expand("~", env)), path)
        and not any(is_under(path, folder) for folder in given_back)
    )
    return Withheld(tuple(names), places, given_back)


def withheld_from(
    session: Session, env: Mapping[str, str], *, even_unsandboxed: bool = False
) -> Withheld:
    """Returns what a session's terms withhold, which is nothing if it has no sandbox."""
    if not (session.is_sandboxed or even_unsandboxed):
        return Withheld((), (), ())
    scopes = [holder.terms.scope for holder in session.holders]
    names = [name for back_end in back_ends() for name in back_end.launch_files]
    copies = matches(os.path.dirname(session.paths.tmp), [f"*/{name}" for name in names])
    return withheld(env, *approved_passes(scopes, session.paths.anchor), settings=copies)


def approved_passes(scopes: Sequence[Scope], anchor: str) -> tuple[set[str], set[str]]:
    """Returns the variables and paths that every sandboxed scope passes and this user approved."""
    own, fenced = scopes[0], [scope for scope in scopes if scope.sandbox]

    def is_granted(flag: str) -> bool:
        is_held = all(flag in pass_flags(scope.pass_env, scope.pass_path) for scope in fenced)
        return is_held and trust.approver(anchor, flag) == "person"

    return (
        {name for name in own.pass_env if is_granted(*pass_flags([name], ()))},
        {path for path in own.pass_path if is_granted(*pass_flags((), [path]))},
    )


def secret_names(variables: Mapping[str, str]) -> list[str]:
    """Returns the variables that hold a secret, by their name or by the shape of their value."""
    found = {name for name, value in variables.items() if _is_secret(name.upper(), value)}
    if any(name.startswith("GIT_CONFIG_VALUE_") for name in found):
        found.add("GIT_CONFIG_COUNT")  # Git stops at a setting that has no value
    return sorted(found)


def _is_secret(name: str, value: str) -> bool:
    if value.lower() in _SWITCH_VALUES or name.endswith("_PROXY"):  # the network needs its proxy
        return False
    return bool(_SECRET_NAME.search(name) or _PASSWORD_IN_A_URL.search(value) or find_secret(value))


def _exported_at_start_up(env: Mapping[str, str]) -> dict[str, str]:
    """A client may take these from a login shell, though `cl` never had them, as under cron."""
    texts = (_text(expand(f"~/{name}", env)) for name in _START_UP_FILES)
    lines = (line for text in texts for line in text.splitlines() if line.lstrip()[:1] != "#")
    return dict(pair for line in lines for pair in _EXPORT.findall(line))


def _holds_a_key(path: str) -> bool:
    return redact(text := _text(path)) != text


def _text(path: str) -> str:
    is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return read_text(path) if is_readable else ""


def _usual_places(env: Mapping[str, str]) -> Iterator[str]:
    """A variable moves a place, and the usual one may still hold a credential."""
    logins = [template for host in client_hosts() for template in host.logins]
    logins += [template for back_end in back_ends() for template in back_end.key_files]
    for template in (*_CREDENTIALS, *logins):
        for variables in (env, {"HOME": env.get("HOME", "")}):
            yield from expand(template, variables).split(":")


def _named_file(value: str) -> Iterator[str]:
    """Yields the file or socket that a variable names, but not a program such as an askpass."""
    path = value.removeprefix("unix://")
    if not os.path.isabs(path) or not os.path.exists(path):
        return
    mode, folder = os.stat(path).st_mode, os.path.dirname(path)
    if stat.S_ISSOCK(mode):
        # An agent that restarts makes its socket again, so a folder of its own is hidden whole.
        is_own = "ssh-" in os.path.basename(folder) and len(list_names(folder)) == 1
        yield folder if is_own else path
    elif stat.S_ISREG(mode) and not mode & stat.S_IXUSR:
        yield path


def _resolved(paths: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(os.path.realpath, filter(os.path.isabs, paths))))


def _shown(path: str) -> str:
    home = os.path.realpath(os.path.expanduser("~"))
    return f"~{path[len(home) :]}" if is_under(path, home) else path
