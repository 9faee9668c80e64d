"""Deleting a cluster's contents. A pod comes back from its manifest; its data does not."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.services.patterns import Patterns

RULE = "destroy-cluster"
_KINDS = (
    "namespace namespaces ns persistentvolumeclaim persistentvolumeclaims pvc pvcs persistentvolume"
    " persistentvolumes pv statefulset statefulsets sts customresourcedefinition node nodes all"
    " customresourcedefinitions crd crds volumesnapshot volumesnapshots project projects"
)
# A kind may be one of several, or carry a group or a name: `pod,pvc`, `sts.apps`, `pvc/data`.
_HOLDS_DATA = "|".join(f"{kind}|{kind}[,./]*|*,{kind}|*,{kind},*" for kind in _KINDS.split())
_NAMED = "|".join(f"{kind}/*" for kind in _KINDS.split())

PATTERNS: Patterns = {
    "kubectl oc": [
        "delete --all|--all-namespaces|-A",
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
