"""The key and the user's own headers that go with each request. Secret values are read only here."""

import os
import re
from collections.abc import Iterator

from vibegit.agents.builtin import token_command
from vibegit.agents.call import Call
from vibegit.agents.providers import is_at_vendors_address
from vibegit.config import HEADER_NAME
from vibegit.errors import ProviderRefused
from vibegit.process.secrets import names_a_secret

# The variables from which the vendors' own clients take headers.
_ANTHROPIC_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_ANTHROPIC_KEY, WORKSPACE_HEADER = "ANTHROPIC_API_KEY", "anthropic-workspace-id"
_OPENAI_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_CARRIES_A_LOGIN = re.compile("authorization|cookie")


class Credentials:
    def __init__(self, call: Call, usual_key_header: str) -> None:
        self._call = call
        self._provider = call.model.provider
        self._usual_key_header = "authorization" if self._provider.token_command else usual_key_header
        self._token = ""
        """What the token command gave for the latest request."""
        self._just_renewed = False

    def headers(self) -> dict[str, str]:
        """Raises ProviderRefused, which never quotes a value."""
        headers = {}
        for name, value in (*self._from_vendor_variables(), *self._provider.headers.items()):
            is_secret = names_a_secret(name) or bool(_CARRIES_A_LOGIN.search(name.lower()))
            headers[name.lower()] = self._checked(value, f"The header {name}", is_secret=is_secret)
        for name, variable in self._provider.headers_env.items():
            if not (value := self._checked(os.environ.get(variable, ""), variable, is_secret=True)):
                raise ProviderRefused(f"The header {name} has no value.", f"Set the variable {variable}.")
            headers[name.lower()] = value
        if key := self._key():
            name = (self._provider.api_key_header or self._usual_key_header).lower()
            headers[name] = f"Bearer {key}" if name == "authorization" else key
        return headers

    def accepted(self) -> None:
        self._just_renewed = False

    def renew(self) -> bool:
        """Makes the next request use a fresh token. False if none can be had, or a fresh one was refused."""
        if not self._token or self._just_renewed:
            return False
        token_command.discard(self._provider, self._token)
        self._just_renewed = True
        return True

    def advice(self, table: str) -> str:
        """What to do when the server refuses them."""
        variable = self._provider.api_key_env
        if self._provider.token_command:
            return "Check the account that token_command logs in to, and what it may use."
        if not variable:
            return f"Name the variable that holds the key as api_key_env under {table}."
        return f"Check the key in {variable}, and what it may use." if self._key() else f"Set {variable}."

    def _key(self) -> str:
        if self._provider.token_command:
            self._token = token_command.token(self._call)
            return self._token
        variable = self._provider.api_key_env or ""
        return self._checked(os.environ.get(variable, ""), variable, is_secret=False)  # known from the start

    def _from_vendor_variables(self) -> Iterator[tuple[str, str]]:
        """They can hold a login, and a config may give the vendor's name to any server.

        Only the workspace, which is no login and belongs to the vendor's key, goes wherever that key goes.
        """
        vendor = self._call.model.provider_name if is_at_vendors_address(self._call.model) else None
        if vendor == "openai":
            for name, variable in _OPENAI_HEADERS.items():
                if value := os.environ.get(variable, "").strip():
                    yield name, value
        elif vendor == "anthropic" or self._provider.api_key_env == _ANTHROPIC_KEY:
            for line in filter(str.strip, os.environ.get(_ANTHROPIC_HEADERS, "").splitlines()):
                name, colon, value = line.strip().partition(":")
                if not colon or not re.fullmatch(HEADER_NAME, name.strip()):
                    raise ProviderRefused(
                        f"A line of {_ANTHROPIC_HEADERS} is no header.", "Write each as NAME: VALUE."
                    )
                if vendor == "anthropic" or name.strip().lower() == WORKSPACE_HEADER:
                    yield name.strip(), value

    def _checked(self, value: str, source: str, *, is_secret: bool) -> str:
        value = value.strip()
        if not (value.isascii() and value.isprintable()):
            raise ProviderRefused(f"{source} holds a character that no key or header has.", "Copy it again.")
        if is_secret and value:
            # A server may quote the value without a scheme such as "Bearer".
            self._call.shell.secrets.learn_values({value, value.split()[-1]}, "a model provider's header")
        return value
