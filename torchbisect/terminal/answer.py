"""Print the answer of a command in the form that its flags ask for."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from torchbisect.engine.answers.layout import AnyAnswer, document_of
from torchbisect.engine.answers.markdown import write_document
from torchbisect.engine.matrix.grid import Grid
from torchbisect.runners.common.errors import BadInputError
from torchbisect.terminal.document import DocumentPrinter
from torchbisect.terminal.grid import draw_grid
from torchbisect.terminal.output import print_json


class AnswerPrinter:
    def __init__(
        self,
        *,
        as_json: bool = False,
        markdown: bool = False,
        verbose: bool = False,
        paused: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        if as_json and markdown:
            raise BadInputError("--json and --markdown exclude each other")
        self._as_json = as_json
        self._markdown = markdown
        # JSON and Markdown are written whole at the end. Until then, findings go with the progress.
        self._printer = DocumentPrinter(verbose=verbose, stderr=as_json or markdown, paused=paused)

    def update(self, answer: AnyAnswer) -> None:
        """Print what is new and final in the answer so far."""
        # No line of a matrix is final before its last cell.
        if not isinstance(answer, Grid) and answer.is_partial:
            self._printer.update(document_of(answer))

    def finish(self, answer: AnyAnswer, **more_json: object) -> None:
        """Print the rest."""
        document = document_of(answer)
        if self._as_json and isinstance(answer, Grid):
            self._printer.finish(document)  # for the log of a CI job
            print_json(answer.to_json() | more_json)
        elif self._as_json:
            print_json(answer.to_json() | more_json)
        elif self._markdown:
            sys.stdout.write(write_document(document))
        else:
            self._printer.finish(document, draw_grid(answer) if isinstance(answer, Grid) else ())


def print_grid_page(grid: Grid, *, is_whole: bool) -> None:
    document = document_of(grid)
    if not is_whole:
        document.headline = f"On this page of the grid: {document.headline}"
    DocumentPrinter().finish(document, draw_grid(grid))
