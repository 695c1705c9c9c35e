"""Print the answer of a command in the form that its flags ask for."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from torchbisect.engine.answers.layout import AnyAnswer, document_of
from torchbisect.engine.answers.markdown import write_document
from torchbisect.runners.common.errors import BadInputError
from torchbisect.terminal.document import DocumentPrinter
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
        self._printer.update(document_of(answer, is_partial=True))

    def finish(self, answer: AnyAnswer, file: str | None = None) -> None:
        """Print the rest. `file` is where the best workaround was written."""
        if self._as_json:
            print_json(answer.model_dump(mode="json"))
        elif self._markdown:
            sys.stdout.write(write_document(document_of(answer, file=file)))
        else:
            self._printer.finish(document_of(answer, file=file))
