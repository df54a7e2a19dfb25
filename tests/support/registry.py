"""Debian's docker-registry on a node's own loopback, behind an nginx that limits its speed."""

import hashlib
import io
import json
import os
import random
import tarfile
import tempfile
from pathlib import Path

from dev.images.stock import busybox, from_debian
from dev.shell import locked
from tests.support.nginx import fetch
from tests.support.waiting import eventually

IMAGE = "localhost/registry:test"
BYTES_PER_SECOND = 100 * 1024
_SCRIPT = """
echo '{{version: 0.1, storage: {{inmemory: {{}}}},
  http: {{addr: "127.0.0.1:{direct}"}}}}' >/tmp/registry
echo 'pid /tmp/pid; events {{}} http {{ access_log off; server {{
  listen 127.0.0.1:{slow}; location / {{ proxy_pass http://127.0.0.1:{direct}; limit_rate {rate}; }}
}} }}' >/tmp/nginx
mkdir -p /var/lib/nginx && nginx -e stderr -c /tmp/nginx && exec docker-registry serve /tmp/registry
"""


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Registry:
    def __init__(self, world, cluster, node):
        self._kube, self._name = world.kube, f"registry-{world.id}"
        self._direct = random.randrange(20_000, 30_000)
        self.host = f"localhost:{self._direct + 1}"  # containerd asks this host in plain HTTP
        with locked(cluster.directory / "registry.lock"):
            cluster.load(from_debian("docker-registry", "nginx", command=["sh"]), [IMAGE])
        script = _SCRIPT.format(direct=self._direct, slow=self._direct + 1, rate=BYTES_PER_SECOND)
        container = {"name": "registry", "image": IMAGE, "command": ["sh", "-ec", script]}
        spec = {"nodeName": node, "hostNetwork": True, "terminationGracePeriodSeconds": 1}
        metadata = {"name": self._name, "namespace": "default"}
        body = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
        world.create({**body, "spec": {**spec, "containers": [container]}})
        logs = ("logs", "--namespace=default", self._name)
        eventually(lambda: "listening on" in self._kube.kubectl(*logs, check=False).stdout)

    def push(self, tag, pull_seconds):
        """Busybox, which the node has, and a layer of noise that takes this long to pull."""
        blobs, manifest, config = _read_busybox()
        noise = io.BytesIO()
        with tarfile.open(fileobj=noise, mode="w") as layer:
            member = tarfile.TarInfo("noise")
            member.size = pull_seconds * BYTES_PER_SECOND
            layer.addfile(member, io.BytesIO(os.urandom(member.size)))
        config["rootfs"]["diff_ids"].append(digest(noise.getvalue()))
        config["history"] *= 2
        added = noise.getvalue(), json.dumps(config).encode()
        described = [{"digest": digest(blob), "size": len(blob)} for blob in added]
        manifest["layers"].append(manifest["layers"][0] | described[0])
        manifest["config"] |= described[1]
        with self._kube.forwarded("default", self._name, self._direct) as origin:
            for blob in (*blobs, *added):
                upload = fetch(f"{origin}/v2/runtime/blobs/uploads/", "POST").headers["Location"]
                fetch(upload, "PUT", params={"digest": digest(blob)}, data=blob).raise_for_status()
            url, headers = (
                f"{origin}/v2/runtime/manifests/{tag}",
                {"Content-Type": manifest["mediaType"]},
            )
            fetch(url, "PUT", data=json.dumps(manifest), headers=headers).raise_for_status()
        return f"{self.host}/runtime:{tag}"


def _read_busybox():
    with tempfile.NamedTemporaryFile() as file:
        busybox().write_archive(Path(file.name), ["busybox"])
        with tarfile.open(file.name) as archive:
            members = (member for member in archive if member.name.startswith("blobs/"))
            manifest, config, *layers = (archive.extractfile(member).read() for member in members)
    return layers, json.loads(manifest), json.loads(config)
