"""`paths`: a user's directories, and the node that has them."""

from userruntime.api.home import HomeIndex, read_home
from userruntime.cli import output
from userruntime.cli.cluster import Cluster
from userruntime.client import state
from userruntime.client.objects import Objects
from userruntime.client.profiles import accepted_profile
from userruntime.kube.resources import HOMES
from userruntime.mounts.planner import plan_mounts


async def paths(cluster: Cluster, user: str, agent: str | None, profile_name: str | None) -> int:
    """For a user with no runtime: what they would get."""
    spec = state.wanted_spec(user, agent, (), profile_name)
    body = await Objects(cluster.api, cluster.namespace).find(user, agent)
    if body:
        spec = state.amended(state.read_runtime(body).spec, spec)
    profile = await accepted_profile(cluster.api, spec.profile_name)
    host_mounts = [mount.host_mount for mount in plan_mounts(profile, spec)]
    listed = cluster.api.list(HOMES.path(), fieldSelector=f"spec.user={user}")
    homes = (
        [read_home(home) async for home in listed] if profile.spec.storage == "NodeLocal" else []
    )
    home = HomeIndex(homes).get(user)
    node = home.node if home else profile.spec.node
    mounts = [
        {"name": "workspace" if mount.is_workspace else mount.name, "hostPath": mount.host_path}
        | {"mountPath": mount.mount_path, "readOnly": mount.read_only}
        for mount in host_mounts
    ]
    rows = [
        (
            mount["name"],
            "ro" if mount["readOnly"] else "rw",
            node or "-",
            mount["hostPath"],
            mount["mountPath"],
        )
        for mount in mounts
    ]
    runtime = body and body["metadata"]["name"]
    data = {"runtime": runtime, "profile": profile.name, "node": node, "mounts": mounts}
    header = ["MOUNT", "ACCESS", "NODE", "ON THE NODE", "IN THE POD"]
    output.show(cluster.flags, data, output.table(header, rows))
    return 0
