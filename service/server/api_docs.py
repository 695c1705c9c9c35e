"""`/docs`: Swagger UI, served from a dependency's files under the policy of every other page."""

from importlib.metadata import distribution
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from torchbisect.service.dashboard.rendering import render


def add_api_docs(app: FastAPI) -> None:
    """FastAPI's own page has an inline script, which the policy forbids."""
    files = Path(str(distribution("fastapi-offline").locate_file("fastapi_offline/static")))
    app.mount("/docs/files", StaticFiles(directory=files))

    @app.get("/docs", include_in_schema=False)
    def show_api_docs() -> HTMLResponse:
        return HTMLResponse(render("api_docs.html"))
