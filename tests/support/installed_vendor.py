"""A vendor on loopback that takes subscription logins, and renews them.

The programs have their vendors' addresses built in. So this is also their HTTPS proxy, and answers for every
host itself, with a certificate of its own. It forwards nothing.
"""

import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests.support.installed_logins import access_token, jwt, refresh_token
from tests.support.installed_model import Handler, serve

_HOSTS = (
    *("api.anthropic.com", "platform.claude.com", "auth.openai.com", "chatgpt.com"),
    *("oauth2.googleapis.com", "www.googleapis.com", "cloudcode-pa.googleapis.com"),
)
_WORKSPACE = {
    "id": "made-up-account",
    "workspace_backend_origin": "https://chatgpt.com",
    "account_routing_override": "NO_CONSTRAINT",
}
_OTHER_ANSWERS = {
    "/tokeninfo": {"expires_in": 3600, "scope": "openid"},
    ":loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "made-up"},
    "/accounts/check": {"accounts": [_WORKSPACE]},
}


@dataclass
class Account:
    kind: str
    version: int = 1
    refused: int = 0
    """How often a spent refresh token was presented."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def renew(self, request):
        with self.lock:
            if refresh_token(self.kind, self.version) not in request:
                self.refused += 1
                return 400, {"error": "invalid_grant"}
            if self.kind == "gemini-cli":  # Google's can be used again
                return 200, {"access_token": access_token(self.kind, 2), "expires_in": 3600}
            self.version += 1
            return 200, {
                "access_token": access_token(self.kind, self.version),
                "refresh_token": refresh_token(self.kind, self.version),
                "id_token": jwt(),
                "expires_in": 36_000,
                "scope": "user:inference user:profile",
            }


def _certify(folder):
    def request(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    request("authority")
    names = ",".join(f"DNS:{host}" for host in _HOSTS)
    extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
    request("vendor", "-CA", "authority.pem", "-CAkey", "authority.key", *extensions)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "vendor.pem", folder / "vendor.key")
    return context


@contextmanager
def serve_vendor(kind, folder):
    """Yields the scripted model, the account, and the variables that lead a program here."""
    tls, account = _certify(folder), Account(kind)

    class Vendor(Handler):
        def do_CONNECT(self):
            if self.path.partition(":")[0] not in _HOSTS:
                return self._send(403, {}, "")
            self.send_response(200)
            self.end_headers()
            with tls.wrap_socket(self.connection, server_side=True) as inside:
                return Vendor(inside, self.client_address, self.server)

        def do_GET(self):
            self.other_post(self.path.partition("?")[0], b"")

        def other_post(self, path, body):
            status, answer = 404, {}
            if path.endswith("/token"):
                status, answer = account.renew(body.decode())
            for end, known in _OTHER_ANSWERS.items():
                if path.endswith(end):
                    status, answer = 200, known
            self._send(status, {"content-type": "application/json"}, json.dumps(answer))

    with serve(Vendor) as model:
        trust = dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"), str(folder / "authority.pem"))
        yield model, account, trust | {"HTTPS_PROXY": model.url}
