"""What tests may know of the machine: where its programs are, and how it reaches package registries."""

import os

_KEPT = (
    "PATH",
    "HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
)

MACHINE_ENV = {
    name: value
    for name, value in os.environ.items()
    if name in _KEPT or name.startswith(("HF_HUB_", "VIBE_TEST_"))
}


def soak_size(full):
    """CI runs a quarter, to stay within its time on a slow machine."""
    return full if MACHINE_ENV.get("VIBE_TEST_FULL") else full // 4
