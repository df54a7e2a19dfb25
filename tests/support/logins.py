"""Loopback servers that note who called, and kubeconfigs that lead to them."""

import base64
import json
import select
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from dev import tools
from userruntime.kube.api import Api
from userruntime.kube.credentials import Credentials


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.calls = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Some tests refuse our certificate on purpose."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Witness(_Server):
    """Stands in for an API server. Its answer is a description of the caller."""

    def __init__(self, name, authority=None, certificate="server"):
        self.name, self._tls = name, None
        self.refuse = lambda call: None
        """May return a status and headers."""
        self.body = None
        if authority:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(
                authority.certificate(certificate), authority.key(certificate)
            )
            self._tls.load_verify_locations(authority.certificate("ca"))
            self._tls.verify_mode = ssl.CERT_OPTIONAL
        super().__init__(_Describe)
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.server_port}"

    def get_request(self):
        connection, address = super().get_request()
        if self._tls:
            connection = self._tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        return connection, address


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass


class _Describe(_Handler):
    def do_GET(self):
        call = {"cluster": self.server.name}
        if prefix := self.path.partition("?")[0].removesuffix("/version"):
            call["path"] = prefix
        if isinstance(self.connection, ssl.SSLSocket) and (peer := self.connection.getpeercert()):
            call["certificate"] = peer["subject"][0][0][1]
        for name in map(str.lower, self.headers):
            if name.startswith(("authorization", "impersonate-")):
                call[name] = ", ".join(self.headers.get_all(name))
        self.server.calls.append(call)
        status, headers = self.server.refuse(call) or (200, {})
        # `kubectl version` prints gitCommit, whatever it holds.
        body = json.dumps({"gitVersion": "v1.34.0", "gitCommit": json.dumps(call)}).encode()
        body = body if self.server.body is None else self.server.body
        self.send_response(status)
        for header in {"Content-Type": "application/json", **headers}.items():
            self.send_header(*header)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_PATCH(self):
        self.do_GET()


class Tunnel(_Server):
    """An HTTP proxy that leads to one server, whatever it is asked for."""

    def __init__(self, target):
        self.target = target.server_address
        super().__init__(_Connect)
        self.address = f"127.0.0.1:{self.server_port}"


class _Connect(_Handler):
    def do_CONNECT(self):
        self.server.calls.append(self.headers["Proxy-Authorization"])
        self.close_connection = True
        with socket.create_connection(self.server.target) as upstream, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            other_end = {upstream: self.connection, self.connection: upstream}
            while True:
                source = select.select(list(other_end), [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                other_end[source].sendall(data)


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def document(cluster, user, name="main", **context):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return str(path)


def as_kubectl(kubeconfig=None, context=None, wrapper=()):
    """How a server saw kubectl, or None if kubectl failed."""
    flags = [f"--kubeconfig={kubeconfig or ''}", f"--context={context or ''}"]
    result = subprocess.run(
        [*wrapper, tools.binary("kubectl"), "version", "--output=json", *flags],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        timeout=60,
    )
    if result.returncode:
        return None
    return json.loads(json.loads(result.stdout)["serverVersion"]["gitCommit"])


async def who_am_i(api):
    return json.loads((await api.request("GET", "/version"))["gitCommit"])


async def as_us(kubeconfig=None, context=None):
    async with Api(await Credentials.load(kubeconfig, context)) as api:
        return await who_am_i(api)


async def as_both(kubeconfig=None, context=None):
    """How a server saw us, which must be how it saw kubectl."""
    ours = await as_us(kubeconfig, context)
    assert ours == as_kubectl(kubeconfig, context)
    return ours
