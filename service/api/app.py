"""The application, put together."""

from importlib.metadata import version

from fastapi import FastAPI
from prometheus_client import CollectorRegistry

from service.api import bisections, health, matrix_runs, repros, results
from service.api.door import Door, Hosts
from service.api.errors import Error, documented, handle_errors
from service.jobs.desk import Desk

_DESCRIPTION = """Which versions of torch break a script, what broke it, and what to pin.

Every write needs `Authorization: Bearer TOKEN`. Every error is
`{"error": {"message": ..., "field": ...}}`.
"""


def make_app(desk: Desk, hosts: Hosts, token: str) -> FastAPI:
    app = FastAPI(
        title="torchbisect",
        version=version("torchbisect"),
        description=_DESCRIPTION,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses=documented(400, 401, 413, 422)
        | {503: {"model": Error, "description": "The database is away."}},
    )
    app.state.desk, app.state.metrics = desk, CollectorRegistry()
    app.state.metrics.register(health.StoreMetrics(desk))
    for routes in (repros, results, matrix_runs, bisections):
        app.include_router(routes.router, prefix="/api/v1")
    app.include_router(health.router)
    handle_errors(app)
    app.add_middleware(Door, settings=desk.settings, hosts=hosts, token=token)
    app.add_middleware(health.Timing, registry=app.state.metrics)
    return app
