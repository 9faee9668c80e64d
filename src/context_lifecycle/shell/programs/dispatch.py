"""Finding what is known about a program, and loading no more than that."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN, Program
from context_lifecycle.shell.options import program_name
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.programs.common import COMMON
from context_lifecycle.shell.programs.rows import apply_row, find_row, guess_from_arguments
from context_lifecycle.shell.syntax import CREDENTIAL, DOWNLOADED, without_origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

# Programs that a row cannot describe, and the function of this package that does.
HANDLERS = {
    "cd chdir pushd popd": "builtins.change_directory",
    "echo printf print": "builtins.echo",
    "cat": "builtins.cat",
    "pwd dirname basename realpath readlink": "builtins.print_path",
    "which command type": "builtins.look_up",
    "read unset export declare typeset local readonly set shift exit return": "builtins.variables",
    "test [ [[": "builtins.test",
    "mktemp": "builtins.mktemp",
    "printenv": "builtins.print_variables",
    "kill": "builtins.kill",
    "grep egrep fgrep rg ag ack": "text_tools.grep",
    "ls": "text_tools.ls",
    "base64": "text_tools.base64",
    "sed": "text_tools.sed",
    "awk mawk nawk": "text_tools.awk",
    "patch": "text_tools.patch",
    "apply_patch applypatch": "text_tools.apply_patch",
    "git": "git.git",
    "find": "find.find",
    "fd fdfind": "find.fd",
    "xargs parallel": "find.xargs",
    "cp mv ln install rsync scp ditto": "files.copy",
    "dd": "files.dd",
    "tar bsdtar": "files.tar",
    "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd": "files.compress",
    "zip": "files.zip_files",
    "unzip": "files.unzip",
    "sh bash zsh dash ksh ash fish": "shells.shell",
    "source .": "shells.source",
    "eval trap alias": "shells.evaluate",
    "env": "shells.env",
    "watch": "shells.watch",
    "mise": "shells.mise",
    "chmod": "files.chmod",
    "psql pgcli usql mysql mariadb mycli": "databases.sql",
    "mysqlsh sqlcmd cqlsh clickhouse clickhouse-client cockroach": "databases.sql",
    "snowsql snow trino presto spark-sql hive beeline impala-shell": "databases.sql",
    "sqlplus influx cypher-shell": "databases.sql",
    "sqlite3 sqlite duckdb litecli": "databases.embedded",
    "mongosh mongo": "databases.mongo",
    "redis-cli valkey-cli keydb-cli": "databases.redis",
    "python pypy": "interpreters.python",
    "node nodejs tsx ts-node perl ruby php": "interpreters.interpreter",
    "curl": "network.curl",
    "wget": "network.wget",
    "http https xh": "network.httpie",
    "cl context-lifecycle context_lifecycle": "agents.cl",
}
# The programs in `service_tables.py`, which is loaded only for these.
SERVICES = (
    " ace alembic am artisan atlas aws aws-cdk az azcopy azd borg bq btrfs cdk cdklocal cdktf"
    " cdktf-cli ceph changeset console consul content dbmate deno diesel django django-admin"
    " docker docker-compose docker-credential-desktop docker-credential-osxkeychain doctl doctrine"
    " dotnet dotnet-ef drizzle-kit dropdb eksctl etcdctl fastboot firebase flask flit fly flyctl"
    " flyway gcloud gem gh gh-pages glab goose goreleaser gsutil hadoop hdfs helm helmfile heroku"
    " influx jsr kafka-topics knex kops kubectl liquibase manage.py mariadb-admin maturin mc"
    " migrate mikro-orm mix mkdocs mongoimport mongorestore mysqladmin neonctl nerdctl netlify oc"
    " op ovsx pg_dropcluster pg_restore pm podman podman-compose prisma pscale pulumi rabbitmqctl"
    " rails rake rbd rclone recovery release-it restic s3cmd sail sam sea-orm-cli secret-tool"
    " security semantic-release sequelize sequelize-cli serverless sls snow sqlx sst supabase"
    " terraform terragrunt tofu turso twine typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm"
    " vault vercel vsce wrangler zfs zpool "
)
# These take a project's script or an installed tool as an operand: `php artisan`, `pnpm prisma`.
_LAUNCHERS = (
    *("python", "php", "ruby", "node", "npm", "pnpm", "yarn", "bun", "cargo", "go"),
    *("k3s", "microk8s", "minikube"),
)
_NAMES_PACKAGES = ("install", "i", "add", "remove", "uninstall", "update", "view", "info", "why")
# Agents that are no host. The hosts' own programs are in `Places`.
_OTHER_AGENTS = (
    *("aider", "aider-chat", "aider.main", "cursor-agent", "qwen", "qwen-code", "amp", "crush"),
    *("openhands", "cline", "droid", "kiro-cli"),
)
_OWN_PACKAGE = ("/context_lifecycle.", "/context_lifecycle/__main__.py")
_SHELLS = ("sh", "bash", "zsh", "dash")


def dispatch(call: Call) -> str:
    """Records what the call does. Returns what it prints."""
    shell = call.shell
    position = len(shell.programs)
    _describe(call)
    if not call.wraps:
        _judge_service(call)
    shell.hides_test_exit |= call.runs_tests and shell.exit_is_lost
    if call.hazards or not call.wraps:
        program = Program(
            argv=tuple(map(without_origins, (call.name, *call.args))),
            runs_tests=call.runs_tests,
            hazards=tuple(call.hazards),
            wrappers=shell.wrappers,
            changed_variables=call.changed_variables,
            reverts=tuple(call.reverts),
            rewrites=tuple(call.rewrites),
            folder=os.path.normpath(call.cwd),
        )
        if not shell.revealer and CREDENTIAL in call.output:
            shell.revealer = program
        shell.programs.insert(position, program)
    return call.output


def agent_at(call: Call, word: str) -> str:
    """Finds `cl` or a client, if the path or module name is one of theirs by another spelling."""
    path = os.path.normpath(call.path(word))
    for spelling in (word, real(call.shell.disk.copies.get(path, path))):
        name = spelling.rpartition("/")[2]
        if _is_agent(call, name) or name in ("cl", "context-lifecycle"):
            return name
        if any(piece in f"/{spelling}" for piece in _OWN_PACKAGE):
            return "cl"
        for piece in call.shell.places.host_packages:
            if piece in f"/{spelling}":
                return piece.strip("/")
    return ""


def _is_agent(call: Call, name: str) -> bool:
    places = call.shell.places
    is_package = "/" in name and any(name == piece.strip("/") for piece in places.host_packages)
    return is_package or name in places.host_programs or name in _OTHER_AGENTS


def _judge_service(call: Call) -> None:
    words = [call.name, *call.args]
    for index, word in enumerate(words[: 6 if call.name in _LAUNCHERS else 1]):
        name = (program_name(word) if index else word).removesuffix(".sh")
        if name in _NAMES_PACKAGES:
            return
        if f" {name} " in SERVICES and " " not in name:
            from context_lifecycle.shell.programs.services import judge

            judge(call, name, words[index + 1 :])
            return


def _describe(call: Call) -> None:
    word = call.argv[0]
    if word.startswith(DOWNLOADED):
        call.hazards.append("run-download")
    if "/" in word or "." in word:
        call.name = agent_at(call, word) or call.name
    name = "mkfs" if call.name.startswith(("mkfs.", "newfs")) else call.name
    if "/" in word and os.path.normpath(call.path(word)) in call.shell.disk.texts:
        _handle("shells.new_script", call)
    elif call.args in (["--version"], ["--help"]) and name != "cl" and UNKNOWN not in word:
        return
    elif _is_agent(call, name):
        _handle("agents.client", call)
    elif handler := find_row(HANDLERS, name):
        _handle(str(handler), call)
    else:
        row = find_row(COMMON, name)
        if row is None:
            from context_lifecycle.shell.programs.development import DEVELOPMENT

            row = find_row(DEVELOPMENT, name)
        if row is None:
            _unlisted(call)
        else:
            apply_row(call, row, call.args)


def _handle(handler: str, call: Call) -> None:
    module, _, function = f"{__package__}.{handler}".rpartition(".")
    getattr(__import__(module, fromlist=[function]), function)(call)


def _unlisted(call: Call) -> None:
    if "/" in call.argv[0] and not call.argv[0].startswith(("/", UNKNOWN)):
        call.touch("read", call.argv[0], manner="load")
    args = call.args
    for index, arg in enumerate(args[:-1]):  # the usual ways to hand a wrapper its command
        starts_shell = arg.rpartition("/")[2] in _SHELLS and args[index + 1] in ("-c", "-lc")
        hands_on = arg == "--" or (call.name == "nix" and arg in ("-c", "--command"))
        if starts_shell or (hands_on and args[index + 1][:1].isalpha()):
            call.run(args[index + hands_on :])
            args, call.wraps = args[:index], False
            break
    guess_from_arguments(call, args)
