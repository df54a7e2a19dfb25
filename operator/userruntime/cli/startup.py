"""Spares a short-lived process work that it has no use for. Import it before anything that
imports aiohttp."""

import atexit
import gc
import os
from importlib import import_module


def _import_aiohttp() -> None:
    """On import it parses all of the machine's certificate authorities, twice, for default TLS
    contexts. We always bring our own."""
    before = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        import_module("aiohttp")
    finally:
        if before is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = before


_import_aiohttp()
atexit.register(gc.freeze)  # Python would search every module for cycles on its way out
