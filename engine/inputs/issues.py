"""Read a GitHub issue as a bug report."""

import datetime as dt
import re
from dataclasses import dataclass

from pydantic import BaseModel

from torchbisect.engine.history.commit import HistoryError
from torchbisect.engine.history.github_requests import GitHubRequests, Token
from torchbisect.engine.inputs.reports.blocks import read_report
from torchbisect.runners.common.errors import BadInputError, UnreachableError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.common.text import from_json, is_web_link


@dataclass(frozen=True)
class Issue:
    url: str
    name: str
    text: str
    title: str = ""
    date: dt.date | None = None


class _Post(BaseModel):
    body: str | None = None
    title: str = ""  # a comment has none
    created_at: dt.datetime | None = None


def is_url(text: str) -> bool:
    return is_web_link(text.strip())


def read_issue(url: str, settings: Settings, token: str | None) -> Issue:
    """Read the issue's body, or the comment in the URL.

    If the body has no code, add the comments.
    """
    root = settings.github_url.rstrip("/")
    place = r"/(\w[\w.-]*)/(\.?\w[\w.-]*)/(?:issues|pull)/(\d+)/?(?:\?[^#]*)?(?:#(.*))?"
    if not (match := re.fullmatch(re.escape(root) + place, url.strip())):
        raise BadInputError(f"{url} is not the URL of an issue, such as {root}/OWNER/NAME/issues/1")
    if not settings.upstream:
        raise BadInputError(
            "TORCHBISECT_UPSTREAM is off: save the issue's text to a file, and add that file"
        )
    owner, name, number, anchor = match.groups()
    api, url_root = GitHubRequests(Token(token), Progress()), settings.github_api_url.rstrip("/")
    issues = f"{url_root}/repos/{owner}/{name}/issues"
    comment = re.fullmatch(r"issuecomment-(\d+)", anchor or "")
    try:
        found, _ = api.json(
            f"{issues}/comments/{comment[1]}" if comment else f"{issues}/{number}", _Post
        )
        if found is None:
            raise BadInputError(f"GitHub has no {url}, or shows it only with GITHUB_TOKEN")
        texts = [found.body or ""]
        if not comment and not read_report(_plain(texts), url).blocks:
            comments, _ = api.json(f"{issues}/{number}/comments?per_page=100", list[_Post])
            texts += [each.body or "" for each in comments or ()]
    except HistoryError as error:
        raise UnreachableError(str(error)) from None
    stem = re.sub(r"\W", "_", f"{name}_{number}").strip("_")
    date = found.created_at.date() if found.created_at else None
    return Issue(url.strip(), stem, _plain(texts), from_json(found.title), date)


def _plain(texts: list[str]) -> str:
    return from_json("\n\n".join(texts))
