"""The document of any answer."""

from torchbisect.engine.answers.bisection import bisection_document
from torchbisect.engine.answers.document import Document
from torchbisect.engine.answers.matrix import matrix_document
from torchbisect.engine.answers.shrink import shrunk_document
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.answers.triage_document import triage_document
from torchbisect.engine.answers.workaround import workarounds_document
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.matrix.grid import Grid
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.workaround.answer import Workarounds

AnyAnswer = Bisection | Shrunk | Workarounds | Triage | Grid


def document_of(answer: AnyAnswer) -> Document:
    match answer:
        case Bisection():
            return bisection_document(answer)
        case Shrunk():
            return shrunk_document(answer)
        case Workarounds():
            return workarounds_document(answer)
        case Triage():
            return triage_document(answer)
        case Grid():
            return matrix_document(answer)
