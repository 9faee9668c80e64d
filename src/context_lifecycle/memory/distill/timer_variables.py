"""Which of the shell's variables the timer gets. A scheduler starts with none of them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from context_lifecycle.hosts.registry import part
from context_lifecycle.memory.distill.keys import without_keys
from context_lifecycle.models.distill import CLIENT_LANES
from context_lifecycle.secrets import redact

# They choose the store, the day, the way to the network, whom to trust there, and the provider.
_WANTED = """
    PATH AGENT_MEMORY_DIR XDG_*_HOME TZ HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE
    SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA
    ANTHROPIC_* OPENAI_*
"""
_SECRET_NAME = re.compile(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD|PASSPHRASE|HEADERS)(_|$)")
_LOGIN_IN_ADDRESS = re.compile(r"[^/@\s]+@")


def carried(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in _wanted(env) if not _is_secret(name, env[name])}


def withheld(env: Mapping[str, str]) -> list[str]:
    """A run by hand has these, and the timer's file must not."""
    return [name for name in _wanted(env) if _is_secret(name, env[name])]


def _wanted(env: Mapping[str, str]) -> list[str]:
    patterns = " ".join([_WANTED, *(part(n, "distill").VARIABLES for n in CLIENT_LANES)]).split()
    named = (name for name in sorted(env) if env[name] and name.isidentifier())
    return [name for name in named if any(fnmatchcase(name.upper(), p) for p in patterns)]


def _is_secret(name: str, value: str) -> bool:
    """A base URL is never withheld: without it, the log would go to another server."""
    if name.upper().endswith("_BASE_URL"):
        return False
    has_login = name.upper().endswith("_PROXY") and _LOGIN_IN_ADDRESS.search(value)
    is_named_so = _SECRET_NAME.search(name.upper()) and not os.path.isfile(value)
    return bool(has_login or is_named_so) or without_keys(redact(value)) != value
