"""The command `bisect`: of a repro, of a suite's findings, or of two environments."""

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.run import run_bisection
from torchbisect.engine.bisect.stored import new_bisection, save
from torchbisect.engine.commands.suites import bisect_suite, bisect_test
from torchbisect.engine.packages.run import bisect_environments
from torchbisect.engine.trials.recording import within_time_limit
from torchbisect.engine.trials.session import Session


def bisect(session: Session, command: Command) -> Bisection:
    answer = new_bisection(command, session.options)
    session.store.repros.keep_with_suite(command.repro)
    with within_time_limit(session, answer):
        if command.environments:
            bisect_environments(session, command, answer)
        elif command.repro.test:
            bisect_test(session, command, answer)
        elif not bisect_suite(session, command, answer):
            run_bisection(session, command, answer)
    save(session, command.repro, answer)  # the time may have run out before the search began
    return answer
