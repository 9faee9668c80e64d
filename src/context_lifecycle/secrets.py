"""Secrets known by their shape. No pattern is compiled until the text holds one of its hints."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from re import Match
    from types import ModuleType

REDACTED = "[redacted]"
_SHORTEST_WORD = len("-----BEGIN")

_KEY_HEADER = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BETWEEN_LINES = r"(?:\\[nr]|[\s\"'+,]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,80}+)"

# Kind, the prefixes that it starts with, and what follows. Group 1 is the random part.
_SHAPES = (
    ("an AWS access key", "AKIA ASIA", r"([A-Z0-9]{16})(?![A-Za-z0-9])"),
    ("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"([A-Za-z0-9]{30,})"),
    ("a GitHub token", "github_pat_", r"(\w{40,})"),
    ("a GitLab token", "glpat- glrt- gldt- glptt-", r"([\w-]{20,})"),
    ("a Google API key", "AIza", r"([\w-]{33,})"),
    ("a Google OAuth secret", "GOCSPX- ya29.", r"([\w-]{24,})"),
    ("an Anthropic key", "sk-ant-", r"([\w-]{32,})"),
    ("an OpenAI key", "sk-proj- sk-svcacct- sk-admin-", r"([\w-]{32,})"),
    ("an API key", "sk-", r"(?:or-v1-)?([A-Za-z0-9]{32,})"),
    ("a Stripe key", "sk_live_ rk_live_ whsec_", r"([A-Za-z0-9]{20,})"),
    ("a Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xapp-", r"\d[\d-]{0,60}([A-Za-z0-9-]{16,})"),
    ("a Slack webhook", "hooks.slack.com/services/", r"T\w{5,14}/B\w{5,14}/(\w{20,})"),
    ("a Discord webhook", "discord.com/api/webhooks/", r"\d{15,22}/([\w-]{50,})"),
    ("an npm token", "npm_", r"([A-Za-z0-9]{34,})"),
    ("a PyPI token", "pypi-AgE", r"([\w-]{40,})"),
    ("a Hugging Face token", "hf_", r"([A-Za-z0-9]{32,})"),
    ("a SendGrid key", "SG.", r"([\w-]{20,24}\.[\w-]{38,})"),
    ("a DigitalOcean token", "dop_v1_ doo_v1_", r"([a-f0-9]{60,})"),
    ("a Shopify token", "shpat_ shpss_ shpca_", r"([a-fA-F0-9]{32,})"),
    ("a Docker Hub token", "dckr_pat_", r"([\w-]{24,})"),
    ("a Vault token", "hvs.", r"([\w-]{60,})"),
    ("a Groq key", "gsk_", r"([A-Za-z0-9]{48,})"),
    ("an xAI key", "xai-", r"([A-Za-z0-9]{60,})"),
    ("a Perplexity key", "pplx-", r"([A-Za-z0-9]{44,})"),
    ("a Databricks token", "dapi", r"([a-f0-9]{32})(?![A-Za-z0-9])"),
    ("a Linear key", "lin_api_", r"([A-Za-z0-9]{36,})"),
    ("a Grafana token", "glsa_", r"(\w{36,})"),
    ("a Square token", "sq0atp- sq0csp-", r"([\w-]{22,})"),
    ("an Atlassian token", "ATATT3", r"([\w=-]{100,})"),
    ("a Supabase token", "sbp_", r"([a-f0-9]{40,})"),
    ("a RubyGems key", "rubygems_", r"([a-f0-9]{48,})"),
    ("an age key", "AGE-SECRET-KEY-1", r"([A-Z0-9]{50,})"),
    ("an Azure storage key", "AccountKey=", r"(?!Eby8vdM02x)([A-Za-z0-9+/]{80,})"),
    (
        "a database password",
        "postgres:// postgresql:// mysql:// mongodb:// mongodb+srv:// redis:// rediss:// amqps://",
        # Only a random-looking one, for a host that is neither this machine nor a container.
        r"[\w.-]{0,60}+:(?=[^@\s]{0,80}\d)(?=[^@\s]{0,80}[A-Z])([\w!#%*+=^~-]{12,80}+)"
        r"(?=@(?!127\.)[\w-]{1,63}+\.)",
    ),
    (
        "an AWS secret key",
        "aws_secret_access_key AWS_SECRET_ACCESS_KEY",
        r"[\"' ]{0,3}[=: ][\"' ]{0,3}([A-Za-z0-9+/]{40})(?![A-Za-z0-9+/])",
    ),
    (
        "a private key",
        "-----BEGIN",
        _KEY_HEADER.removeprefix("-----BEGIN") + _BETWEEN_LINES + r"{0,80}+([A-Za-z0-9+/]{40,})",
    ),
)
_PLACEHOLDER_WORDS = (
    *("example", "xxxxx", "placeholder", "redacted", "changeme", "dummy", "sample", "replace"),
    *("yourkey", "yourtoken", "your_", "your-", "fake", "123456", "abcdef", "000000", "passw"),
)

_NAMES = ("token", "secret", "password", "passwd", "passphrase", "credential", "key", "pwd")
_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|_pwd|"
    r"(?:api|access|secret|private|signing|encryption|auth|master)[_-]?key|(?-i:_KEY))"
)
_VALUE = r"""(?:"[^"\n]{1,500}"|'[^'\n]{1,500}'|["']?[^\s"'&;,]+)"""
_NOT_A_REFERENCE = r"""(?!["']?(?:[$=]|\[redacted\]))"""
# Hints in lower case, and a pattern whose group 1 is kept. These would be too eager for a guard.
_SUSPECTS = (
    (
        ("private key",),
        rf"(){_KEY_HEADER}(?s:.*?)(?:-----END [A-Z0-9 ]{{0,40}}-----|\Z)",
    ),
    (
        ("authorization", "cookie"),
        r"(?i)((?:authorization|cookie)\\?[\"']?: {0,3}\\?[\"']?(?:(?:bearer|basic|token) )?+)"
        + _NOT_A_REFERENCE
        + r"[^\n\"'\\]+",
    ),
    (("bearer ",), r"(?i)(bearer )(?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{12,}"),
    (("://",), r"(://[^\s/:@]{0,200}:)[^\s/]{1,300}(?=@)"),
    (("eyj",), r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    (("sk_test_",), r"()sk_test_\w{16,}"),
    (("curl ",), r"((?<!\S)(?:-u|--user) ?[\"']?[\w.@-]{1,100}:)(?![$\d])[^\s\"']+"),
    (_NAMES, rf"(?i)({_NAME}(?: ?= ?|[\"']: ?)){_NOT_A_REFERENCE}{_VALUE}"),
    (_NAMES, rf"(?i)({_NAME}: )(?=[\"']?[^\s\d]{{0,40}}\d)(?=\S{{6}}){_NOT_A_REFERENCE}{_VALUE}"),
    (_NAMES, rf"(?i)(--(?:[a-z]{{1,20}}-)?{_NAME} )(?!-){_NOT_A_REFERENCE}{_VALUE}"),
)
# Letters and digits in quotes, or mixed as in no name that a person gives; or a line of base64.
_RANDOM_WORD = (
    r"(?<![\w.+/=~!@#%^*-])(?:(?<=[\"'])(?=[^\s\"']*\d)[\w.+/=~!@#%^*-]{8,}+"
    r"|(?=[\w.+/=-]*\d[A-Za-z][\w.+/=-]*\d)[\w.+/=-]{12,}+(?![(\[])|[A-Za-z0-9+/=]{40,})"
)


def _re() -> ModuleType:
    """Most texts hold no hint, and loading `re` would slow every call of the hook."""
    import re

    return re


def _patterns(text: str) -> Iterator[tuple[str, str]]:
    # Each prefix is sought on its own, so the text is first cut down to its long words.
    words = " ".join(word for word in set(text.split()) if len(word) >= _SHORTEST_WORD)
    for kind, prefixes, rest in _SHAPES:
        for prefix in prefixes.split():
            if prefix in words:
                # The look-behind follows the prefix so that the engine can skip to the literal.
                start = _re().escape(prefix)
                yield kind, rf"(?a){start}(?<![A-Za-z0-9](?<!\\[nt]){start}){rest}"


def _is_placeholder(random_part: str) -> bool:
    sample = random_part[:120]
    lower = sample.lower()
    if len(set(sample)) < 8 or any(word in lower for word in _PLACEHOLDER_WORDS):
        return True
    return (
        len(sample) > 20 and sample in (lower, sample.upper()) and not any(map(str.isdigit, sample))
    )


def secrets_in(text: str) -> Iterator[tuple[str, str]]:
    """Yields the kind and the value of each real-looking secret."""
    for kind, pattern in _patterns(text):
        values = _re().findall(pattern, text)
        placeholders = set(filter(_is_placeholder, set(values)))
        yield from ((kind, value) for value in values if value not in placeholders)


def find_secret(text: str) -> str | None:
    """Names the kind of the text's first secret, such as `a GitHub token`; never its value."""
    return next((kind for kind, _ in secrets_in(text)), None)


def redact(text: str) -> str:
    """Returns the text without anything that may be a secret."""
    if "\x1b" in text:  # colour may split a secret, or join one to the word before it
        pieces = _re().split(r"\x1b(?:\[[0-?]*[@-~]|\(B)?", text)
        redacted = redact("".join(map(_without_shapes, pieces)))
        if redacted != "".join(pieces):
            return redacted
    lower = text.lower()
    for hints, pattern in _SUSPECTS:
        if any(hint in lower for hint in hints):
            text = _re().sub(pattern, rf"\1{REDACTED}", text)
    return _without_shapes(text)


def redact_code(code: str) -> str:
    """Returns source code with its lines as they were, but for secrets that are written out.

    `redact` would also hide `token = next(tokens)`, and a reviewer must see that.
    """

    def without_literals(suspect: Match[str]) -> str:
        name, value = suspect[1], suspect[0][len(suspect[1]) :]
        is_password = name.startswith("://") or (value[0] in "\"'" and "passw" in name.lower())
        is_one_word = not {"{", " "} & set(value)
        literal = r"[^\"'$]{6,}" if is_password and is_one_word else _RANDOM_WORD
        return name + str(_re().sub(literal, REDACTED, value))

    lower = code.lower()
    for hints, pattern in _SUSPECTS:
        if any(hint in lower for hint in hints):
            code = _re().sub(pattern, without_literals, code)
    return _without_shapes(code)


def _without_shapes(text: str) -> str:
    for _, pattern in _patterns(text):
        text = str(_re().sub(pattern, REDACTED, text))
    return text
