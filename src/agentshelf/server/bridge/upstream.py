"""Requests to the running server.

They are all in the protocol's stateless revision, whichever one the client speaks. Each then carries the client's name
and the project, and there is no session to lose when the server restarts.

The SDK's client is not used, because it does not tell a request that never left from one whose answer was lost.
"""

import logging
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import mcp_types as types
from mcp.shared import inbound
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from agentshelf.config.server_url import is_on_loopback, stateless_route
from agentshelf.errors import Code, ShelfError, UsageError
from agentshelf.server import messages
from agentshelf.server.project import PROJECT_KEY
from agentshelf.text.display import clip, one_line

Result = TypeVar("Result", bound=types.Result)

CONNECT_SECONDS = 5
ANSWER_SECONDS = 55
"""Longer than a call may `wait`, and shorter than the minute after which many clients give up."""

_REVISION = "2026-07-28"
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_CHECK_TOKEN = "Ask the user to check AGENTSHELF_TOKEN, and then to restart this client."
_CHECK_ADDRESS = "Ask the user to check the address."
# For a status, the code of the error and advice to add to the server's own.
_REFUSALS: Mapping[int, tuple[Code, str]] = {
    401: ("denied", _CHECK_TOKEN),
    403: ("denied", "Tell the user."),
    408: ("unavailable", "Try again in a moment."),
    413: ("too_large", ""),
    429: ("busy", "Try again in a moment."),
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Target:
    """Where a bridge leads. With no `project`, the server's own holds."""

    url: str
    token: str | None = field(repr=False)
    project: str | None


class NoAnswerError(ShelfError):
    """A request may have reached the server, but no answer came back."""

    def __init__(self, what_happened: str, *, timed_out: bool = False) -> None:
        super().__init__("unavailable", f"{what_happened} Try again in a moment.")
        self.what_happened = what_happened
        self.timed_out = timed_out


class Upstream:
    """The running server. No request is ever sent twice from here.

    A failure raises `MCPError` if it is the server's answer, and `NoAnswerError` if the server may have acted. Any
    other `ShelfError` means that it surely did not.
    """

    def __init__(self, target: Target, http: httpx2.AsyncClient) -> None:
        self._target = target
        self._url = stateless_route(target.url)
        self._http = http
        # Without the rest of the address, which could hold a secret.
        self._name = f"The agentshelf server at {urlsplit(target.url).netloc}"
        self.is_failing = False
        """Whether the latest request to end got no answer of the protocol's."""

    async def ask(
        self,
        method: str,
        params: Mapping[str, Any],
        result_type: type[Result],
        client: types.Implementation | None = None,
    ) -> Result:
        async with self._post(method, params, client) as response:
            await response.aread()
            result = self._result_in(response, result_type)
        # It names the other server, in a form that only one era has.
        result.meta = None
        return result

    async def listen(self, uris: list[str]) -> AsyncGenerator[types.JSONRPCNotification]:
        """The notifications of a subscription, until the server ends it."""
        params = {"notifications": {"resourceSubscriptions": uris}}
        async with self._post("subscriptions/listen", params, None) as response:
            if not response.headers.get("content-type", "").startswith("text/event-stream"):
                await response.aread()
                self._result_in(response, types.Result)
                return
            async for event in httpx2.EventSource(response, max_event_size=None):
                message = _message_in(event.data.encode())
                if isinstance(message, types.JSONRPCNotification):
                    yield message

    @asynccontextmanager
    async def _post(
        self, method: str, params: Mapping[str, Any], client: types.Implementation | None
    ) -> AsyncIterator[httpx2.Response]:
        params = {**params, "_meta": self._envelope(client)}
        body = messages.encode(types.JSONRPCRequest(jsonrpc="2.0", id=1, method=method, params=params))
        headers = self._headers(method, params)
        try:
            async with self._http.stream("POST", self._url, content=body, headers=headers) as response:
                yield response
        except httpx2.RequestError as error:
            raise self._noted(self._failure_to_reach(error)) from None
        if self.is_failing:
            logger.info("%s answers again.", self._name)
            self.is_failing = False

    def _envelope(self, client: types.Implementation | None) -> dict[str, Any]:
        envelope: dict[str, Any] = {types.PROTOCOL_VERSION_META_KEY: _REVISION, types.CLIENT_CAPABILITIES_META_KEY: {}}
        if client:
            envelope[types.CLIENT_INFO_META_KEY] = {"name": client.name, "version": client.version}
        if self._target.project:
            envelope[PROJECT_KEY] = self._target.project
        return envelope

    def _headers(self, method: str, params: Mapping[str, Any]) -> dict[str, str]:
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            inbound.MCP_PROTOCOL_VERSION_HEADER: _REVISION,
            inbound.MCP_METHOD_HEADER: method,
        }
        if method in inbound.NAME_BEARING_METHODS:
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params[inbound.NAME_BEARING_METHODS[method]])
        if self._target.token:
            headers["Authorization"] = f"Bearer {self._target.token}"
        return headers

    def _result_in(self, response: httpx2.Response, result_type: type[Result]) -> Result:
        message = _message_in(response.content)
        if isinstance(message, types.JSONRPCError):
            raise MCPError.from_error_data(message.error)
        if isinstance(message, types.JSONRPCResponse):
            with suppress(ValidationError):
                return result_type.model_validate(message.result, by_name=False)
        raise self._noted(self._failure_in(response))

    def _failure_to_reach(self, error: httpx2.RequestError) -> ShelfError:
        if isinstance(error, _NEVER_SENT):
            why = clip(one_line(str(error)), 200) or "it took too long"
            advice = "Nothing was sent, so try again in a moment. If it lasts, tell the user."
            return ShelfError("unavailable", f"{self._name} cannot be reached ({why}). {advice}")
        if isinstance(error, httpx2.TimeoutException):
            return NoAnswerError(f"{self._name} did not answer in {ANSWER_SECONDS} seconds.", timed_out=True)
        return NoAnswerError(f"{self._name} was cut off before it answered.")

    def _failure_in(self, response: httpx2.Response) -> ShelfError:
        status = response.status_code
        if response.is_success:
            return NoAnswerError(f"{self._name} gave an answer that is not agentshelf's. Its address may be wrong.")
        # A proxy also gives these when it has passed a request on, and then lost the server.
        if response.is_server_error:
            return NoAnswerError(f"{self._name} is not working (status {status}).")
        code, advice = _REFUSALS.get(status, ("unavailable", _CHECK_ADDRESS))
        sentences = [f"{self._name} refused this with status {status}, and did nothing.", _reason_in(response), advice]
        return ShelfError(code, " ".join(filter(None, sentences)))

    def _noted(self, error: ShelfError) -> ShelfError:
        """Log the first of a run of failures."""
        if not self.is_failing:
            logger.warning(error.what_happened if isinstance(error, NoAnswerError) else error.message)
        self.is_failing = True
        return error


@asynccontextmanager
async def open_upstream(target: Target) -> AsyncIterator[Upstream]:
    """This sends nothing yet. No redirect is followed, so the token goes to no other address."""
    transport = None
    if is_on_loopback(target.url):
        # A client that is given a transport uses no proxy. Without TLS it need not load certificates, which is slow.
        transport = httpx2.AsyncHTTPTransport(verify=urlsplit(target.url).scheme != "http")
    try:
        http = httpx2.AsyncClient(transport=transport, timeout=httpx2.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS))
    except (ImportError, ValueError, httpx2.InvalidURL):
        raise UsageError(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. Give an HTTP one."
        ) from None
    async with http:
        yield Upstream(target, http)


def _message_in(data: bytes) -> types.JSONRPCMessage | None:
    try:
        return messages.decode(data)
    except messages.MalformedError:
        return None


def _reason_in(response: httpx2.Response) -> str:
    """What agentshelf says when it refuses a request. A proxy's page gives nothing."""
    # That for a token tells the owner which command to run, which is not for a model to obey.
    if response.status_code == 401:
        return "The token is missing, wrong, revoked or expired."
    try:
        return clip(one_line(str(response.json()["error"])), 400)
    except (ValueError, LookupError, TypeError):
        return ""
