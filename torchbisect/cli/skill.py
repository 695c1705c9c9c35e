"""`skill`: the file that tells a coding agent how to use torchbisect."""

import json
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from torchbisect import outputs
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.trials.answer import Answer
from torchbisect.engine.workaround.answer import Workarounds
from torchbisect.terminal.output import plain, print_parts


def skill(
    to: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write it there, with a JSON Schema of each answer."),
    ] = None,
) -> None:
    """The file says when to call which command, and how to read the verdicts."""
    text = files("torchbisect").joinpath("SKILL.md").read_text(encoding="utf-8")
    if to is None:
        sys.stdout.write(text)
        return
    texts = {"SKILL.md": text}
    answers: dict[str, type[Answer]] = {
        "triage": Triage,
        "bisect": Bisection,
        "shrink": Shrunk,
        "workaround": Workarounds,
    }
    for command, answer in answers.items():
        schema = answer.model_json_schema(mode="serialization")
        texts[f"schemas/{command}.json"] = json.dumps(schema, indent=1) + "\n"
    for name, content in texts.items():
        outputs.require_writable(to / name, None, content=content.encode())
    for name, content in texts.items():
        outputs.write(to / name, content)
    print_parts([plain(f"Wrote {to / 'SKILL.md'}, and the schemas in {to / 'schemas'}.")])
