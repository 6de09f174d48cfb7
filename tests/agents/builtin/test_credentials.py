"""Keys, headers and tokens reach the provider's server, and nothing else."""

import base64
import json
import shutil
import ssl
import subprocess
import time

import pytest
from pydantic import ValidationError

from tests.support.model_server import Failure, ModelServer, use
from vibegit.config import Provider
from vibegit.errors import ProviderRefused

SECRET = "made-up-7f3a9c1e5b"


def issuer(rig, token=SECRET):
    """The settings for a command that prints `token` with the number of its run."""
    runs = rig.folder / "runs"
    return {"token_command": ["sh", "-c", f"echo >> {runs}; echo {token}$(grep -c '' {runs})"]}


def sent(rig, name="authorization"):
    return [request.headers.get(name) for request in rig.requests]


def test_headers_are_sent_and_secret_ones_are_kept_from_the_log_and_the_model(rig, kind, monkeypatch):
    monkeypatch.setenv("GATEWAY", f"Basic {SECRET}")
    rig.put("leak", SECRET)
    rig.serve(use("read", path="leak"), Failure(403, f"{SECRET} may not do that"))
    with pytest.raises(ProviderRefused) as refused:
        rig.ask(provider={"headers": {"X-Team": "compilers"}, "headers_env": {"X-Gateway": "GATEWAY"}})
    assert sent(rig, "x-team") == ["compilers"] * 2
    assert sent(rig, "x-gateway") == [f"Basic {SECRET}"] * 2
    assert SECRET not in f"{refused.value} {rig.log.read_text()} {rig.requests[1].body}"


@pytest.mark.parametrize("value", ["", f"{SECRET}\nx-other: 1"])
def test_a_missing_or_broken_header_is_named_and_not_quoted(rig, monkeypatch, value):
    monkeypatch.setenv("GATEWAY", value)
    with pytest.raises(ProviderRefused, match="GATEWAY") as refused:
        rig.serve("Done.").ask(provider={"headers_env": {"X-Gateway": "GATEWAY"}})
    assert SECRET not in str(refused.value)
    assert not rig.requests


def test_a_vendor_s_header_variables_go_to_that_vendor_s_address_alone(rig, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "anthropic-workspace-id: wrkspc_1\r\n\nX-Url: http://a")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")
    rig.serve("Done.")
    for name in ("anthropic", "openai"):  # a config gives that name to another server
        monkeypatch.setenv(f"{name.upper()}_BASE_URL", "no address")
        rig.ask(model=f"{name}/m")
        monkeypatch.setenv(f"{name.upper()}_BASE_URL", rig.server.url)
        rig.ask(model=f"{name}/m")
    rig.ask(model="local/m")
    assert sent(rig, "anthropic-workspace-id") == [None, "wrkspc_1", None, None, None]
    assert sent(rig, "x-url") == [None, "http://a", None, None, None]
    assert sent(rig, "openai-project") == [None, None, None, "proj_1", None]


def test_the_workspace_alone_goes_wherever_anthropic_s_key_goes(rig, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Anthropic-Workspace-Id: wrkspc_1\nX-Login: mine")
    monkeypatch.setenv("ANTHROPIC_API_KEY", SECRET)
    rig.serve("Done.").ask(provider={"api_key_env": "ANTHROPIC_API_KEY"})
    assert (sent(rig, "anthropic-workspace-id"), sent(rig, "x-login")) == (["wrkspc_1"], [None])


def test_the_advice_on_a_workspace_names_a_way_that_reaches_that_server(rig, monkeypatch):
    rig.serve(Failure(400, {"error": {"message": "anthropic-workspace-id is required"}}))
    with pytest.raises(ProviderRefused, match=r"Add headers = .* under \[providers.anthropic\]"):
        rig.ask(model="anthropic/m")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", rig.server.url)
    with pytest.raises(ProviderRefused, match="Set ANTHROPIC_CUSTOM_HEADERS"):
        rig.ask(model="anthropic/m")


@pytest.mark.parametrize(("header", "value"), [("api-key", SECRET), ("Authorization", f"Bearer {SECRET}")])
def test_the_key_goes_in_the_named_header_only(rig, kind, monkeypatch, header, value):
    monkeypatch.setenv("HOST_KEY", SECRET)
    rig.serve("Done.").ask(provider={"api_key_env": "HOST_KEY", "api_key_header": header})
    holding = {name: text for name, text in rig.requests[0].headers.items() if SECRET in text}
    assert holding == {header.lower(): value}


def test_a_redirect_is_not_followed(rig):
    with ModelServer(lambda request: "Done.") as elsewhere:
        rig.serve(Failure(307, headers={"location": f"{elsewhere.url}/messages?key={SECRET}"}))
        with pytest.raises(ProviderRefused, match=f"redirects to {elsewhere.url}/messages,"):
            rig.ask(provider=issuer(rig))
        assert not elsewhere.requests


def test_a_token_is_fetched_once_and_is_a_secret(rig):
    rig.put("leak", f"{SECRET}1")
    rig.serve(use("read", path="leak"), "Done.")
    rig.ask(provider=issuer(rig))
    rig.ask(provider=issuer(rig))
    assert sent(rig) == [f"Bearer {SECRET}1"] * 3
    assert SECRET not in f"{rig.log.read_text()} {rig.requests[1].body}"


def test_a_token_that_is_about_to_expire_is_renewed(rig):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time() + 30}).encode()).decode().rstrip("=")
    rig.serve(use("search"), "Done.").ask(provider=issuer(rig, f"head.{claims}.sig"))
    assert sent(rig) == [f"Bearer head.{claims}.sig1", f"Bearer head.{claims}.sig2"]


def test_a_refused_token_is_renewed_once_for_each_request(rig):
    expired = Failure(401, "The token has expired.")
    rig.serve(expired, use("search"), expired)
    with pytest.raises(ProviderRefused, match="token_command"):
        rig.ask(provider=issuer(rig))
    assert sent(rig) == [f"Bearer {SECRET}{run}" for run in (1, 2, 2, 3)]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["sh", "-c", f"echo {SECRET}; echo Log in. {SECRET} >&2; exit 3"], r"exited with 3\. Log in\."),
        (["sh", "-c", f"echo Your token: {SECRET}"], "more than one word"),
        (["true"], "printed no token"),
        (["no-such-program"], "no-such-program"),
    ],
)
def test_a_token_command_that_fails_is_explained_without_its_output(rig, command, message):
    with pytest.raises(ProviderRefused, match=message) as refused:
        rig.serve("Done.").ask(provider={"token_command": command})
    assert SECRET not in f"{refused.value} {rig.log.read_text()}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"api_key_env": "KEY", "token_command": ["x"]}, "not both"),
        ({"kind": "codex", "temperature": 0}, "temperature is only for"),
        ({"headers": {"no name": "x"}}, "pattern"),
        ({"headers": {"Content-Length": "1"}}, "vibe sets"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Provider(**{"kind": "openai", "base_url": "http://127.0.0.1", **settings})


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_private_authority_is_trusted_only_once_it_is_named(rig, monkeypatch):
    pem = rig.folder / "server.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = ModelServer(lambda request: "Done.")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    provider = {"base_url": server.url.replace("http:", "https:")}
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with server:
        with pytest.raises(ProviderRefused, match="certificate"):
            rig.ask(provider=provider)
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        assert rig.ask(provider=provider) == "Done."
