"""What a document says about an answer that is not whole."""

from torchbisect.engine.answers.document import Fact, optional
from torchbisect.engine.trials.budget import Stop

_REASONS = {
    Stop.BUDGET: "A search used up its budget, so it may not have found all there is to find.",
    Stop.TIME_LIMIT: "The time limit was reached before the work was done.",
    Stop.INTERRUPTED: "The command was interrupted before the work was done.",
    Stop.KILLED: "The command was killed before the work was done.",
}


def stop_facts(stopped: Stop | None, resume: str | None) -> list[Fact]:
    if stopped is None:
        return []
    return [
        Fact("Stopped", [_REASONS[stopped]], is_final=False),
        Fact("To go on", optional(resume), is_code=True, is_final=False),
    ]
