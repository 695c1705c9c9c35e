"""Name the pull request of the first suspect, and look it up in the release notes."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from torchbisect.engine.bisect.causes import Certainty, NotesEntry, PullRequest, Suspect
from torchbisect.engine.history.github import GitHub
from torchbisect.engine.history.release_notes import entries_naming
from torchbisect.engine.history.sources import tags_of

_BREAKING_LABELS = ("topic: bc breaking", "module: bc-breaking")
_DRAFTS, _FIRST_DRAFT = "meta-pytorch/torch-release-notes", Version("2.7")
_MOST_RELEASES, _MOST_ENTRIES = 3, 3


def certainty_of(suspect: Suspect, commits: int | None) -> Certainty | None:
    """None if nothing speaks for this commit more than for the others."""
    if commits == 1 or suspect.is_confirmed:
        return "confirmed"
    if suspect.wrote_lines and suspect.revert_flips is None:
        return "wrote_lines"
    return "touched_file" if suspect.changed_kernels else None


def pull_request_of(suspect: Suspect, certainty: Certainty, page: str | None) -> PullRequest | None:
    """From the commit alone. A bot's revert has no pull request, so the reverted one is named."""
    number = suspect.pull_request or suspect.reverts_pull_request
    if number is None:
        return None
    return PullRequest(
        number=number,
        title=suspect.pull_request_title,
        author=suspect.author,
        date=suspect.date,
        url=page and f"{page}/pull/{number}",
        commit=suspect.commit,
        certainty=certainty,
        reverted=suspect.pull_request is None,
    )


def find_number(suspect: Suspect, github: GitHub) -> None:
    """The commits of a merged branch do not name their pull request."""
    if not (suspect.pull_request or suspect.reverts_pull_request):
        found = github.pull_request_of(suspect.commit)
        suspect.pull_request = found.number if found else None


def add_details(pull: PullRequest, github: GitHub) -> None:
    if found := github.pull_request(pull.number):
        pull.title, pull.author = found.title, (found.user and found.user.login) or pull.author
        pull.breaking_labels = [each.name for each in found.labels if each.name in _BREAKING_LABELS]


def add_release_notes(
    pull: PullRequest, suspect: Suspect, releases: Sequence[Version], github: GitHub
) -> None:
    """`releases` are those in which it may first have shipped, oldest first."""
    numbers = dict.fromkeys(filter(None, [pull.number, suspect.relands_pull_request]))
    for release in releases[-_MOST_RELEASES:]:
        for text, url, is_draft in _notes(release, github):
            pull.notes_read = list(dict.fromkeys([*pull.notes_read, str(release)]))
            pull.release_notes = [
                NotesEntry(
                    release=str(release),
                    number=number,
                    section=entry.section,
                    text=entry.text,
                    incompatible=entry.is_incompatible,
                    draft=is_draft,
                    url=url,
                )
                for number in numbers
                for entry in entries_naming(text, github.name, number)
            ][:_MOST_ENTRIES]
            if pull.release_notes:
                return


def _notes(release: Version, github: GitHub) -> Iterator[tuple[str, str, bool]]:
    """Yield the published notes, and then torch's draft, which has no limit of size."""
    is_torch = github.name == "pytorch/pytorch"
    for tag in [f"v{release}"] if is_torch else tags_of(str(release)):
        if body := github.release_notes(tag):
            yield body, f"{github.page}/releases/tag/{tag}", False
            break
    path = f"{release}/final.md"
    has_draft = is_torch and release >= _FIRST_DRAFT and not release.micro
    if has_draft and (draft := github.read("main", path, _DRAFTS)):
        yield draft.decode(errors="replace"), f"{github.site}/{_DRAFTS}/blob/main/{path}", True
