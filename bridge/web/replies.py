"""What the machine-facing endpoints share: a bounded request body, and JSON replies."""

import json
import socket

from flask import Response, abort, request
from gunicorn.http.errors import ParseException
from werkzeug.exceptions import ClientDisconnected

from bridge.net.deadline import Deadline

LARGEST_BODY = 2 * 1024 * 1024
UPLOAD_SECONDS = 5.0
_RETRY_AFTER = "30"


def reply(status: int, document: object) -> Response:
    headers = {"Retry-After": _RETRY_AFTER} if status == 503 else None
    return Response(json.dumps(document) + "\n", status, headers, content_type="application/json")


def read_body() -> bytes:
    length = request.content_length
    if (length or 0) > LARGEST_BODY:
        abort(413, "The body is over 2 MB.")
    with Deadline(UPLOAD_SECONDS, socket.SHUT_RD) as deadline:
        deadline.watch(request.environ.get("gunicorn.socket"))
        try:
            body = request.stream.read(LARGEST_BODY + 1 if length is None else length)
        except (ClientDisconnected, ParseException, OSError):
            body = None
    if body is None or len(body) < (length or 0):
        if deadline.passed:
            abort(408, f"The upload did not finish within {UPLOAD_SECONDS:g} seconds.")
        abort(400, "The body is cut short, or its chunks are malformed.")
    if len(body) > LARGEST_BODY:
        abort(413, "The body is over 2 MB.")
    return body
