"""Finds templates whose pods could use up their node."""

from userruntime.api.profile import RuntimeProfile


def missing_limits(profile: RuntimeProfile) -> str | None:
    """A warning, since the profile works. A LimitRange in the namespace may supply them."""
    lacking = [
        resource
        for resource in ("memory", "cpu", "ephemeral-storage")
        if any(
            resource not in ((container.get("resources") or {}).get("limits") or {})
            for container in profile.spec.template.as_json()["spec"]["containers"]
        )
    ]
    if not lacking:
        return None
    name = profile.metadata.name
    return f"RuntimeProfile {name} sets no limit on {', '.join(lacking)}; one user can fill a node"
