"""Signing in and out."""

import re

from fastapi import APIRouter, Request, Response

from torchbisect.service.api.common import TheServices
from torchbisect.service.api.credentials import COOKIE, COOKIE_SECONDS
from torchbisect.service.dashboard.pages import Fields, go_to, page
from torchbisect.service.jobs.services import Services

router = APIRouter()
_OWN_PAGE = re.compile(r"/(?![/\\]|sign-)[!-~]*")


@router.get("/sign-in")
def show_sign_in(
    request: Request, services: TheServices, following: str = "/", code: str = ""
) -> Response:
    if request.state.signed_in:
        return _redirect_within_site(following)
    if code and request.app.state.credentials.redeem(code):
        return _sign_in_and_redirect(request, services, following)
    problem = "This link has been used, or is over an hour old." if code else None
    return page(request, "sign_in.html", following=following, problem=problem)


@router.post("/sign-in")
def sign_in(request: Request, services: TheServices, fields: Fields) -> Response:
    following = fields.get("following", "/")
    if request.app.state.credentials.is_token(fields.get("token", "")):
        return _sign_in_and_redirect(request, services, following)
    return page(request, "sign_in.html", 401, following=following, problem="That is not the token.")


@router.post("/sign-out")
def sign_out() -> Response:
    response = go_to("/")
    response.delete_cookie(COOKIE)
    return response


def _redirect_within_site(following: str) -> Response:
    return go_to(following if _OWN_PAGE.fullmatch(following) else "/")


def _sign_in_and_redirect(request: Request, services: Services, following: str) -> Response:
    response = _redirect_within_site(following)
    is_public = (services.settings.public_url or "").startswith(f"https://{request.url.hostname}")
    response.set_cookie(
        COOKIE,
        request.app.state.credentials.new_cookie(),
        max_age=COOKIE_SECONDS,
        secure=request.url.scheme == "https" or is_public,
        httponly=True,
        samesite="lax",
    )
    return response
