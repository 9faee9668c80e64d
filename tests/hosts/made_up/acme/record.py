from context_lifecycle.hosts.host import Host

HOST = Host(
    name="acme",
    title="Acme",
    program="acme",
    tested_version="1.2.3",
    project_settings=(".acme/guard.json",),
    user_settings=("${ACME_HOME:-~/.acme}/guard.json",),
    logins=("${ACME_HOME:-~/.acme}/pass",),
    id_variable="ACME_CHAT",
    hooks_off_flags=("--no-guard",),
    cannot={"tokens": "It reports no usage."},
)
