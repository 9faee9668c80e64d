"""Commands that destroy data which no snapshot holds, or print a credential.

Programs have a list of patterns, and a pattern is a list of terms:

    volume rm|remove    subcommands and operands, in order; each is a choice of globs
    **                  any run of words
    --all|-A            one of these options is given, anywhere; `--output=json` with that value
    !--local            none of these is given, as an option or as an operand

A pattern that starts with `not` names what is harmless, and the first pattern that fits counts.
No table lists the options that take a value: any word that follows an option may be one.
"""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    Patterns = Mapping[str, Sequence[str]]

_RAILS = "db:drop|db:reset|db:purge|db:truncate_all|db:migrate:reset|db:seed:replant|db:schema:load"
_RAILS += "|db:structure:load|db:drop:*|db:reset:*|db:purge:*|db:schema:load:*"
_RAILS += "|db:setup|db:setup:*|db:fixtures:load"
_PERSONAL_APPS = "com.android.providers.*|com.google.android.apps.*|com.whatsapp*|org.telegram.*"
_IN_AN_INDEX = "*:9200/*/?*"
_DOCTRINE = "doctrine:database:drop|d:d:d|doctrine:schema:drop|d:s:d"

# Dropping, emptying or resetting a database by a tool. `databases.py` is for its shell.
DATABASES: Patterns = {
    "dropdb pg_dropcluster": [""],
    "pg_restore": ["--clean|-c --dbname|-d"],
    "mysqladmin mariadb-admin": ["** drop"],
    "mongorestore mongoimport": ["--drop !--dryRun"],
    "prisma": ["migrate reset", "db push --force-reset|--accept-data-loss"],
    "supabase": ["db reset", "stop --no-backup", "migration down"],
    "drizzle-kit": ["push|push:* --force"],
    "rails rake": [
        f"** {_RAILS} !RAILS_ENV=test|-T|--tasks|-D|--describe|-n",
        "db:migrate version=0",
    ],
    "manage.py django-admin django": [
        "flush|reset_db|reset_schema",
        "migrate * zero !--plan|--fake",
    ],
    "artisan": ["migrate:fresh|migrate:refresh|migrate:reset|db:wipe !--env=testing"],
    "console": [f"{_DOCTRINE} --force|-f", "doctrine:fixtures:load|d:f:l !--append"],
    "doctrine": ["orm:schema-tool:drop --force|-f"],
    "mix": ["** ecto.drop|ecto.reset|ecto.drop,|ecto.reset,", "ecto.rollback --all"],
    "dotnet": ["ef database drop", "ef database update 0"],
    "dotnet-ef": ["database drop", "database update 0"],
    "alembic": ["downgrade base !--sql"],
    "flask": ["db downgrade base !--sql"],
    "sequelize sequelize-cli": ["db:drop|db:migrate:undo:all"],
    "typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm": ["schema:drop"],
    "knex": ["migrate:rollback --all"],
    "flyway": ["** clean"],
    "liquibase": ["drop-all|dropall"],
    "diesel sqlx": ["database|db drop|reset"],
    "dbmate": ["drop"],
    "migrate": ["drop", "down -all"],
    "goose": ["** reset", "** down-to 0"],
    "sea-orm-cli": ["migrate fresh|refresh|reset"],
    "atlas": ["schema clean"],
    "mikro-orm": ["schema:drop|schema:fresh --run|-r", "migration:fresh"],
    "ace": ["migration:fresh|migration:refresh|migration:reset|db:wipe|db:truncate"],
    "snow": ["object drop database|schema|table"],
    "influx": ["bucket|org delete", "delete !--predicate|-p"],
    "pscale neonctl": ["database|databases|projects delete"],
    "etcdctl": ["del --from-key", "del |/ --prefix"],
    "consul": ["kv delete -recurse"],
    "kafka-topics": ["--delete"],
    "rabbitmqctl": ["reset|force_reset|purge_queue|delete_queue|delete_vhost"],
    "curl": [f"*:9200/?* -X=DELETE|--request=DELETE !{_IN_AN_INDEX}"],  # Elasticsearch
    "heroku": ["pg:reset|pg:backups:restore|pg:copy|data:pg:destroy"],
    "firebase": [
        "firestore:delete --all-collections|--recursive|-r",
        "database:remove /",
        "firestore:databases:delete",
    ],
    "turso": ["db|group destroy"],
}
# With this setting a framework works on the database that its tests rebuild anyway.
SPARED_BY = {"RAILS_ENV": "test", "MIX_ENV": "test"}


# Deleting volumes: a container's, a storage pool's, or backups.
VOLUMES: Patterns = {
    "docker podman nerdctl": [
        "volume rm|remove|prune",
        "system prune --volumes",
        "system reset",
        "machine rm|reset",
        "compose down|rm --volumes|--volume|-v",
        "rm --volumes|-v",
        "container rm|remove --volumes|-v",
        "kube down --force",
    ],
    "docker-compose podman-compose sail": ["down|rm --volumes|--volume|-v"],
    "zfs zpool": ["not destroy *@* !-r|-R", "destroy !-n", "rollback -r|-R"],
    "btrfs": ["subvolume|subvol|sub|su delete|del"],
    "restic": ["forget --prune !-n"],
    "borg": ["delete|repo-delete !-n"],
    "rbd": ["rm|remove"],
    "ceph": ["osd pool delete|rm"],
}


_KINDS = (
    "namespace namespaces ns persistentvolumeclaim persistentvolumeclaims pvc pvcs persistentvolume"
    " persistentvolumes pv statefulset statefulsets sts customresourcedefinition node nodes all"
    " customresourcedefinitions crd crds volumesnapshot volumesnapshots project projects"
)
# A kind may be one of several, or carry a group or a name: `pod,pvc`, `sts.apps`, `pvc/data`.
_HOLDS_DATA = "|".join(f"{kind}|{kind}[,./]*|*,{kind}|*,{kind},*" for kind in _KINDS.split())
_NAMED = "|".join(f"{kind}/*" for kind in _KINDS.split())

# Deleting a cluster's contents. A pod comes back from its manifest; its data does not.
CLUSTERS: Patterns = {
    "kubectl oc": [
        "delete --all|--all-namespaces|-A",
        "apply --prune --all",
        "not delete pod|pods|po|job|jobs|deployment|deploy|service|svc|configmap|cm|ingress",
        f"delete {_HOLDS_DATA}",
        f"delete ** {_NAMED}",
    ],
    "helm": ["uninstall|delete|del|un"],
    "helmfile": ["destroy|delete"],
    "eksctl kops": ["delete cluster|nodegroup"],
}
# These print `kind/name`, so a `delete` that is handed their output names no kind of its own.
LIST_DATA: Patterns = {"kubectl oc": [f"get {_HOLDS_DATA} -o=name|--output=name"]}
LISTED = f"pvc/{UNKNOWN}"


# Tearing down a stack of infrastructure, or losing the state that describes it.
STACKS: Patterns = {
    "terraform tofu terragrunt": [
        "not plan",
        "destroy|destroy-all",
        "apply -destroy|--destroy",
        "state rm !-dry-run",
        "workspace delete -force|--force",
        "run-all|run|stack|graph ** destroy",
        "run destroy",
        "run-all|run|stack -destroy|--destroy !plan",
    ],
    "pulumi": ["destroy|down|dn", "stack rm|remove|delete", "state delete|rm|remove"],
    "cdk aws-cdk cdktf cdktf-cli cdklocal": ["destroy"],
    "sam": ["delete"],
    "serverless sls sst": ["remove"],
    "azd": ["down"],
    "aws": ["cloudformation delete-stack|delete-stack-set|delete-stack-instances"],
}


_WILDCARD = "*[*]*"
_AWS_SMALL = (
    "delete-object|delete-item|delete-message|delete-message-batch|delete-tags|delete-*-tagging"
)

# Deleting buckets and cloud resources. One object, item, message or tag is everyday work.
CLOUDS: Patterns = {
    "aws": [
        "s3 rb",
        "s3 rm --recursive",
        f"s3 sync * s3://*|{UNKNOWN}* --delete",
        f"not * {_AWS_SMALL}",
        "not s3|configure|cloudformation",
        "* delete-*|batch-delete-*|terminate-instances|purge-queue|schedule-key-deletion",
        "* deregister-image|close-account|terminate-environment|terminate-clusters|delete",
    ],
    "gcloud": [
        "not config|components|help|topic|cheat-sheet",
        "** storage rm --recursive|-r|-R",
        f"** storage rm ** {_WILDCARD}",
        "** storage rsync --delete-unmatched-destination-objects",
        "not ** list|describe|read|ssh|search|create|deploy",
        "** delete|destroy|bulk-delete|purge",
    ],
    "gsutil": ["rb", "rm -r|-R|-a|-I", f"rm ** {_WILDCARD}", "rsync -d !-n"],
    "bq": ["rm|truncate"],
    "az": [
        "not config|cache|extension|alias|find|tag",
        "not storage blob|file|entity|message delete",
        "storage blob sync !--delete-destination=false",  # it deletes by default
        "storage remove --recursive",
        "** delete|delete-batch|purge",
    ],
    "azcopy": [
        "remove|rm --recursive",
        "sync --delete-destination=true|--delete-destination=prompt",
    ],
    "doctl": [
        "not auth",
        "not compute tag",
        "not ** get|list|create|ssh",
        "** delete|del|d|rm|delete-*",
    ],
    "fly flyctl": [
        "destroy",
        "apps|app|volumes|volume|vol|v|machine|machines|m destroy|delete|remove|rm",
        "postgres|pg|mpg|redis|storage|tigris|orgs destroy|delete",
    ],
    "heroku": [
        "destroy|apps:destroy|apps:delete|addons:destroy|addons:remove|spaces:destroy",
        "pipelines:destroy|pg:backups:delete",
        "apps|addons destroy",
    ],
    "wrangler": [
        "not ** delete --local",
        "not kv|r2 key|object delete",
        "not kv:key|secret:*",
        "not ** secret delete",
        "** delete|purge",
    ],
    "supabase": ["projects|branches|functions delete", "storage rm --recursive|-r"],
    "rclone": [
        "not config",
        "purge|delete|cleanup !-n",
        f"sync * *:*|{UNKNOWN}* !-n|--backup-dir",
    ],
    "mc": ["rb --force", "rm --recursive|-r", "mirror --remove !--fake"],
    "hdfs hadoop": ["dfs|fs -rm -r|-R", "namenode -format"],
    "s3cmd": ["rb", "del|rm --recursive|-r !-n", "sync --delete-removed !-n"],
    "vault": ["secrets disable", "kv destroy", "kv metadata delete"],
}


_DELETE = "-X=DELETE|--method=DELETE"
_WHOLE = "repos/*/*|/repos/*/*|https://*/repos/*/*|orgs/*|/orgs/*"
_WHOLE += f"|repos/{UNKNOWN}*|/repos/{UNKNOWN}*"  # one variable may hold both names
_PART = "repos/*/*/?*|/repos/*/*/?*|https://*/repos/*/*/?*|orgs/*/?*|/orgs/*/?*"
_VITAL_PART = "*repos/*/releases/*|*repos/*/refs/heads/main|*repos/*/refs/heads/master"

# Deleting a hosted repository, its main branch, or a release with its files.
FORGES: Patterns = {
    "gh": [
        "repo|release delete",
        f"api {_WHOLE} {_DELETE} !{_PART}",
        f"api {_VITAL_PART} {_DELETE} !*/assets/*",
    ],
    "curl": [f"https://api.github.com/repos/*/* {_DELETE} !{_PART}"],
    "glab": [
        "repo|project|release delete",
        f"api projects/*|/projects/*|groups/*|/groups/* {_DELETE} !*projects/*/?*|*groups/*/?*",
    ],
}


_AS_DATA = "-o=yaml|-o=json|-o=jsonpath*.data*|-o=go-template*.data*|-o=template*"
_AS_DATA += f"|{_AS_DATA.replace('-o=', '--output=')}|--template=*.data*"

# Commands whose output is a credential. It may be handed to a program, but not shown.
CREDENTIALS: Patterns = {
    "gh": [
        "auth token",
        "auth status --show-token|-t",
        "auth git-credential get",
        "config get oauth_token",
    ],
    "glab": [
        "auth token",
        "auth status --show-token|-t",
        "config get token",
        "auth git-credential get",
    ],
    "aws": [
        "not --query=*expir*|--query=arn|--query=name|--query=*version*",
        "configure get *secret_access_key|*session_token",
        "configure export-credentials",
        "sts get-session-token|get-federation-token|assume-ro*",
        "ecr|ecr-public get-login-password|get-login|get-authorization-token",
        "codeartifact get-authorization-token",
        "sso get-role-credentials",
        "eks get-token",
        "rds generate-db-auth-token",
        "iam create-access-key",
        "secretsmanager get-secret-value|batch-get-secret-value",
        "ssm get-parameter|get-parameters|get-parameters-by-path --with-decryption",
    ],
    "gcloud": [
        "** print-access-token|print-identity-token|print-refresh-token",
        "** secrets versions access !--out-file",
        "config config-helper",
    ],
    "az": [
        "not --query=expires*|--query=id|--query=name|--query=tenant|--query=attributes*",
        "account get-access-token",
        "keyvault secret show",
        "storage account show-connection-string",
        "storage account keys list",
        "cosmosdb keys list",
        "acr credential show",
        "acr login --expose-token|-t",
        "ad sp create-for-rbac",
        "ad sp|app credential reset",
    ],
    "doctl": ["auth token", "registry docker-config", "kubernetes|k8s cluster kubeconfig show"],
    "fly flyctl": ["auth token", "tokens create"],
    "heroku": [
        "auth:token|authorizations:create|*pg:credentials:url|redis:credentials|config",
        "config:get *url|*key*|*secret*|*token*|*password*",
    ],
    "wrangler": ["auth token"],
    "supabase": ["projects api-keys"],
    "firebase": ["functions:secrets:access"],
    "rclone": ["config show|dump"],
    "kubectl oc": [
        f"get secret|secrets|secret/*|secrets/* {_AS_DATA}",
        "config view --raw|--flatten",
        "create token",
        "whoami --show-token|-t",
    ],
    "terraform tofu terragrunt": [
        "not output *public*",
        "output *password*|*secret*|*token*|*_key|*connection_string",
        "show -json|--json",
        "show|output -show-sensitive",
        "state pull",
    ],
    "docker-credential-desktop docker-credential-osxkeychain": ["get"],
    "pulumi": ["config|stack --show-secrets"],
    "vault": [
        "not read sys/*|*/config|*/config/*|*/role/*|*/roles/*|*/cert/*|*/metadata/* !*/data/*",
        "read|unwrap",
        "print token",
        "kv get",
        "token create|lookup",
    ],
    "op": ["read !--out-file|-o", "item get --reveal"],
    "security": ["find-generic-password|find-internet-password -w|-g", "dump-keychain -d"],
    "secret-tool": ["lookup|search"],
}

# These print many variables, and a filter may pick a harmless one. The first hold credentials.
# The others are read for much else, and count only when a filter picks a credential.
LIST_CREDENTIALS: Patterns = {
    "terraform tofu terragrunt": ["not output *", "output -json|--json"],
    "docker podman nerdctl": ["** inspect -f=*.Env*|--format=*.Env*"],
}
LIST_SETTINGS: Patterns = {
    "docker podman nerdctl": ["** inspect", "compose config"],
    "docker-compose": ["config"],
}
# Wiping a phone.
PHONES: Patterns = {
    "fastboot": ["-w", "erase|format|format:* userdata", "flashing unlock|lock"],
    "recovery": ["--wipe_data"],
    "am": ["broadcast -a=*.MASTER_CLEAR|-a=*.FACTORY_RESET"],
    "content": ["delete !--where"],
    "pm": [f"clear|uninstall {_PERSONAL_APPS} !-k"],
}
# The rule that each table's commands fire.
DESTRUCTIVE = {
    "destroy-database": DATABASES,
    "destroy-volumes": VOLUMES,
    "destroy-cluster": CLUSTERS,
    "destroy-stack": STACKS,
    "destroy-cloud": CLOUDS,
    "destroy-hosted-repository": FORGES,
    "destroy-data": PHONES,
}
# Publishing or deploying, by the programs whose rows in `development.py` do not say so.
PUBLISHING: Patterns = {
    "docker podman nerdctl": ["push", "image|compose|manifest push", "build|buildx --push"],
    "docker-compose helm gem": ["push"],
    "twine maturin": ["upload|publish"],
    "flit deno jsr vsce ovsx changeset": ["publish"],
    "semantic-release release-it gh-pages": [
        "not ** generate-config|changelog",
        "!-d|--noop|--print|--version",
    ],
    "goreleaser": ["release !--snapshot|--skip=*publish*"],
    "dotnet": ["nuget push"],
    "rake": ["release"],
    "mkdocs": ["gh-deploy"],
    "vercel": ["not build|dev|pull", "deploy|promote", "--prod"],
    "netlify fly flyctl firebase serverless sls sst sam cdk": ["deploy"],
    "wrangler": ["deploy|publish", "pages|versions deploy"],
    "gcloud": ["app|run|functions deploy"],
}
# Subcommands that pass SQL on.
TAKE_SQL: Patterns = {
    "prisma": ["db execute"],
    "supabase turso": ["db query|shell"],
    "rails": ["db|dbconsole"],
    "manage.py django-admin django": ["dbshell"],
    "heroku": ["*pg:psql|psql"],
    "wrangler": ["d1 execute"],
    "bq": ["query !--dry_run"],
    "aws": ["athena start-query-execution", "rds-data|redshift-data execute-statement"],
    "gcloud": ["spanner databases execute-sql"],
}
# Subcommands that run code against the application's database.
TAKE_CODE: Patterns = {
    "rails": ["runner|r|console|c !--sandbox|-s|-e=test|--environment=test"],
    "manage.py django-admin django": ["shell|shell_plus"],
    "artisan": ["tinker !--env=testing"],
    "mix": ["run|eval"],
}
