"""The resources that we use, and their URLs."""

from typing import NamedTuple
from urllib.parse import quote

from userruntime.api.names import GROUP, VERSION


class Resource(NamedTuple):
    """A group, version and plural."""

    group: str
    version: str
    plural: str

    def path(self, namespace: str | None = None, name: str | None = None, sub: str = "") -> str:
        root = f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"
        scope = f"/namespaces/{_segment(namespace)}" if namespace else ""
        item = "" if name is None else f"/{_segment(name)}"
        return f"{root}{scope}/{self.plural}{item}{sub and '/'}{sub}"


def _segment(name: str) -> str:
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} cannot be the name of an object")
    return quote(name, safe="")


RUNTIMES = Resource(GROUP, VERSION, "userruntimes")
PROFILES = Resource(GROUP, VERSION, "runtimeprofiles")
HOMES = Resource(GROUP, VERSION, "userhomes")
DATA_NODES = Resource(GROUP, VERSION, "datanodes")
PODS = Resource("", "v1", "pods")
NODES = Resource("", "v1", "nodes")
EVENTS = Resource("", "v1", "events")
LEASES = Resource("coordination.k8s.io", "v1", "leases")
