"""Create the dashboard's web application from its routes and error pages."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.service.api.credentials import Credentials
from torchbisect.service.api.errors import explain
from torchbisect.service.dashboard.pages import error_page
from torchbisect.service.dashboard.rendering import FOLDER
from torchbisect.service.dashboard.routes import (
    command_jobs,
    forms,
    grid,
    jobs,
    repros,
    results,
    sign_in,
)
from torchbisect.service.jobs.services import Services


def make_dashboard(services: Services, credentials: Credentials) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.services, app.state.credentials = services, credentials
    for routes in (grid, results, repros, jobs, command_jobs, forms, sign_in):
        app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=FOLDER / "static"))

    @app.exception_handler(TorchbisectError)
    def explained(request: Request, error: TorchbisectError) -> Response:
        return error_page(request, *explain(error))

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        finding = error.errors()[0]
        place, name = finding["loc"][0], finding["loc"][-1]
        return error_page(request, 404 if place == "path" else 422, f"{name}: {finding['msg']}")

    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        message = "there is no such page" if error.status_code == 404 else str(error.detail)
        return error_page(request, error.status_code, message)

    return app
