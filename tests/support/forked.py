"""The command line in a process of its own, forked from one that has imported everything.

The imports take seconds, which is more than most tests spend on their work.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile

from tests.support.quick import choice

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preload", __name__, "pytest"])


class ForkedCommand:
    """Like `subprocess.Popen`. Both of its output streams are appended to the file `log`."""

    def __init__(self, *arguments, log=os.devnull, variables=None, prepare=None):
        self.args = list(map(str, arguments))
        variables = os.environ | (variables or {})
        given = self.args, variables, log, prepare, choice.in_use
        self._process = _CONTEXT.Process(target=_run, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if error:
            self.kill()
        self.wait()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


def _run(arguments, variables, log, prepare, stand_ins):
    from torchbisect.cli.main import main

    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None  # so that TMPDIR is read again
    output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    choice.put_in_place(stand_ins)
    if prepare:
        prepare()
    sys.argv = ["torchbisect", *arguments]
    main()
