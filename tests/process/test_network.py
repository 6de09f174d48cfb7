"""What a confined command reaches. Every server here is the test's own, on loopback."""

import base64
import hashlib
import http.server
import shlex
import socket
import sys
import threading
from contextlib import ExitStack

import pytest

from vibegit.process.network import Network

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a network namespace")

PASSWORD = "made-up-password"
FETCH = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=30).read().decode())"
# Sends its argument to the sandbox's proxy, as no ordinary client would for a loopback address.
ASK_PROXY = """
import os, socket, sys
with socket.create_connection(("127.0.0.1", int(os.environ["HTTP_PROXY"].rpartition(":")[2])), 30) as proxy:
    proxy.sendall(sys.argv[1].encode())
    print(proxy.makefile().read())
"""


class Server(http.server.ThreadingHTTPServer):
    """Plays a site, and a proxy in front of any site."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen = []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/"

    def server_bind(self):
        self.socket.bind(self.server_address)  # without looking up the machine's name
        self.server_port = self.socket.getsockname()[1]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self._answer(b"served")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(hashlib.sha256(body).hexdigest().encode() + body)

    def do_CONNECT(self):
        self.server.seen.append((self.requestline, dict(self.headers)))
        self.send_response(407 if self.path.startswith("denied.") else 200)
        self.end_headers()
        self.close_connection = False

    def _answer(self, body):
        self.server.seen.append((self.requestline, dict(self.headers)))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start():
            server = stack.enter_context(Server())
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def users_proxy(serve, monkeypatch):
    proxy = serve()
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://me:{PASSWORD}@{proxy.host}")
    return proxy


def python(site, script, *arguments, hosts=(), **options):
    command = shlex.join(["python", "-c", script, *map(str, arguments)])
    return site.shell("on", allow_hosts=hosts).run(command, site.worktree, timeout=60, **options)


def test_a_listed_server_is_reached_and_its_neighbour_is_not(site, serve):
    listed, other = serve(), serve()

    assert python(site, FETCH, listed.url, hosts=[listed.host]).output == "served\n"
    assert not python(site, FETCH, other.url, hosts=[listed.host]).ok
    assert other.seen == []


@pytest.mark.parametrize("entry", ["localhost:{port}", "localhost"])
def test_a_client_that_knows_no_proxy_reaches_a_listed_port(site, server, entry):
    script = """
import socket, sys
with socket.create_connection(("localhost", int(sys.argv[1])), 30) as server:
    server.sendall(b"GET / HTTP/1.1\\r\\n\\r\\n")
    server.shutdown(socket.SHUT_WR)
    print(server.makefile().read())
"""
    finished = python(site, script, server.server_port, hosts=[entry.format(port=server.server_port)])

    assert finished.output.endswith("served\n")


@pytest.mark.parametrize("network", [Network.LISTED, Network.REGISTRIES])
def test_a_commands_own_server_works_beside_the_proxy(site, network):
    script = """
import http.server as h, socketserver, threading, urllib.request
own = socketserver.TCPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
urllib.request.urlopen(f"http://localhost:{own.server_address[1]}/src/origin.py")
"""
    assert python(site, script, hosts=["listed.invalid"], network=network).ok


def test_with_no_host_allowed_there_is_no_proxy(site):
    assert site.run("env | grep -i proxy").output == ""


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("http://other.invalid/", "other.invalid:80"),
        ("https://other.invalid/", "other.invalid:443"),
        ("https://sub.listed.invalid/", "sub.listed.invalid:443"),
        ("https://listed.invalid:8443/", "listed.invalid:8443"),
    ],
)
def test_a_refused_host_is_named_with_the_setting_that_allows_it(site, users_proxy, tmp_path, url, host):
    finished = python(site, FETCH, url, hosts=["listed.invalid:443"], log=tmp_path / "log")

    advice = f'add "{host}" to allow_hosts'
    assert advice in finished.output
    assert advice in (tmp_path / "log").read_text()
    assert users_proxy.seen == []


def test_the_user_is_told_of_a_refusal_once_though_the_command_passes(site, users_proxy):
    shell = site.shell("on", allow_hosts=["listed.invalid"])
    command = shlex.join(["python", "-c", FETCH, "https://other.invalid/"]) + "; true"

    for _ in range(2):
        assert shell.run(command, site.worktree, timeout=60).ok

    assert len(site.warnings) == 1
    assert "other.invalid:443" in site.warnings[0]


@on_linux
def test_set_up_is_told_which_of_the_users_servers_it_was_refused(site, server):
    finished = python(site, FETCH, server.url, network=Network.REGISTRIES)

    assert f'add "{server.host}" to allow_hosts' in finished.output
    assert server.seen == []


def test_only_set_up_reaches_the_users_registry(site, server, home):
    site.write(home / ".npmrc", f"registry={server.url}\n")

    assert not python(site, FETCH, server.url).ok
    assert python(site, FETCH, server.url, network=Network.REGISTRIES).ok


def test_the_worktree_cannot_name_a_registry(site, server):
    site.write(site.worktree / ".npmrc", f"registry={server.url}\n")

    assert not python(site, FETCH, server.url, network=Network.REGISTRIES).ok
    assert server.seen == []


def test_the_proxy_passes_a_request_on_under_the_name_that_it_checked(site, server):
    request = f"GET {server.url}a?b HTTP/1.1\r\nHost: other.invalid\r\nProxy-Authorization: x\r\n\r\n"

    assert "served" in python(site, ASK_PROXY, request, hosts=[server.host]).output
    assert server.seen == [("GET /a?b HTTP/1.1", {"Host": server.host, "Connection": "close"})]


def test_a_tunnel_carries_what_was_sent_with_its_request(site, server):
    request = f"CONNECT {server.host} HTTP/1.0\r\n\r\nGET / HTTP/1.0\r\n\r\n"

    assert python(site, ASK_PROXY, request, hosts=[server.host]).output.endswith("served\n")


@pytest.mark.parametrize(
    "line", ["nonsense", "GET / HTTP/1.0", "CONNECT a:99999 HTTP/1.0", "GET ftp://a/ HTTP/1.0"]
)
def test_a_malformed_request_gets_an_answer(site, line):
    finished = python(site, ASK_PROXY, f"{line}\r\n\r\n", hosts=["listed.invalid"])

    assert finished.output.startswith("HTTP/1.1 400")


def test_a_listed_host_that_is_down_is_not_called_refused(site):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        finished = python(site, ASK_PROXY, f"CONNECT {host} HTTP/1.0\r\n\r\n", hosts=[host])

    assert f"vibe: {host} is allowed, but failed" in finished.output


@on_linux
def test_a_port_that_cannot_be_forwarded_is_named(site):
    assert "localhost:80 cannot be reached" in python(site, "", hosts=["localhost:80"]).output


def test_the_users_proxy_gets_its_password_and_the_command_does_not(site, users_proxy):
    script = f"{FETCH}; import os; print(os.environ)"

    finished = python(site, script, "http://listed.invalid/a", hosts=["listed.invalid"])

    [(line, headers)] = users_proxy.seen
    assert line == "GET http://listed.invalid/a HTTP/1.1"
    assert headers["Proxy-Authorization"] == "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
    assert finished.output.startswith("served\n")
    assert users_proxy.host not in finished.output


def test_pip_gets_out_though_its_settings_name_the_users_proxy(site, server, home):
    settings = (
        f"[global]\nproxy = {server.url}\nindex-url = http://mirror.invalid/\ntrusted-host = mirror.invalid"
    )
    site.write(home / ".config/pip/pip.conf", settings)

    site.run("python -m pip index --disable-pip-version-check versions absent", network=Network.REGISTRIES)

    assert "GET http://mirror.invalid/absent/ HTTP/1.1" in [line for line, _ in server.seen]


def test_a_tunnel_goes_through_the_users_proxy(site, users_proxy):
    request = "CONNECT listed.invalid:443 HTTP/1.0\r\n\r\nGET /inner HTTP/1.0\r\n\r\n"

    assert python(site, ASK_PROXY, request, hosts=["listed.invalid"]).output.endswith("served\n")
    assert [line for line, _ in users_proxy.seen] == [
        "CONNECT listed.invalid:443 HTTP/1.1",
        "GET /inner HTTP/1.0",
    ]


def test_a_refusal_by_the_users_proxy_is_told_apart(site, users_proxy):
    finished = python(site, FETCH, "https://denied.invalid/", hosts=["denied.invalid"])

    assert "your proxy answered 407" in finished.output


def test_a_second_request_does_not_ride_through_the_users_proxy(site, users_proxy):
    requests = "".join(
        f"GET http://{name}/ HTTP/1.1\r\nHost: {name}\r\n\r\n" for name in ("listed.invalid", "other.invalid")
    )

    python(site, ASK_PROXY, requests, hosts=["listed.invalid"])

    assert [line for line, _ in users_proxy.seen] == ["GET http://listed.invalid/ HTTP/1.1"]


def test_large_bodies_arrive_whole_in_parallel(site, users_proxy):
    script = """
import concurrent.futures, hashlib, random, urllib.request
def echo(seed):
    body = random.Random(seed).randbytes(2_000_000)
    answer = urllib.request.urlopen("http://listed.invalid/", body, 30).read()
    return answer == hashlib.sha256(body).hexdigest().encode() + body
print(list(concurrent.futures.ThreadPoolExecutor(4).map(echo, range(8))).count(True))
"""
    assert python(site, script, hosts=["listed.invalid"]).output == "8\n"


def test_a_connection_left_open_ends_with_the_command(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        script = f"import socket; socket.create_connection(('127.0.0.1', {port})).recv(1)"
        accepted = []

        def greet():
            accepted.append(listener.accept()[0])
            accepted[0].send(b"x")

        threading.Thread(target=greet, daemon=True).start()
        assert python(site, script, hosts=[f"localhost:{port}"]).ok

    with accepted[0] as connection:
        connection.settimeout(30)
        assert connection.recv(1) == b""
    assert not {"proxy", "handover"} & {thread.name for thread in threading.enumerate()}


@on_linux
def test_set_up_that_a_model_changed_is_refused_and_the_fixer_is_told_why(scratch, agent, site, server):
    site.shell("on")
    agent.script(
        coder={"write": {"prepare.sh": shlex.join(["python", "-c", FETCH, server.url])}},
        fixer={"write": {"prepare.sh": "true"}},
    )
    repo = scratch.repo(
        {"prepare.sh": ""}, name="app", commands={"setup": ["sh prepare.sh"]}, security={"sandbox": "auto"}
    )

    ran = repo.vibe("run", "Greet", "--complexity", "trivial")

    assert server.seen == []
    assert server.host in ran.err
    assert "to allow_hosts" in agent.prompts("fixer")[0]
