"""Who pays for a client's requests, and how much of a subscription is used."""

from __future__ import annotations

from dataclasses import dataclass

from context_lifecycle.hosts.host import Host


@dataclass(frozen=True)
class Payer:
    sentence: str  # it may name a variable, and never holds any part of a key
    is_logged_in: bool = True  # false only if the client says so
    is_subscription: bool = False


def api_key_pays(host: Host, source: str, *, beats_login: bool = False) -> Payer:
    note = " That key beats any login." * beats_login
    return Payer(f"{host.title} is paid for by an API key ({source}).{note}")


def subscription_pays(host: Host, source: str) -> Payer:
    return Payer(f"{host.title} is paid for by a subscription ({source}).", is_subscription=True)


def provider_pays(host: Host, provider: str) -> Payer:
    return Payer(f"{host.title} is paid for by your account with {provider}.")


def unknown_payer(host: Host) -> Payer:
    return Payer(f"{host.title} does not say whether an API key or a subscription pays.")


def nobody_pays(host: Host, login: str) -> Payer:
    return Payer(f"{host.title} has no login and no API key: run `{login}`.", is_logged_in=False)


@dataclass(frozen=True)
class Window:
    """One reading of a period over which a subscription's use is limited."""

    name: str  # such as `5-hour` or `weekly`
    used: float  # 1 is all of it
    resets_at: float | None = None  # seconds since the epoch
    is_overage: bool = False  # it is used up, and further requests are paid for apart

    def __str__(self) -> str:
        return f"{self.name} {self.used:.0%}"
