"""Tearing down a stack of infrastructure, or losing the state that describes it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.services.patterns import Patterns

RULE = "destroy-stack"

PATTERNS: Patterns = {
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
    "pulumi": ["destroy|down|dn", "stack rm|remove", "state delete|rm|remove"],
    "cdk aws-cdk cdktf cdktf-cli cdklocal": ["destroy"],
    "sam": ["delete"],
    "serverless sls sst": ["remove"],
    "azd": ["down"],
    "aws": ["cloudformation delete-stack|delete-stack-set|delete-stack-instances"],
}
