"""What a triage keeps of a report beside its script. A job stores it."""

import datetime as dt
import re

from pydantic import BaseModel, Field

from torchbisect.engine.inputs.reports.blocks import Report
from torchbisect.engine.inputs.reports.good_and_bad import Ends
from torchbisect.engine.inputs.reports.symptom import Symptom, read_symptom
from torchbisect.engine.inputs.reports.versions import dumped_packages, torch_of_reporter
from torchbisect.runners.failures.noise import printable

_LONGEST_TITLE = 256
_OTHER_HARDWARE = re.compile(r"(?i)\b(mps|xpu|rocm|tpu|npu|arm(64)?|aarch64|s390x|macos|windows)\b")


class ReportFacts(BaseModel, frozen=True):
    """The part that an answer shows."""

    title: str = ""
    torch: str | None = Field(default=None, description="For a nightly, the release it led to.")
    good: str | None = Field(default=None, description="As its prose says. No run has checked it.")
    bad: str | None = Field(default=None, description="Likewise.")
    has_dump: bool = Field(default=False, description="Whether it has `collect_env`'s output.")
    hardware: str | None = Field(default=None, description="Another kind that its title names.")
    lacks: str | None = Field(default=None, description="Why it has nothing to run.")
    skipped: list[str] = Field(default=[], description="Shell lines, each with the reason.")


class Reported(ReportFacts, frozen=True):
    symptom: Symptom = Symptom()
    packages: dict[str, str] = {}  # those of its dump
    date: dt.date | None = None
    had_no_gpu: bool = False
    has_users_script: bool = False  # which is written to fail while the bug lives
    other_scripts: list[str] = []  # to try if the first does not show the symptom

    @classmethod
    def of(cls, report: Report, ends: Ends) -> "Reported":
        hardware = _OTHER_HARDWARE.search(report.title)
        return cls(
            title=printable(report.title[:_LONGEST_TITLE]),
            symptom=read_symptom(report, ends),
            torch=torch_of_reporter(report.text),
            good=ends.good,
            bad=ends.bad,
            packages=dumped_packages(report.text),
            has_dump="PyTorch version:" in report.text or "[pip3]" in report.text,
            hardware=hardware[0] if hardware else None,
            had_no_gpu="Is CUDA available: False" in report.text,
        )

    def for_answer(self) -> ReportFacts:
        return ReportFacts.model_validate(self.model_dump())
