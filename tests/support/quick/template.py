"""A process that has imported the probe, and forks a supervisor for each request.

The supervisor, the sandbox and the hook are the real ones. Only Python's start is left out: where a
supervisor would start the `python` of a venv, it forks, and the fork enters that venv.

Usage: python template.py FOLDER_ABOVE_THE_PROBE SOCKET
"""

import atexit
import builtins
import contextlib
import gc
import importlib
import json
import os
import shutil
import signal
import site
import socket
import sys
import threading
import types
from importlib.machinery import SourceFileLoader

# Each run would import these again.
_PRELOADED = ("encodings.ascii", "faulthandler", "importlib.util", "linecache", "zipfile", "zlib")
_PROBE_MODULES = ("supervise", "output.tensors", "sandbox.entry", "warm.supervisor", "warm.server")
_HARMLESS_VARIABLES = {"PYTHONPATH", "PYTHONUNBUFFERED"}
_OWN_PYTHON = os.path.realpath(sys.executable)
_STANDARD_PATH = [entry for entry in sys.path if entry.startswith(f"{sys.base_prefix}/lib")][:3]
_LARGEST_REQUEST = 200_000
_PR_SET_DUMPABLE = 4


class _Exec(BaseException):
    """A program asks to be replaced by the command in `args`."""


def serve(line):
    while True:
        message, descriptors, _, _ = socket.recv_fds(line, _LARGEST_REQUEST, 8)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG if message else 0)[0]:
                pass
        if not message:
            return
        if os.fork() == 0:
            line.close()
            _supervise(json.loads(message), descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _supervise(request, descriptors):
    """`descriptors` are the three streams, a pipe that closes at the end, and any ruleset."""
    try:
        os.setsid()
        for number in range(3):
            os.dup2(descriptors[number], number)
            os.close(descriptors[number])
        for descriptor in descriptors[3:]:
            os.set_inheritable(descriptor, False)
        plan = request["run"]["sandbox"]
        if plan and "ruleset" in plan:
            plan["ruleset"] = descriptors[4]
        os.environ["TORCHBISECT_RUN"] = json.dumps(request["run"])
        sys.argv = ["-c", request["arguments"]]
        sys.modules[f"probe.{request['module']}"].main()
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)


def _forking(start):
    """Return a replacement for `probe.supervise.start`, which it calls for other programs."""
    supervise = sys.modules["probe.supervise"]

    def start_or_fork(arguments, output, *passed):
        if not _can_run_here(arguments["command"]):
            return start(arguments, output, *passed)
        guard = arguments["sandbox"] and arguments["sandbox"].guard
        supervise.prctl(supervise.PR_SET_CHILD_SUBREAPER, 1)
        if pid := os.fork():
            if guard:
                guard.start()
            return types.SimpleNamespace(pid=pid)
        os.setsid()
        supervise.prctl(supervise.PR_SET_PDEATHSIG, signal.SIGKILL)
        supervise.prctl(_PR_SET_DUMPABLE, 1)  # as a new program is, or the guard could not read it
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(arguments["cwd"])
        if guard:
            guard.attach()
        first = 3
        for kept in (*sorted(passed), 1024):
            os.closerange(first, kept)
            first = kept + 1
        return _exit(_run_python(arguments["command"]))

    return start_or_fork


def _can_run_here(command):
    """Return whether the command is a script or `-c`, for a venv of this process's Python."""
    python = command[0] == "python" and shutil.which("python")
    words = [word for word in command[1:3] if word != "-I"]
    return (
        bool(python and words)
        and os.path.realpath(python) == _OWN_PYTHON
        and os.access(f"{python.rpartition('/bin/')[0]}/pyvenv.cfg", os.F_OK)
        and (words[0] == "-c" or words[0].endswith(".py"))
        and {name for name in os.environ if name.startswith(("PYTHON", "LD_", "LC_"))}
        <= _HARMLESS_VARIABLES
    )


def _run_python(command):
    """Do what `python` would, and return its exit status."""
    is_isolated = command[1] == "-I"
    script, *arguments = command[2:] if is_isolated else command[1:]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__builtins__ = builtins
    source = arguments.pop(0) if script == "-c" else None
    sys.argv, sys.orig_argv = [script, *arguments], command
    execvp = os.execvp
    if script.endswith("/overlay.py"):
        os.execvp = _replace_program
    try:
        _enter_venv(is_isolated=is_isolated)
        path = "<string>"
        if source is None:
            path = main.__file__ = os.path.abspath(script)
            main.__cached__, main.__loader__ = None, SourceFileLoader("__main__", path)
            source = main.__loader__.get_data(path)
        if not is_isolated:
            sys.path.insert(0, os.path.dirname(path))
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except _Exec as replacement:
        os.execvp, command = execvp, list(replacement.args)
    except SystemExit as end:
        if end.code is None or isinstance(end.code, int):
            return (end.code or 0) & 0xFF
        sys.stderr.write(f"{end.code}\n")
        return 1
    except BaseException as error:
        return _report_uncaught(error)
    else:
        return 0
    return _run_python(command) if _can_run_here(command) else os.execvp(command[0], command)


def _replace_program(_program, command):
    raise _Exec(*command)


def _enter_venv(*, is_isolated):
    given = [] if is_isolated else os.environ.get("PYTHONPATH", "").split(os.pathsep)
    sys.path[:] = [*filter(None, given), *_STANDARD_PATH]
    sys.executable = shutil.which("python")
    sys.modules.pop("sitecustomize", None)
    site.PREFIXES = [sys.base_prefix]
    site.main()
    gc.enable()


def _report_uncaught(error):
    frames = error.__traceback__.tb_next
    sys.last_type, sys.last_traceback = type(error), frames
    sys.last_value = error.with_traceback(frames)
    sys.excepthook(type(error), error, frames)
    return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1


def _exit(status):
    try:
        threading._shutdown()
        atexit._run_exitfuncs()
        vars(sys.modules["__main__"]).clear()  # which flushes the files that the script left open
        if status < 0:
            signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
    finally:
        os._exit(status)


def main():
    gc.disable()
    sys.path[:] = [sys.argv[1], *_STANDARD_PATH]
    # The `.pth` files of this process's own venv may have added other finders.
    sys.meta_path[:] = [each for each in sys.meta_path if "importlib" in each.__module__]
    for name in (*_PRELOADED, *(f"probe.{name}" for name in _PROBE_MODULES)):
        importlib.import_module(name)
    start = _forking(sys.modules["probe.supervise"].start)
    sys.modules["probe.supervise"].start = sys.modules["probe.warm.supervisor"].start = start
    sys.modules["template"] = sys.modules["__main__"]  # so that it outlives its place as __main__
    gc.freeze()
    serve(socket.socket(fileno=int(sys.argv[2])))


if __name__ == "__main__":
    main()
