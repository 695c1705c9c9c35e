"""Create the web application from the API's routes, the dashboard and the middleware."""

from importlib.metadata import version

from fastapi import FastAPI
from prometheus_client import CollectorRegistry
from starlette.types import ASGIApp, Receive, Scope, Send

from torchbisect.service.api import bisections, command_jobs, health, matrix_runs, repros, results
from torchbisect.service.api.access import AccessMiddleware, Hosts, is_page
from torchbisect.service.api.common import TOKEN
from torchbisect.service.api.credentials import Credentials
from torchbisect.service.api.errors import Error, documented, handle_errors
from torchbisect.service.dashboard.app import make_dashboard
from torchbisect.service.dashboard.pages import error_page
from torchbisect.service.jobs.services import Services
from torchbisect.service.server.api_docs import add_api_docs

_DESCRIPTION = """Which versions of torch break a script, what broke it, and what to pin.

Every request needs `Authorization: Bearer TOKEN`, except reads of a public service. Every error is
`{"error": {"message": ..., "field": ...}}`.
"""


class _Pages:
    """Sends page requests to the dashboard, a separate application whose errors are pages too."""

    def __init__(self, app: ASGIApp, dashboard: ASGIApp) -> None:
        self._api = app
        self._dashboard = dashboard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._dashboard if is_page(scope.get("path", "")) else self._api
        await app(scope, receive, send)


def make_app(services: Services, hosts: Hosts, credentials: Credentials) -> FastAPI:
    app = FastAPI(
        title="torchbisect",
        version=version("torchbisect"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses=documented(400, 401, 413, 422)
        | {503: {"model": Error, "description": "The database is unavailable."}},
    )
    app.state.services, app.state.metrics = services, CollectorRegistry()
    app.state.metrics.register(health.StoreMetrics(services))
    for routes in (repros, results, matrix_runs, bisections, command_jobs):
        app.include_router(routes.router, prefix="/api/v1", dependencies=TOKEN)
    app.include_router(health.router)
    add_api_docs(app)
    handle_errors(app)
    app.add_middleware(_Pages, dashboard=make_dashboard(services, credentials))
    app.add_middleware(
        AccessMiddleware,
        settings=services.settings,
        hosts=hosts,
        credentials=credentials,
        refuse=error_page,
    )
    app.add_middleware(health.Timing, registry=app.state.metrics)
    return app
