"""The stand-in's HTTP front, and the fixture that serves it."""

import email.policy
import json
import threading
import traceback
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.telegram.methods import METHODS, Refused
from tests.support.telegram.standin import DROP, TOKEN, Telegram


@pytest.fixture
def telegram():
    standin = Telegram()
    with Server(standin) as server:
        standin.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield standin
        server.shutdown()
    assert standin.violations == []


class Server(ThreadingHTTPServer):
    def __init__(self, standin):
        super().__init__(("127.0.0.1", 0), Handler)
        self.telegram = standin

    def handle_error(self, request, client_address):
        self.telegram.violations.append(f"the stand-in crashed: {traceback.format_exc()}")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # tests kill clients
            super().handle()

    def log_message(self, *_):
        pass

    def do_POST(self):
        standin, body = self.server.telegram, self.read_body()
        bot, _, method = self.path.rpartition("/")
        with standin.lock:
            standin.calls.append((method, body))
            fault = next((fault for fault in standin.faults if fault[0] in (method, "*")), None)
            if fault:
                standin.faults.remove(fault)
            status, answer = self.answer(bot, method, body, fault)
        if fault and fault[1] == DROP:
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def answer(self, bot, method, body, fault):
        if fault and fault[1] != DROP and fault[1] != 429:  # a gateway's page, which quotes the address
            return fault[1], f"<html>Cannot reach {self.path}</html>".encode()
        try:
            if fault and fault[1] == 429:
                raise Refused("retry later", 429, **fault[2])
            if method not in METHODS or ":" not in bot:
                raise Refused("", 404)
            if not bot.endswith(f"/bot{TOKEN}"):
                raise Refused("", 401)
            return 200, json.dumps(
                {"ok": True, "result": METHODS[method](self.server.telegram, body)}
            ).encode()
        except Refused as no:
            said = ": ".join(filter(None, (HTTPStatus(no.status).phrase, no.description)))
            answer = {"ok": False, "error_code": no.status, "description": said}
            return no.status, json.dumps(
                answer | ({"parameters": no.parameters} if no.parameters else {})
            ).encode()

    def read_body(self):
        kind, content = self.headers["Content-Type"], self.rfile.read(int(self.headers["Content-Length"]))
        if kind == "application/json":
            return json.loads(content)
        form = email.message_from_bytes(
            f"Content-Type: {kind}\r\n\r\n".encode() + content, policy=email.policy.HTTP
        )
        fields = {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
            for part in form.iter_parts()
        }
        return {
            name: one if name in ("caption", "document") else json.loads(one) for name, one in fields.items()
        }
