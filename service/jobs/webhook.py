"""Post the report of a bisection that the watch began."""

from uuid import UUID

import requests

from torchbisect.engine.answers import summary
from torchbisect.engine.answers.markdown import render_markdown
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.runners.common.errors import UnreachableError
from torchbisect.runners.failures.noise import printable
from torchbisect.service.jobs.services import Services

_TIMEOUT_SECONDS = 20
_LONGEST_LINE = 300


def announce(services: Services, job_id: UUID, attempt: int) -> None:
    url, row = services.settings.webhook_url, services.records.get(job_id)
    if not (url and row and row.kind == "bisection" and row.spec["new_builds"]):
        return
    if row.attempt != attempt or row.status not in ("done", "failed"):
        return
    if row.missing and row.status == "failed":  # the watch will try it again, and report then
        return
    bisection = Bisection.model_validate(services.store.bisections.get(job_id))
    public = services.settings.public_url
    link = public and f"{public.rstrip('/')}/api/v1/bisections/{job_id}/report"
    body = {
        "text": slack_text(bisection, link),
        "url": link,
        "markdown": render_markdown(bisection),
        "bisection": bisection.to_json(),
    }
    try:
        with requests.post(
            url.get_secret_value(),
            json=body,
            headers={"Idempotency-Key": f"{job_id}.{attempt}"},
            timeout=_TIMEOUT_SECONDS,
            allow_redirects=False,
        ) as response:
            problem = None if response.status_code < 300 else f"answers {response.status_code}"
    except requests.RequestException as error:  # its text holds the URL, which is a secret
        problem = f"cannot be reached ({type(error).__name__})"
    if problem:
        raise UnreachableError(f"the webhook {problem}")


def slack_text(bisection: Bisection, link: str | None) -> str:
    lines = [bisection.summary]
    lines += [
        f"{fact.label.removesuffix('?')}: {line}"
        for fact in summary.facts(bisection)
        for line in fact.lines
    ]
    text = "\n".join(" ".join(printable(line).split())[:_LONGEST_LINE] for line in lines)
    # With these three characters escaped, the text cannot add a link or mention a channel.
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return f"{text}\n{link}" if link else text
