"""Commands whose output is a credential. It may be handed to a program, but not shown."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.services.patterns import Patterns

RULE = "print-credential"
_AS_DATA = "-o=yaml|-o=json|-o=jsonpath*.data*|-o=go-template*.data*|-o=template*"
_AS_DATA += f"|{_AS_DATA.replace('-o=', '--output=')}|--template=*.data*"

PATTERNS: Patterns = {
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
        "sts get-session-token|get-federation-token|assume-role|assume-role-with-*",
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
        "auth:token|authorizations:create|pg:credentials:url|redis:credentials|config",
        "config:get *url|*key*|*secret*|*token*|*password*",
    ],
    "wrangler": ["auth token"],
    "supabase": ["projects api-keys"],
    "rclone": ["config show|dump"],
    "kubectl oc": [
        f"get secret|secrets|secret/*|secrets/* {_AS_DATA}",
        "config view --raw|--flatten",
        "create token",
        "whoami --show-token|-t",
    ],
    "terraform tofu": ["output *password*|*secret*|*token*|*_key -raw|-json"],
    "docker-credential-desktop docker-credential-osxkeychain": ["get"],
    "pulumi": ["config|stack --show-secrets"],
    "vault": ["print token", "kv get", "token create"],
    "op": ["read !--out-file|-o", "item get --reveal"],
    "security": ["find-generic-password|find-internet-password -w|-g", "dump-keychain -d"],
    "secret-tool": ["lookup|search"],
}
