"""JSON-RPC messages as bytes, and the error that answers a malformed one."""

import codecs
import json
from typing import Any

import mcp_types as types
from pydantic import ValidationError


class MalformedError(Exception):
    """The bytes are not a JSON-RPC message. `message` says what to do, and never quotes them."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


def encode(message: types.JSONRPCMessage) -> bytes:
    """The message as one line of UTF-8, without a line end."""
    return message.model_dump_json(by_alias=True, exclude_unset=True).encode()


def decode(data: bytes) -> types.JSONRPCMessage:
    """The message in `data`. Invalid UTF-8 is refused like broken JSON, because repairing it would change a file."""
    try:
        message = types.jsonrpc_message_adapter.validate_json(data.removeprefix(codecs.BOM_UTF8), by_name=False)
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            raise MalformedError(types.PARSE_ERROR, "The message is not valid JSON in UTF-8.") from None
        advice = "That is not a JSON-RPC message. Send one message at a time."
        raise MalformedError(types.INVALID_REQUEST, advice) from None
    # A request with an unusable id reads as a notification, and its sender would wait for an answer for ever.
    if isinstance(message, types.JSONRPCNotification) and not message.method.startswith("notifications/"):
        raise MalformedError(types.INVALID_REQUEST, "A request needs an id that is a string or a whole number.")
    return message


def error_reply(data: bytes, error: MalformedError) -> types.JSONRPCError | None:
    """The answer to malformed `data`. None for a notification or a response, which must never be answered.

    It has the request's id if that can be made out, so that the client stops waiting.
    """
    fields = _read_leniently(data)
    is_notification = isinstance(fields.get("method"), str) and "id" not in fields
    is_response = "method" not in fields and ("result" in fields or "error" in fields)
    if is_notification or is_response:
        return None
    details = types.ErrorData(code=error.code, message=error.message)
    return types.JSONRPCError(jsonrpc="2.0", id=_usable_id(fields.get("id")), error=details)


def _read_leniently(data: bytes) -> dict[str, Any]:
    """The fields of a JSON object, whatever bytes its strings hold. Empty if `data` is no such object."""
    try:
        fields = json.loads(data.decode("utf-8-sig", errors="surrogateescape"), strict=False)
    except (ValueError, RecursionError):
        return {}
    if isinstance(fields, dict):
        return fields
    return {}


def _usable_id(value: object) -> types.RequestId | None:
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    # A string with half of a surrogate pair could not be sent back.
    if isinstance(value, str) and not any("\ud800" <= character <= "\udfff" for character in value):
        return value
    return None
