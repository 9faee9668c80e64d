"""The facts about a host that `cl` does not know: there are none."""

from context_lifecycle.hosts.host import Host

HOST = Host(name="plain", title="Any other host")
