"""A small blocking client, bound to one kubeconfig. It shares no code with the operator."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import requests
import yaml
from kubernetes import client, config

from dev import tools

NAMESPACE = "userruntime"
SYSTEM_NAMESPACE = "userruntime-system"

_OURS = "/apis/userruntime.dev/v1alpha1"
_KINDS = {
    "UserRuntime": (_OURS, "userruntimes", True),
    "RuntimeProfile": (_OURS, "runtimeprofiles", False),
    "UserHome": (_OURS, "userhomes", False),
    "DataNode": (_OURS, "datanodes", False),
    "Pod": ("/api/v1", "pods", True),
    "Event": ("/api/v1", "events", True),
    "Secret": ("/api/v1", "secrets", True),
    "ServiceAccount": ("/api/v1", "serviceaccounts", True),
    "ResourceQuota": ("/api/v1", "resourcequotas", True),
    "Node": ("/api/v1", "nodes", False),
    "Namespace": ("/api/v1", "namespaces", False),
    "RuntimeClass": ("/apis/node.k8s.io/v1", "runtimeclasses", False),
    "Lease": ("/apis/coordination.k8s.io/v1", "leases", True),
}


class Refused(Exception):
    def __init__(self, code, message):
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message


class Kube:
    def __init__(self, kubeconfig):
        self.kubeconfig = Path(kubeconfig)
        settings = client.Configuration()
        config.load_kube_config(str(kubeconfig), client_configuration=settings)
        self.server = settings.host
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.verify = settings.ssl_ca_cert
        self.http.cert = settings.cert_file and (settings.cert_file, settings.key_file)
        self.http.headers["User-Agent"] = "tests"
        for login in settings.auth_settings().values():
            self.http.headers["Authorization"] = login["value"]

    def path(self, kind, name=None, namespace=NAMESPACE):
        root, plural, namespaced = _KINDS[kind]
        scope = f"/namespaces/{namespace}" if namespaced else ""
        return f"{root}{scope}/{plural}" + (f"/{name}" if name else "")

    def request(self, method, path, body=None, content_type="application/json", **params):
        response = self.http.request(
            method,
            self.server + path,
            data=None if body is None else json.dumps(body),
            params=params,
            headers={"Content-Type": content_type},
            timeout=60,
        )
        if not response.ok:
            raise Refused(response.status_code, response.json()["message"])
        return response.json()

    def get(self, kind, name, namespace=NAMESPACE):
        """None if there is no such object."""
        return _unless_missing(self.request, "GET", self.path(kind, name, namespace))

    def list(self, kind, namespace=NAMESPACE, **selectors):
        return self.request("GET", self.path(kind, None, namespace), **selectors)["items"]

    def create(self, body, **params):
        path = self.path(body["kind"], None, body["metadata"].get("namespace", NAMESPACE))
        return self.request("POST", path, body, fieldValidation="Strict", **params)

    def patch(self, kind, name, patch, namespace=NAMESPACE, sub=""):
        """A merge patch, or a JSON patch if it is a list."""
        style = "json" if isinstance(patch, list) else "merge"
        path = self.path(kind, name, namespace) + (f"/{sub}" if sub else "")
        return self.request("PATCH", path, patch, f"application/{style}-patch+json")

    def delete(self, kind, name, namespace=NAMESPACE, **options):
        return _unless_missing(self.request, "DELETE", self.path(kind, name, namespace), options)

    def watch(self, kind, namespace=NAMESPACE, **params):
        url = self.server + self.path(kind, None, namespace)
        with self.http.get(url, params={"watch": "true", **params}, stream=True) as response:
            response.raise_for_status()
            yield from map(json.loads, response.iter_lines(chunk_size=None))

    def kubectl_command(self, *arguments):
        cache = self.kubeconfig.parent / "kubectl-cache"
        options = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={cache}")
        return [tools.binary("kubectl"), *options, *map(str, arguments)]

    @contextmanager
    def forwarded(self, namespace, target, port):
        """The origin at which a pod's or a service's port can be reached."""
        options = (f"--namespace={namespace}", "--address=127.0.0.1")
        command = self.kubectl_command("port-forward", *options, target, f":{port}")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forward:
            try:
                yield "http://" + re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline())[0]
            finally:
                forward.terminate()

    def kubectl(self, *arguments, stdin=None, check=True):
        result = subprocess.run(
            self.kubectl_command(*arguments),
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def apply(self, *documents):
        self.kubectl("apply", "--filename=-", stdin=yaml.safe_dump_all(documents))

    def kubeconfig_as(self, account, path, namespace=SYSTEM_NAMESPACE, server=None):
        """Writes a kubeconfig that logs in as a service account, by the token in `path`.token."""
        token_file = path.with_suffix(".token")
        token_file.write_text(self.kubectl("create", "token", account, "-n", namespace).stdout)
        document = yaml.safe_load(self.kubeconfig.read_text())
        document["users"][0]["user"] = {"tokenFile": str(token_file)}
        if server:
            document["clusters"][0]["cluster"] = {
                "server": server,
                "insecure-skip-tls-verify": True,
            }
        token_file.write_text(token_file.read_text().strip())
        path.write_text(yaml.safe_dump(document))
        return path


def _unless_missing(request, *arguments):
    try:
        return request(*arguments)
    except Refused as refused:
        if refused.code != 404:
            raise
        return None


def condition(body, kind):
    conditions = body.get("status", {}).get("conditions", [])
    return next((one for one in conditions if one["type"] == kind), None)
