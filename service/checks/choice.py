"""Which check to use."""

from service.checks.check import Check, CheckOptions
from service.checks.exit_status import ExitCheck


def make_check(options: CheckOptions) -> Check:
    return ExitCheck(options)
