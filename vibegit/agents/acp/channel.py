"""The SDK's connection to an agent's process, for a caller that is not async."""

import asyncio
import json
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent import futures
from typing import Any, TypeVar

from acp import RequestError
from acp.connection import Connection

from vibegit.agents.installed.json_lines import LONGEST, Lines
from vibegit.errors import AgentError
from vibegit.process.child import Feed, Finished, Sink
from vibegit.process.running import Running

T = TypeVar("T")
Message = dict[str, Any]

logging.getLogger("acp").addHandler(logging.NullHandler())  # or Python prints its tracebacks


class Channel:
    """vibe starts the process, in its sandbox, and the SDK gets the messages through a transport."""

    def __init__(
        self,
        start: Callable[[Feed, Sink], Finished],
        on_message: Callable[[str, Any], object],
        on_line: Callable[[str, bool], None],
    ) -> None:
        """`on_message` answers the agent. `on_line` gets each line of output, and whether it is a message."""
        self.fault: futures.Future[None] = futures.Future()
        """Holds the first error that `on_message` raised, such as a budget's stop."""
        self._start = start
        self._on_message = on_message
        self._on_line = on_line
        self._inbox: asyncio.Queue[Message | None] = asyncio.Queue()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="acp", daemon=True)
        self._thread.start()
        self._connection = self._submit(self._connect()).result()

    @property
    def ended(self) -> futures.Future[Finished]:
        return self._process.ended

    def request(self, method: str, params: Message) -> futures.Future[Any]:
        """It fails with `RequestError` if the agent refuses, and with `ConnectionError` if the agent has gone."""
        return self._submit(self._connection.send_request(method, params))

    def notify(self, method: str, params: Message) -> None:
        self._submit(self._connection.send_notification(method, params))

    def end_process(self) -> None:
        self._process.close()

    def close(self) -> None:
        self.end_process()
        self._submit(self._connection.close()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _submit(self, work: Coroutine[Any, Any, T]) -> futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _connect(self) -> Connection:
        self._process = Running(self._run)
        return Connection(self._handle, _Transport(self._process, self._inbox))

    def _run(self, feed: Feed) -> Finished:
        lines = Lines(self._read, _refuse_long_line)
        try:
            finished = self._start(feed, lines.feed)
            lines.end_line()
            return finished
        finally:
            self._deliver(None)

    def _read(self, line: str) -> None:
        message = _decoded(line)
        self._on_line(line, message is not None)
        if message is not None:
            self._deliver(message)

    def _deliver(self, message: Message | None) -> None:
        """It waits, so that an agent which floods its output cannot fill the memory."""
        self._submit(self._inbox.put(message)).result()

    async def _handle(self, method: str, params: Any, is_notification: bool) -> object:
        try:
            return self._on_message(method, params)
        except RequestError:
            if is_notification:
                return None
            raise
        except Exception as error:  # the SDK would only log it
            if not self.fault.done():
                self.fault.set_exception(error)
            raise RequestError.request_cancelled() from error


class _Transport:
    def __init__(self, process: Running, inbox: asyncio.Queue[Message | None]) -> None:
        self._process = process
        self._inbox = inbox

    async def send(self, message: Message) -> None:
        self._process.write(f"{json.dumps(message)}\n".encode())

    async def receive(self) -> Message | None:
        return await self._inbox.get()

    async def close(self) -> None:
        return


def _decoded(line: str) -> Message | None:
    """None for anything else that an agent prints, such as a banner or a log in JSON."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) and message.get("jsonrpc") == "2.0" else None


def _refuse_long_line() -> None:
    raise AgentError(f"The agent sent a message longer than {LONGEST:,} bytes.")
