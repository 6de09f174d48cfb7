"""A server that is a child process. vibe starts it, not the SDK, so that it is confined and ended like any other."""

import asyncio
import json
import math
import os
import tempfile
from collections.abc import AsyncIterator
from concurrent import futures
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import anyio
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from vibegit.agents.builtin.tools.background import Background
from vibegit.agents.builtin.tools.mcp.transport import MOST_MESSAGE_BYTES, TOO_LARGE
from vibegit.config import McpServer
from vibegit.process.child import Feed, Finished
from vibegit.process.output import Output, Stream
from vibegit.process.running import Running
from vibegit.process.sandbox.repository import private_git_folder
from vibegit.process.shell import Shell
from vibegit.text import clip, printable, uncoloured

_QUOTED_CHARS = 1_500
_DELIVERY_SECS = 5


class StdioTransport:
    def __init__(
        self, name: str, settings: McpServer, shell: Shell, worktree: Path, background: Background
    ) -> None:
        self._settings = settings
        self._worktree = worktree
        self._background = background
        self._confined = settings.sandbox and shell.confines
        # An agent's commands can write the usual cache, and so could plant code for `npx` to run with a token.
        self._shell = replace(
            shell,
            cache=shell.cache.with_name("mcp-packages") / name,
            readable=[
                *shell.readable,
                *(Path(word) for word in settings.command[1:] if word.startswith("/")),
            ],
        )
        self._printed = Output(None)
        self._not_protocol = Stream(self._printed, shell.secrets)
        self._line = bytearray()
        self._too_large = self._exited_by_itself = self._closing = False
        self._to_client, self._incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        self._process = Running(self._run)

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()

        async def write() -> None:
            async for sent in from_client:
                line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
                self._process.write(f"{line}\n".encode())

        with self._to_client, self._incoming, outgoing, from_client:
            writing = asyncio.create_task(write())
            try:
                yield self._incoming, outgoing
            finally:
                writing.cancel()

    def close(self) -> None:
        self._closing = True
        self._process.close()

    @property
    def trouble(self) -> str:
        if self._too_large:
            return TOO_LARGE
        if error := self._process.ended.exception():
            return str(error)
        sentences = []
        if self._exited_by_itself:
            sentences.append(f"It exited with code {self._process.ended.result().exit_code}.")
        if printed := printable(uncoloured(self._printed.text())).strip():
            sentences.append(f"It printed:\n{clip(printed, _QUOTED_CHARS, head=0.2)}\n")
        return " ".join(sentences)

    def _run(self, feed: Feed) -> Finished:
        """In an empty folder: in the worktree, `npx` or `python -m` would run what a model wrote there."""
        settings = self._settings
        try:
            with tempfile.TemporaryDirectory(
                prefix="mcp-", dir=self._worktree.parent, ignore_cleanup_errors=True
            ) as name:
                folder = Path(name, "server")  # the sandbox reads its settings from a folder's siblings
                folder.mkdir()
                return self._shell.program(
                    settings.command_for(self._worktree),
                    folder,
                    stdin=feed,
                    timeout=math.inf,
                    on_stdout=self._receive,
                    on_stderr=self._not_protocol.feed,
                    variables=settings.variables(os.environ),
                    confined=self._confined,
                    writable=self._shared_folders(),
                )
        finally:
            self._exited_by_itself = not self._closing
            self._not_protocol.close()
            self._hang_up()

    def _shared_folders(self) -> list[Path]:
        if not self._settings.gets_worktree:
            return []
        return [self._worktree, private_git_folder(self._worktree)]

    def _receive(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            line, self._line = self._line + end, bytearray()
            self._deliver(bytes(line))
        self._line += rest
        if len(self._line) > MOST_MESSAGE_BYTES:
            self._too_large, self._line = True, bytearray()
            self._hang_up()

    def _deliver(self, line: bytes) -> None:
        """Waits for the client to take it, so that a fast server cannot fill the memory."""
        try:
            value = json.loads(line.decode(errors="replace"))
            message = SessionMessage(jsonrpc_message_adapter.validate_python(value, by_name=False))
        except (ValueError, RecursionError):  # many servers print a banner there
            self._not_protocol.feed(line + b"\n")
            return
        futures.wait([self._background.start(self._to_client.send(message))], _DELIVERY_SECS)

    def _hang_up(self) -> None:
        self._background.start(self._to_client.aclose())
