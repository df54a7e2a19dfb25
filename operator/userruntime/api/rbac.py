"""What the operator and the node agent may do. The chart grants it, and `doctor` checks it."""

import itertools
from collections.abc import Iterator

from userruntime.api.names import GROUP, LEASE_NAME
from userruntime.api.schema import Json
from userruntime.api.settings import Settings


def _rule(group: str, resources: str, verbs: str, names: str = "") -> Json:
    rule = {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}
    return rule | ({"resourceNames": names.split()} if names else {})


# By program, and then by where the rules apply: cluster-wide, in the system namespace, in each
# runtime namespace, or cluster-wide if the default profile is enabled.
RULES: dict[str, dict[str, list[Json]]] = {
    "operator": {
        "cluster": [
            _rule(GROUP, "userruntimes", "get list watch"),
            _rule(GROUP, "runtimeprofiles datanodes", "list watch"),
            _rule(GROUP, "userruntimes/status runtimeprofiles/status", "patch"),
            _rule(GROUP, "userhomes", "get list watch create"),
            _rule("", "nodes", "list watch"),
        ],
        "defaultProfile": [_rule(GROUP, "runtimeprofiles", "create")],
        "system": [
            _rule("coordination.k8s.io", "leases", "create"),
            _rule("coordination.k8s.io", "leases", "get update", names=LEASE_NAME),
        ],
        "runtime": [
            _rule("", "pods", "get list watch create patch delete"),
            _rule("", "events", "list watch create"),
            # Some clusters ask this of whoever sets blockOwnerDeletion.
            _rule(GROUP, "userruntimes/finalizers", "update"),
        ],
    },
    "agent": {
        "cluster": [
            _rule(GROUP, "runtimeprofiles", "list watch"),
            _rule(GROUP, "userhomes", "get list"),
            _rule(GROUP, "datanodes", "list watch create patch"),
            _rule(GROUP, "datanodes/status", "patch"),
            _rule("", "nodes", "get"),
        ],
        "runtime": [_rule("", "pods", "list watch"), _rule("", "pods/status", "patch")],
    },
}


def permissions(settings: Settings) -> Iterator[tuple[str, Json]]:
    """Each permission of an install: the program, and a SubjectAccessReview's attributes."""
    namespaces = {
        "cluster": [""],
        "defaultProfile": [""] if settings.default_profile else [],
        "system": [settings.system_namespace],
        "runtime": settings.runtime_namespaces,
    }
    for program, scopes in RULES.items():
        for scope, rules in scopes.items():
            for namespace, rule in itertools.product(namespaces[scope], rules):
                for verb, path, name in itertools.product(
                    rule["verbs"], rule["resources"], rule.get("resourceNames", [""])
                ):
                    resource, _, subresource = path.partition("/")
                    what = {"resource": resource, "subresource": subresource, "name": name}
                    where = {"group": rule["apiGroups"][0], "namespace": namespace}
                    yield program, {"verb": verb, **what, **where}
