"""Picks the proxy as kubectl does. Python's own rules lack address ranges, and proxy loopback."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network

from yarl import URL


def choose_proxy(server: URL, proxy_url: str | None, environment: Mapping[str, str]) -> URL | None:
    """The kubeconfig's `proxy-url`, else the environment's. Raises ValueError for SOCKS."""

    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    if not proxy_url:
        proxy_url = variable(f"{server.scheme}_proxy")
        exempt = ["127.0.0.0/8", "::1", *variable("no_proxy").lower().split(",")]
        is_exempt = any(_covers(entry.strip(), server) for entry in exempt)
        if not proxy_url or is_exempt or server.host == "localhost":
            return None
    proxy = URL(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
    if proxy.scheme not in ("http", "https"):
        raise ValueError(
            f"{proxy.scheme} is not supported; use an HTTP proxy, or go through `kubectl proxy`"
        )
    return proxy


def _covers(entry: str, server: URL) -> bool:
    """Whether one entry of NO_PROXY names the server."""
    if entry == "*":
        return True
    host = server.raw_host or ""
    name, _, port = entry.rpartition(":")
    if port.isdecimal() and (":" not in name or name.endswith("]")):
        if int(port) != server.port:
            return False
        entry = name.strip("[]")
    with suppress(ValueError):
        address = ip_address(host)
        with suppress(ValueError):
            return address in ip_network(entry, strict=False)
        return False
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and f".{host}".endswith(f".{entry}")
