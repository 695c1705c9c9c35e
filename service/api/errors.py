"""Turn every error into a JSON response of the same shape."""

import logging
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from torchbisect.runners.common.errors import BadInputError, TorchbisectError
from torchbisect.runners.failures.noise import printable
from torchbisect.service.jobs.errors import ConflictError, NotFoundError, QueueFullError

_log = logging.getLogger("torchbisect")
_STATUS = {NotFoundError: 404, ConflictError: 409, QueueFullError: 429}
_MEANING = {
    400: "The body or the Host header cannot be used.",
    401: "The token is missing or wrong.",
    404: "The repro, result or job does not exist.",
    409: "The request conflicts with the current state of the repro or job.",
    410: "The log has expired.",
    413: "The body is too large.",
    422: "A field is wrong.",
    429: "The queue is full.",
}
_LONGEST_MESSAGE = 2000


class Problem(BaseModel):
    message: str
    field: str | None = Field(description="The field, parameter or header at fault, if one is.")


class Error(BaseModel):
    error: Problem


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    return {status: {"description": _MEANING[status], "content": content} for status in statuses}


def error_response(
    status: int, message: str, field: str | None = None, headers: Any = None
) -> JSONResponse:
    problem = Problem(
        message=printable(message)[:_LONGEST_MESSAGE], field=field and printable(field)
    )
    return JSONResponse(Error(error=problem).model_dump(), status, headers)


def explain(error: TorchbisectError) -> tuple[int, str]:
    """Return an error's HTTP status and message. A server fault's details go only to the log."""
    if isinstance(error, BadInputError):
        return _STATUS.get(type(error), 422), str(error)
    _log.warning("%s", error)
    return 503, "the service cannot answer now: its log says why"


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(TorchbisectError)
    def explained(_request: Request, error: TorchbisectError) -> JSONResponse:
        headers = {"Retry-After": "60"} if isinstance(error, QueueFullError) else None
        return error_response(*explain(error), getattr(error, "field", None), headers)

    @app.exception_handler(RequestValidationError)
    def invalid(_request: Request, error: RequestValidationError) -> JSONResponse:
        finding = error.errors()[0]
        if finding["type"] == "json_invalid":
            return error_response(
                400, f"the body is not valid JSON: {finding['ctx']['error']}", "body"
            )
        if isinstance(finding.get("input"), bytes) and len(finding["loc"]) == 1:
            return error_response(400, "send the body as application/json", "Content-Type")
        part, *path = finding["loc"]  # the part of the request, such as "body" or "query"
        field = ".".join(map(str, path)) if path else part
        text = "unknown field" if finding["type"] == "extra_forbidden" else finding["msg"]
        return error_response(422, f"{field}: {text.removeprefix('Value error, ')}", field)

    @app.exception_handler(HTTPException)
    def refused(_request: Request, error: HTTPException) -> JSONResponse:
        field = "body" if error.status_code in (400, 413) else None
        return error_response(error.status_code, str(error.detail), field, error.headers)

    @app.exception_handler(Exception)
    def broken(_request: Request, _error: Exception) -> JSONResponse:
        return error_response(500, HTTPStatus.INTERNAL_SERVER_ERROR.phrase)
