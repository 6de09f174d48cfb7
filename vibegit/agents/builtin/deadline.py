"""The two things that end a call from outside: a cancel, and its deadline."""

from vibegit.agents.call import Call
from vibegit.clock import awake_seconds
from vibegit.errors import AgentError, Cancelled


class Watch:
    def __init__(self, call: Call) -> None:
        self._cancel_token = call.shell.cancel_token
        self._model = call.model
        self._deadline = awake_seconds() + call.model.provider.timeout_secs

    @property
    def seconds_left(self) -> float:
        return self._deadline - awake_seconds()

    def check(self) -> None:
        if self._cancel_token.is_set():
            raise Cancelled("The run was cancelled.")
        if self.seconds_left <= 0:
            raise AgentError(
                f"{self._model} did not finish within {self._model.provider.timeout_secs:g} seconds.",
                f"To allow more, set timeout_secs under [providers.{self._model.provider_name}].",
            )

    def sleep(self, seconds: float) -> None:
        self._cancel_token.wait(seconds)
        self.check()
