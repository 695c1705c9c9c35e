"""Helpers for the routes: render a page, redirect, and read a form's fields."""

from http import HTTPStatus
from pathlib import PurePath
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import UploadFile

from torchbisect.runners.common.text import decode_script
from torchbisect.service.api.common import TheServices
from torchbisect.service.dashboard.rendering import render

_MOST_FIELDS = 50


def page(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    shared = {"served": True, "signed_in": request.state.signed_in, "here": here(request)}
    text = render(template, **{"stamp": None} | shared | values)
    return HTMLResponse(text, status, {"Cache-Control": "private, no-cache"})


def error_page(request: Request, status: int, message: str) -> Response:
    if status == HTTPStatus.UNAUTHORIZED:
        is_read = request.method == "GET"
        problem = None if is_read else "Nothing was done, since you are not signed in."
        following = here(request) if is_read else "/"
        return page(request, "sign_in.html", status, following=following, problem=problem)
    return page(request, "error.html", status, title=HTTPStatus(status).phrase, message=message)


def go_to(path: str) -> Response:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)


def here(request: Request, **changed: object) -> str:
    """Return this page's address. A parameter that is changed to None is left out."""
    kept = [(k, v) for k, v in request.query_params.multi_items() if v and k not in changed]
    query = urlencode([*kept, *((k, v) for k, v in changed.items() if v is not None)])
    path = quote(request.scope["path"])
    return f"{path}?{query}" if query else path


async def _fields(request: Request, services: TheServices) -> dict[str, str]:
    limit = int(services.settings.max_body)
    async with request.form(max_files=1, max_fields=_MOST_FIELDS, max_part_size=limit) as form:
        fields = {n: v.replace("\r\n", "\n") for n, v in form.items() if isinstance(v, str)}
        if isinstance(file := form.get("file"), UploadFile) and file.filename:
            fields["source"] = decode_script(await file.read(), file.filename)
            fields["name"] = fields.get("name") or PurePath(file.filename).stem
        return fields


def _stamp(services: TheServices) -> str:
    return services.store.stamp()


Fields = Annotated[dict[str, str], Depends(_fields)]
# The stamp is read before a page's data, so that a change in between triggers a refresh.
Stamp = Annotated[str, Depends(_stamp)]
