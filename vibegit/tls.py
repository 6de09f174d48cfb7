"""Which certificate authorities vibe's own HTTPS requests trust."""

import os
import ssl
from functools import cache

import certifi
import truststore


def context() -> ssl.SSLContext:
    """Those of SSL_CERT_FILE or SSL_CERT_DIR alone, if one is set. Else the system's, and the public ones."""
    return _context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _context(file: str | None, folder: str | None) -> ssl.SSLContext:
    if file:
        return ssl.create_default_context(cafile=file)
    if folder:
        return ssl.create_default_context(capath=folder)
    system = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    system.load_verify_locations(certifi.where())  # A slim container has no store of its own.
    return system
