"""Deleting buckets and cloud resources. One object, item, message or tag is everyday work."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.services.patterns import Patterns

RULE = "destroy-cloud"
_WILDCARD = "*[*]*"
_AWS_SMALL = (
    "delete-object|delete-item|delete-message|delete-message-batch|delete-tags|delete-*-tagging"
)

PATTERNS: Patterns = {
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
        "storage blob sync --delete-destination",
        "storage remove --recursive",
        "** delete|delete-batch|purge",
    ],
    "azcopy": ["remove|rm --recursive", "sync --delete-destination"],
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
        "not kv:key|secret|secret:*",
        "** delete|purge",
    ],
    "supabase": ["projects|branches|functions delete", "storage rm --recursive|-r"],
    "rclone": [
        "not config",
        "purge|delete|cleanup !-n",
        f"sync * *:*|{UNKNOWN}* !-n|--backup-dir",
    ],
    "s3cmd": ["rb", "del|rm --recursive|-r", "sync --delete-removed"],
}
