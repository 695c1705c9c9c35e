"""Run pytest on the folder `project`, and report how its tests ended.

When one result is wanted, the run ends like a script, with the first failure as its exception. When
a row per test is wanted, each test and each collected file gets its own timeout, and a line in
`records` that is written immediately.
"""

from __future__ import annotations

import faulthandler
import hashlib
import importlib
import json
import os
import re
import sys
import time
from collections.abc import Generator
from typing import Any

COLLECTION = "(collection)"
PYTEST_ITSELF = "(pytest)"
DOES_NOT_APPLY = 125
MAX_LOG = 100_000
NO_TESTS = 5
FORK_CRASHED = re.compile(r"running the test CRASHED with signal (\d+)")  # from pytest-forked
hook: Any = sys.modules["sitecustomize"]


def is_below(test: str, path: str) -> bool:
    return path in ("", ".") or f"{test}/".startswith((f"{path}/", f"{path}::", f"{path} "))


def chain_of(excinfo: Any) -> list[Any]:
    error = excinfo and excinfo.value
    if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        error = error.__cause__ or error.__context__ or error
    return list(hook.describe_chain(error))


class Watcher:
    """A pytest plugin. `only` selects a single row, and `done` lists rows that already ran.

    `chosen` selects several tests. With `in_suite`, the tests before the selected ones run too.
    """

    def __init__(
        self,
        only: str | None,
        done: list[str],
        seconds: float | None,
        chosen: list[str],
        in_suite: bool,
    ) -> None:
        self.only, self.done, self.seconds, self.in_suite = only, set(done), seconds, in_suite
        self.chosen = {only} if only else set(chosen)
        self.files = {test.partition("::")[0] for test in self.chosen}
        self.hashes = {test.rpartition("#")[2] for test in self.chosen if "#" in test}
        self.row: dict[str, Any] = {}
        self.ended: dict[str, Any] = {}  # the last row that was written
        self.started: dict[str, Any] = {}
        self.outcomes: list[str] = []  # one for each test
        self.failures: list[dict[str, Any]] = []  # the rows that failed
        self.sections: list[tuple[str, str]] = []
        self.is_tried_again = False
        self.reason = ""
        self.only_is_there = False
        self.deselected = False
        self.broke_off = ""
        if seconds:
            os.makedirs("records")
            self.records = os.open("records/rows", os.O_WRONLY | os.O_CREAT)
            self.stack = os.open("records/stack", os.O_WRONLY | os.O_CREAT)

    def begin(self, test: str) -> None:
        self.row = {"test": test, "status": 0, "log": ""}
        self.started[test] = time.monotonic(), hook.describe_torch()
        self.only_is_there |= test == self.only
        self.write({"test": test})

    def note(self, report: Any, chain: list[Any]) -> None:
        row = self.row
        if report.failed and row["status"] in (0, DOES_NOT_APPLY):
            crash = None if chain else FORK_CRASHED.search(report.longreprtext)
            row.update(status=128 + int(crash[1]) if crash else 1, chain=chain)
            row["log"] += f"{report.longreprtext[-MAX_LOG:]}\n"
        elif report.skipped and not row["status"]:
            said = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
            self.reason = str(said).removeprefix("Skipped: ")
            row.update(status=DOES_NOT_APPLY)
        elif report.passed and report.when == "call" and row["status"] == DOES_NOT_APPLY:
            row.update(status=0)  # only a subtest was skipped

    def end(self, sections: list[tuple[str, str]]) -> None:
        row = self.row
        if row["status"] not in (0, DOES_NOT_APPLY):
            self.failures.append(row)
        started, before = self.started.pop(row["test"])
        facts = hook.describe_torch()
        for name in facts.keys() & {"graphs", "graph_breaks", "frames", "recompiles"}:
            facts[name] = max(facts[name] - before.get(name, 0), 0)
        printed = "".join(f"--- {title}\n{text[-MAX_LOG:]}\n" for title, text in sections)
        row["log"] = printed + row["log"] + (self.reason if row["status"] == DOES_NOT_APPLY else "")
        if streams := getattr(sys.modules.get("torchbisect_streams"), "ACTIVE", None):
            for title, text in sections:  # pytest has kept them from the real streams
                streams.add_text(1 if "stdout" in title else 2, text)
        times = {"started": started, "seconds": time.monotonic() - started}
        self.ended = {**row, **facts, **times, "pid": os.getpid(), "warnings": []}
        self.write(self.ended)

    def pytest_warning_recorded(self, warning_message: Any, nodeid: str) -> None:
        """pytest tells of a test's warnings after its end, so its row is written again."""
        said = warning_message
        text = hook.RECORDER and hook.RECORDER.describe(
            said.message, said.category, [said.filename]
        )
        if text and nodeid == self.ended.get("test") and text not in self.ended["warnings"]:
            self.ended["warnings"].append(text)
            self.write(self.ended)

    def write(self, record: dict[str, Any]) -> None:
        if self.seconds:
            os.write(self.records, json.dumps(record).encode() + b"\n")
            faulthandler.enable(self.stack)
            faulthandler.dump_traceback_later(self.seconds, exit=True, file=self.stack)

    def around_conftests(self) -> Generator[None, Any, None]:
        failure = (yield).excinfo
        if failure and type(failure[1]).__name__ == "ConftestImportFailure":
            self.fail(failure[1].__cause__ or failure[1].__context__)

    def before_main(self, config: Any) -> None:
        """Force a single process, since the exceptions of xdist's workers are not visible here."""
        option = config.option
        option.numprocesses, option.dist, option.tx = 0, "no", []
        option.continue_on_collection_errors = True
        # With -x, one flaky or ever failing test would hide all that follow it.
        option.maxfail = 0 if self.seconds or self.in_suite else 1

    def pytest_ignore_collect(self, collection_path: Any, config: Any) -> bool | None:
        path = os.path.relpath(collection_path, config.rootpath)
        is_other = self.files and not self.in_suite and not self.has_chosen(path)
        return True if is_other or f"{path} {COLLECTION}" in self.done else None

    def around_collector(self, collector: Any) -> Generator[None, Any, None]:
        path = collector.nodeid
        is_file = path not in ("", ".") and "::" not in path
        if is_file:
            self.begin(f"{path} {COLLECTION}")
        report = (yield).get_result()
        is_ours = self.only is None or is_below(self.only, path)
        if not is_file and report.failed and collector is not collector.session:
            self.begin(f"{path} {COLLECTION}")
        elif not is_file:
            return
        excinfo = getattr(getattr(report, "call", None), "excinfo", None)
        if is_ours:
            self.note(report, chain_of(excinfo))
        else:  # a file that the command names cannot be ignored
            report.outcome, report.result = "passed", []
        self.end(report.sections)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        kept = [number for number, item in enumerate(items) if self.is_chosen(item.nodeid)]
        if self.in_suite and kept:
            kept = list(range(kept[-1] + 1))
        items[:] = [items[number] for number in kept if items[number].nodeid not in self.done]

    def has_chosen(self, path: str) -> bool:
        return any(is_below(file, path) for file in self.files)

    def is_chosen(self, test: str) -> bool:
        """An id in which a secret was masked ends with a hash of the real one."""
        if not self.chosen or test in self.chosen:
            return True
        return hashlib.sha256(test.encode(errors="replace")).hexdigest()[:8] in self.hashes

    def pytest_collection_finish(self) -> None:
        self.row = {"test": COLLECTION, "status": 0, "log": ""}
        self.end([])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.is_tried_again = False
        if self.only is None or self.is_chosen(nodeid):  # the others only prepare for it
            self.begin(nodeid)

    def around_report(self, call: Any) -> Generator[None, Any, None]:
        """A plugin may make a report in a fork, or drop it. So it only carries its error along."""
        report = (yield).get_result()
        if call.excinfo:
            report.torchbisect_chain = chain_of(call.excinfo)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.nodeid in self.started:
            self.is_tried_again |= report.outcome == "rerun"
            self.sections = report.sections
            self.note(report, vars(report).get("torchbisect_chain", []))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if nodeid in self.started and not self.is_tried_again:
            self.outcomes.append("skip" if self.row["status"] == DOES_NOT_APPLY else "ran")
            self.end(self.sections)

    def pytest_addoption(self, parser: Any) -> None:
        """The project may have settings for pytest's faulthandler, which `main` turns off."""
        importlib.import_module("_pytest.faulthandler").pytest_addoption(parser)

    def pytest_deselected(self) -> None:
        self.deselected = True

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self.broke_off = f"pytest stopped early: {excinfo.typename}: {excinfo.value}"[:500]

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.begin(PYTEST_ITSELF)
        self.fail(excinfo.value)

    def fail(self, error: BaseException | None) -> None:
        self.row.update(status=1, chain=hook.describe_chain(error))
        self.end([])

    def exit_status(self, status: int) -> int:
        hook.CHAIN = []
        if self.row.get("test") in self.started and self.row["status"] == 1:
            self.end(self.sections)  # pytest stopped before the end of a test that had failed
        if self.broke_off and (self.seconds or not self.failures):
            hook.PROBLEM = self.broke_off
            return status or 1
        if self.failures:
            hook.CHAIN = self.failures[0]["chain"]
            return int(self.failures[0]["status"])
        if self.only and self.only.endswith(COLLECTION) and self.only_is_there:
            return 0
        if self.outcomes and status in (0, 1):
            if "ran" in self.outcomes:
                # What else fails the session, such as low coverage, is not about one test.
                return 0 if self.only else status
        elif status == NO_TESTS and self.only:
            self.reason = self.reason or f"pytest finds no {self.only}"
        elif status != NO_TESTS or not (self.done or (self.reason and not self.deselected)):
            hook.PROBLEM = "no tests collected" if status == NO_TESTS else "pytest could not run"
            return status or 1
        print(self.reason)  # noqa: T201
        return DOES_NOT_APPLY


def main(arguments: list[str], as_module: bool, **options: Any) -> None:
    pytest: Any = importlib.import_module("pytest")
    for name, method, wraps in [
        ("pytest_load_initial_conftests", Watcher.around_conftests, True),
        ("pytest_make_collect_report", Watcher.around_collector, True),
        ("pytest_runtest_makereport", Watcher.around_report, True),
        ("pytest_cmdline_main", Watcher.before_main, False),
    ]:
        setattr(Watcher, name, pytest.hookimpl(hookwrapper=wraps, tryfirst=True)(method))
    watcher = Watcher(**options)
    os.chdir("project")
    del sys.path[0]
    if as_module:
        sys.path.insert(0, os.getcwd())
    sys.argv = ["pytest", *arguments]
    watcher.begin(COLLECTION)
    # pytest's own faulthandler would keep the hook from getting the stack of a crash.
    status = pytest.main(["-p", "no:faulthandler", *arguments], plugins=[watcher])
    sys.exit(watcher.exit_status(int(status)))
