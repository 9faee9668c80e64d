"""Nothing is known of it, so it has no program to set up or start."""

from context_lifecycle.hosts.host import Host

HOST = Host(name="unknown", title="An unknown client")
