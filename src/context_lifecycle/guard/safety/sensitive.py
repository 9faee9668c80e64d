"""The sensitive-file guard."""

from __future__ import annotations

from context_lifecycle.guard.action import Effect
from context_lifecycle.guard.safety.entries import VERBS, Entries, loosely, show
from context_lifecycle.guard.safety.scope import is_scratch
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.guard.facts import Places

_TEMPLATE_WORDS = {"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}
_PUBLIC_WORDS = {"pub", "public", "pubkey", "cert", "certs", "certificate", "crt", "csr", "ca"}
_PUBLIC_WORDS |= {"cacert", "chain", "fullchain", "bundle", "dhparam", "roots"}
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".rb", ".md", ".rst", ".html", ".j2")
_KEY_SUFFIXES = (".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx", ".p8")
_KEY_NAMES = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_NAMES = {
    *(".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", ".htpasswd", ".vault-token"),
    *(".my.cnf", ".s3cfg", ".boto", ".dev.vars", "credentials.json", ".credentials.json"),
    *("secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml", "kubeconfig"),
    *("application_default_credentials.json", "credentials.tfrc.json"),
}
_JSON_KEYS = ("service-account", "service_account", "serviceaccount", "client_secret")
_ENDINGS = (
    *("/.aws/credentials", "/.kube/config", "/.docker/config.json", "/.config/gh/hosts.yml"),
    *("/.cargo/credentials", "/.cargo/credentials.toml", "/.gem/credentials"),
    *("/etc/shadow", "/etc/gshadow", "/etc/master.passwd"),
)
# Everything in these is sensitive, but for names that begin as below.
_VAULTS = (
    "/.ssh/",
    "/.gnupg/",
    "/.aws/",
    "/.azure/",
    "/.config/gcloud/",
    "/.password-store/",
    "/run/secrets/",
    "/library/keychains/",
)
_OPEN_IN_VAULTS = (
    *("config", "known_hosts", "sshcontrol", "alias", "authorized_keys", "allowed_signers"),
    *("pubring.kbx", "pubring.gpg", "active_config", ".gpg-id", "namespace", "ca.crt"),
)
_FIXTURES = (
    "/fixtures/",
    "/fixture/",
    "/__fixtures__/",
    "/testdata/",
    "/test_data/",
    "/test-data/",
)
_ENVIRONMENT = "environment secrets"
_FIXES = {
    _ENVIRONMENT: "Use a template such as `.env.example`, or ask the user to do this step.",
    "a private key": "Use its public half, or generate a throwaway key in the temp folder.",
}
_FIX = "Let the program that needs it read it for itself, or ask the user to do this step."


def _words(name: str) -> set[str]:
    return set(name.replace("-", ".").replace("_", ".").split("."))


def is_template(path: str) -> bool:
    return bool(_words(path.rpartition("/")[2].lower()) & _TEMPLATE_WORDS)


def _is_a_setting(path: str, name: str) -> bool:
    """Tells whether a file in a folder of keys holds settings rather than a key."""
    in_settings = path.rpartition("/")[0].endswith(("/config.d", "/configurations"))
    return in_settings or name.startswith(_OPEN_IN_VAULTS) or name.endswith(".conf")


def _holds(path: str, effect: Effect, places: Places) -> str:
    """Returns what kind of secret a file of this name keeps, or nothing."""
    path = loosely(path)
    name = path.rpartition("/")[2].rstrip("*~")
    for backup in (".bak", ".old", ".orig", ".backup"):
        name = name.removesuffix(backup)
    if is_template(name) or name.endswith((*_CODE, ".pub")):
        return ""
    if any(vault in path + "/" for vault in _VAULTS):
        if effect.kind in ("read", "search"):
            return "" if _is_a_setting(path, name) else "keys or credentials"
        return "" if name.startswith(("known_hosts", "config")) else "keys or credentials"
    if effect.recursive and effect.inside:  # a folder, such as a virtualenv named `.env`
        return ""
    if name in (".env", ".envrc") or name.startswith((".env.", ".env-", ".env_")):
        return _ENVIRONMENT
    if name.endswith(".env") or (path.startswith("/proc/") and name == "environ"):
        return _ENVIRONMENT
    if name.endswith(_KEY_SUFFIXES):
        words = _words(name.rpartition(".")[0])
        return "" if words & _PUBLIC_WORDS and not words & {"key", "private"} else "a private key"
    if name.startswith(_KEY_NAMES) or (name.startswith("ssh_host_") and name.endswith("_key")):
        return "a private key"
    stored = name in _NAMES or path.endswith(_ENDINGS) or path == loosely(f"{places.home}/.npmrc")
    stored = stored or any(is_under(path, loosely(login)) for login in places.host_logins)
    return (
        "credentials" if stored or (name.endswith(".json") and name.startswith(_JSON_KEYS)) else ""
    )


def is_sensitive(path: str, places: Places, not_sensitive: Sequence[str]) -> bool:
    """Tells whether the guard would refuse to let this file be read."""
    return any(sensitive_findings([Effect(kind="read", target=path)], places, not_sensitive))


def sensitive_findings(
    effects: Sequence[Effect], places: Places, not_sensitive: Sequence[str]
) -> Iterator[Finding]:
    for effect in effects:
        if effect.kind not in VERBS or effect.manner in ("metadata", "tidy", "template", "count"):
            continue
        if effect.kind in ("write", "delete") and is_scratch(effect, places):
            continue  # a throwaway key or environment file
        for path in filter(None, (effect.target, effect.named)):
            holds = _holds(path, effect, places)
            if not holds or Entries(not_sensitive, places).covering(path):
                continue
            if effect.swept_from and not _holds(effect.swept_from, effect, places):
                continue
            is_new_fixture = effect.is_new and any(
                name in path.removeprefix(places.checkout) for name in _FIXTURES
            )
            if holds == _ENVIRONMENT and (effect.manner == "names" or is_new_fixture):
                continue
            if effect.manner == "load" and holds == _ENVIRONMENT:
                yield Finding(
                    rule="load-env-file",
                    problem=f"This loads {show(path, places)}, which may hold secrets.",
                    fix="Do not print its values.",
                    blocks=False,
                )
            else:
                yield Finding(
                    rule="sensitive-file",
                    problem=f"This {VERBS[effect.kind]} {show(path, places)}, a place for {holds}.",
                    fix=_FIXES.get(holds, _FIX),
                )
