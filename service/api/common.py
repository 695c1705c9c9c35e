"""What the routes share."""

from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query, Request
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from torchbisect.service.jobs.services import Services

Item = TypeVar("Item")
NO_NUL = r"^[^\x00]*$"  # PostgreSQL cannot store NUL in text
Text = Annotated[str, Field(max_length=2000, pattern=NO_NUL)]

# This only documents the token in the OpenAPI schema. `AccessMiddleware` checks it.
TOKEN = [Depends(HTTPBearer(auto_error=False, scheme_name="token"))]


def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


TheServices = Annotated[Services, Depends(_services)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=200)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_offset: int | None = Field(description="Null on the last page.")

    @classmethod
    def of(cls, found: list[Item], offset: int, limit: int) -> "Page[Item]":
        """Make a page. `found` holds one item more than `limit` if another page follows."""
        return cls(items=found[:limit], next_offset=offset + limit if found[limit:] else None)
