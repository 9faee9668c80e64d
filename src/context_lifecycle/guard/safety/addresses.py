"""The private-address guard. It judges the text of a URL and looks nothing up."""

from __future__ import annotations

from context_lifecycle.guard.safety.entries import name_matches, quote
from context_lifecycle.guard.verdict import Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from ipaddress import IPv4Address, IPv6Address

_PRIVATE = (
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "100.64.0.0/10"),
    *("192.0.0.0/24", "168.63.129.16/32", "fc00::/7", "fe80::/10", "fec0::/10"),
)
_PRIVATE_NAMES = ("metadata", "metadata.goog", "instance-data", "kubernetes.default")
_PRIVATE_SUFFIXES = (".internal", ".local", ".lan", ".home.arpa", ".svc")
_THIS_MACHINE = ("host.docker.internal", "host.containers.internal")
_ECHO_DOMAINS = (".nip.io", ".sslip.io", ".xip.io")  # these resolve to the address in the name


def _hosts(url: str) -> set[str]:
    """Clients disagree on whether a backslash ends the host, so both readings count."""
    url = url.strip().replace("\t", "").replace("\n", "").replace("\r", "")
    scheme, found, rest = url.partition(":/")
    rest = (rest if found and scheme.replace("+", "").isalnum() else url).lstrip("/\\")
    for end in "/?#":
        rest = rest.partition(end)[0]
    hosts = set()
    for authority in (rest, rest.partition("\\")[0]):
        host = authority.rpartition("@")[2][:1024]
        if host.startswith("["):
            host = host[1:].partition("]")[0].partition("%")[0]
        elif host.count(":") < 2:
            host = host.partition(":")[0]
        if "%" in host or not host.isascii():
            from unicodedata import normalize
            from urllib.parse import unquote

            host = normalize("NFKC", unquote(host)).replace("。", ".")
        hosts.add(host.lower().rstrip("."))
    return hosts


def _address(host: str) -> IPv4Address | IPv6Address | None:
    if host.endswith(_ECHO_DOMAINS):
        import re

        if found := re.search(r"(\d{1,3}[.-]){4}(?=\D)", host):
            host = found[0][:-1].replace("-", ".")
    if (":" not in host and not host[:1].isdigit()) or host == "127.0.0.1":
        return None
    from ipaddress import IPv4Address, IPv6Address
    from socket import inet_aton  # reads the decimal, octal, hex and short forms, as clients do

    try:
        if ":" not in host:
            return IPv4Address(inet_aton(host))
        address = IPv6Address(host)
        return address.ipv4_mapped or address
    except (OSError, ValueError):
        return None


def _in_networks(address: IPv4Address | IPv6Address, networks: Sequence[str]) -> bool:
    from ipaddress import ip_network

    for network in networks:
        try:
            if address in ip_network(network, strict=False):
                return True
        except ValueError:  # a name among the user's hosts
            continue
    return False


def _is_refused(host: str, allowed: Sequence[str]) -> bool:
    if host in _THIS_MACHINE or any(name_matches(host, entry.lower()) for entry in allowed):
        return False
    if address := _address(host):
        return _in_networks(address, _PRIVATE) and not _in_networks(address, allowed)
    return host in _PRIVATE_NAMES or host.endswith(_PRIVATE_SUFFIXES)


def address_findings(urls: Sequence[str], allowed: Sequence[str]) -> Iterator[Finding]:
    for host in sorted({host for url in urls for host in _hosts(url)}):
        if _is_refused(host, allowed):
            yield Finding(
                rule="internal-address",
                problem=f"This contacts {quote(host)}, a private, link-local or metadata address.",
                fix="Work without it, or ask the user to list it under `guard.allowed_hosts`.",
            )
