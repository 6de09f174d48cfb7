"""One streamed POST that can be abandoned at any moment."""

import socket
import struct
import threading
from collections.abc import Generator, Mapping
from contextlib import suppress
from queue import Empty, Full, Queue
from typing import Any

import httpx
from httpx_sse import EventSource

from vibegit import tls
from vibegit.agents.builtin.apis.errors import of_response
from vibegit.agents.builtin.limits import Deadline, EventSize, TooLarge
from vibegit.agents.failures import Failure

_CONNECT_SECS = 10
_POLL_SECS = 0.05
_MAX_ERROR_BYTES = 100_000
_MOST_WAITING_EVENTS = 8
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


def post(url: str, headers: Mapping[str, str], body: bytes, deadline: Deadline) -> Generator[str]:
    """Yields the data of each event, or raises `Failure` or `TooLarge`. Closing it hangs up, which ends billing."""
    exchange = _Exchange(httpx.Timeout(deadline.longest_silence(url), connect=_CONNECT_SECS))
    threading.Thread(target=exchange.run, args=(url, headers, body), daemon=True).start()
    try:
        while True:
            deadline.check()
            try:
                item = exchange.received.get(timeout=_POLL_SECS)
            except Empty:
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        exchange.hang_up()


class _Exchange:
    """Reads in a thread of its own, because nothing can wake a thread that is blocked in a name lookup."""

    def __init__(self, timeout: httpx.Timeout) -> None:
        self._timeout = timeout
        self.received: Queue[str | Exception | None] = Queue(_MOST_WAITING_EVENTS)
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._abandoned = False

    def run(self, url: str, headers: Mapping[str, str], body: bytes) -> None:
        try:
            with (
                httpx.Client(timeout=self._timeout, verify=tls.context(), follow_redirects=False) as client,
                client.stream(
                    "POST", url, headers=headers, content=body, extensions={"trace": self._trace}
                ) as response,
            ):
                self._read(response)
        except TooLarge as error:
            self._put(error)
        except httpx.HTTPError as error:
            final = "CERTIFICATE_VERIFY_FAILED" in str(error)
            message = f"the connection failed ({str(error) or type(error).__name__})"
            self._put(Failure(message, retry=not final, unreached=True))
        except (httpx.InvalidURL, ImportError, OSError, ValueError) as error:
            # From the address, or from the proxy and certificate settings in the environment.
            self._put(Failure(f"the request could not be made ({error})", retry=False))
        finally:
            self._put(None)

    def hang_up(self) -> None:
        with self._lock:
            self._abandoned = True
            if self._socket:
                with self._socket, suppress(OSError):
                    # A server that is blocked while sending does not notice an orderly close.
                    self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                    self._socket.shutdown(socket.SHUT_RDWR)

    def _read(self, response: httpx.Response) -> None:
        if response.next_request:
            target = response.next_request.url.copy_with(userinfo=b"", query=None, fragment=None)
            message = f"it redirects to {target}, and vibe sends no key or header to another address"
            self._put(Failure(message, response.status_code, retry=False))
            return
        if response.status_code != 200 or "text/event-stream" not in response.headers.get("content-type", ""):
            body = next(response.iter_bytes(_MAX_ERROR_BYTES), b"").decode(errors="replace")
            self._put(of_response(response.status_code, response.headers, body))
            return
        size = EventSize()
        limited = httpx.Response(
            200, headers={"content-type": "text/event-stream"}, content=size.limited(response.iter_bytes())
        )
        for event in EventSource(limited).iter_sse():
            if event.data:
                size.reset()
                self._put(event.data)

    def _put(self, item: str | Exception | None) -> None:
        """Blocks while the queue is full, so that a fast server cannot get far ahead of the reader."""
        while not self._abandoned:
            with suppress(Full):
                self.received.put(item, timeout=_POLL_SECS)
                return

    def _trace(self, event: str, info: Mapping[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            with self._lock:
                # A duplicate stays valid when TLS takes over the original, or httpx closes it.
                self._socket = info["return_value"].get_extra_info("socket").dup()
            if self._abandoned:
                self.hang_up()
