"""Turning Azure DevOps's refusals into errors that say what to do."""

import httpx
from pydantic import ValidationError

from vibegit.forges.azure.models import ErrorBody
from vibegit.forges.errors import Forbidden, ForgeError, Invalid, NotFound, TokenRejected
from vibegit.text import one_line

SCOPES = "Code (read and write), Work Items (read and write) and Build (read)"
CHECK_ADDRESS = "Check the remote, AZURE_DEVOPS_URL and any proxy."


def _wants_sign_in(response: httpx.Response) -> bool:
    """A bad token often earns no 401, but a sign-in page that passes for success, or a redirect to one."""
    page = response.is_success and response.headers.get("content-type", "").startswith("text/html")
    return page or response.status_code in (203, 302, 401)


def _http_error(response: httpx.Response, token: str) -> ForgeError:
    if _wants_sign_in(response):
        return TokenRejected(
            "Azure DevOps rejects the token.",
            f"It is wrong, expired, another organization's, or lacks a scope. Set one with {SCOPES}.",
        )
    request, said = response.request, one_line(_message(response).replace(token, "***"), 500).rstrip(".")
    cause = f"Azure DevOps answered {response.status_code} to {request.method} {request.url.path}: {said}."
    match response.status_code:
        case 403:
            return Forbidden(cause, "Check the permissions of the token's account in the project's settings.")
        case 404:
            return NotFound(cause, "Check the name or number, and that the token can see the project.")
        case 400 if "out of range for this server" in said:
            return ForgeError(cause, "Use Azure DevOps Server 2022.1 or later.")
        case 400 | 409 | 412:
            return Invalid(cause)
    return ForgeError(cause, CHECK_ADDRESS)


def _message(response: httpx.Response) -> str:
    """A proxy's error page is no JSON, and says nothing worth showing."""
    try:
        return ErrorBody.model_validate_json(response.content).message or response.reason_phrase
    except ValidationError:
        return response.reason_phrase
