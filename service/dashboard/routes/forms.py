"""The forms for a repro, a matrix, a bisection and a triage. They reuse the API's checks."""

import re
from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from torchbisect.engine.bisect.request import Request as SearchRequest
from torchbisect.engine.inputs.issues import is_url, read_issue
from torchbisect.engine.inputs.reports.draft import Draft, draft_repro
from torchbisect.engine.inputs.reports.headers import Provenance
from torchbisect.runners.common.errors import BadInputError, TorchbisectError, blaming
from torchbisect.runners.options import RunOptions
from torchbisect.service.api.bisections import NewBisection, start_bisection
from torchbisect.service.api.command_jobs import NewCommandJob, start
from torchbisect.service.api.common import TheServices
from torchbisect.service.api.errors import explain
from torchbisect.service.api.matrix_runs import NewMatrixRun, start_matrix_run
from torchbisect.service.api.repros import NewRepro, store_repro
from torchbisect.service.api.run_options import remote_options
from torchbisect.service.dashboard.pages import Fields, go_to, here, page
from torchbisect.service.dashboard.rendering import repro_url
from torchbisect.service.jobs.services import Services

router = APIRouter(prefix="/new")
FormName = Literal["repro", "matrix", "bisection", "triage"]
_MOST_SUGGESTED = 500  # names; any other can be typed


class _ReviewError(Exception):
    """The argument is a draft that the visitor has not seen yet."""


@router.get("/{thing}")
def show_form(request: Request, services: TheServices, thing: FormName) -> Response:
    """Show a form, filled from the query. The visitor signs in first, so that no input is lost."""
    if not request.state.signed_in:
        return go_to(f"/sign-in?{urlencode({'following': here(request)})}")
    values = dict(request.query_params)
    if thing == "repro" and "replace" in values and "name" in values:
        values["source"] = services.corpus.read(values["name"]).source
    return _form(request, services, thing, 200, values, {})


@router.post("/{thing}")
def take_form(request: Request, services: TheServices, thing: FormName, fields: Fields) -> Response:
    try:
        return go_to(_ACTIONS[thing](services, fields))
    except _ReviewError as review:
        return _form(request, services, thing, 200, fields, {}, *review.args)
    except ValidationError as error:
        status = 422
        errors = {str(each["loc"][0]): _error_text(each) for each in reversed(error.errors())}
    except TorchbisectError as error:
        status, message = explain(error)
        message = re.sub(r"--(block|portable)", r"\1", message)
        errors = {(error.field if isinstance(error, BadInputError) else None) or "": message}
    if "repros" in errors:
        errors["repro"] = errors.pop("repros")
    return _form(request, services, thing, status, fields, errors)


def _form(
    request: Request,
    services: Services,
    thing: FormName,
    status: int,
    values: dict[str, str],
    errors: dict[str, str],
    draft: Draft | None = None,
) -> Response:
    stored = services.store.repros.first_names(_MOST_SUGGESTED, archived=False)
    return page(
        request,
        f"new_{thing}.html",
        status,
        values=values,
        errors=errors,
        draft=draft,
        names=sorted({*services.corpus.names(), *stored})[:_MOST_SUGGESTED],
        default_torch=services.settings.torch,
        run_options=remote_options(RunOptions),
        search_options=remote_options(SearchRequest),
    )


def _error_text(finding: Any) -> str:
    if finding["type"] == "string_pattern_mismatch":
        hints = {
            "python": "Write it as X.Y, from 3.9 on",
            "name": "A name has no slash or control character, and no dot at its start",
        }
        return hints.get(finding["loc"][0], "It holds a character that cannot be stored")
    return str(finding["msg"]).removeprefix("Value error, ")


def _given(fields: dict[str, str], *lists: str) -> dict[str, Any]:
    """Return the fields that are not empty. Those named in `lists` are split into lines."""
    given = {name: text.strip() for name, text in fields.items() if text.strip()}
    return {
        name: [line.strip() for line in text.split("\n") if line.strip()] if name in lists else text
        for name, text in given.items()
    }


def _lists(options: type) -> list[str]:
    return [each.key for each in remote_options(options) if each.kind is list]


def _add_repro(services: Services, fields: dict[str, str]) -> str:
    """Add a repro. If anything had to be changed or guessed, show the draft for review first."""
    text, name, issue = fields.get("source", ""), fields.get("name", "").strip(), None
    with blaming("source"):
        if is_url(text):  # no GitHub token is sent, so that a visitor cannot read private issues
            found = read_issue(text, services.settings, None)
            text, name, issue = found.text, name or found.name, found.url
        fields["name"] = name
        draft = draft_repro(
            text,
            "the text",
            block=fields.get("block", "").strip() or None,
            portable="portable" in fields,
            provenance=Provenance(issue, stranger=issue or "a submission"),
        )
    if draft.changes or issue or ((draft.guesses or draft.warnings) and "seen" not in fields):
        fields |= {"source": draft.source, "seen": "on", "block": ""}
        raise _ReviewError(draft)
    body = NewRepro.model_validate({"name": name, "source": text})
    store_repro(services, body.name, body, replacing="replace" in fields)
    return repro_url(body.name)


def _run_matrix(services: Services, fields: dict[str, str]) -> str:
    given = _given(fields, "repro", *_lists(RunOptions))
    given["repros"] = given.pop("repro", [])
    return f"/matrix-runs/{start_matrix_run(services, NewMatrixRun.model_validate(given)).id}"


def _bisect(services: Services, fields: dict[str, str]) -> str:
    body = NewBisection.model_validate(_given(fields, *_lists(RunOptions), *_lists(SearchRequest)))
    return f"/bisections/{start_bisection(services, body).id}"


def _triage(services: Services, fields: dict[str, str]) -> str:
    return f"/triages/{start(services, 'triage', NewCommandJob.model_validate(_given(fields))).id}"


_ACTIONS: dict[FormName, Callable[[Services, dict[str, str]], str]] = {
    "repro": _add_repro,
    "matrix": _run_matrix,
    "bisection": _bisect,
    "triage": _triage,
}
