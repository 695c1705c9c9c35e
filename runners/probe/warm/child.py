"""One run in a fork of the server, as close to `python script.py` or `-m` as a fork allows."""

from __future__ import annotations

import atexit
import contextlib
import gc
import json
import os
import signal
import sys
import threading
from importlib import import_module
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

from ..process_tree import PR_SET_PDEATHSIG, prctl
from . import cpu_probes, patches
from .imports import Imports
from .safety import Safety
from .variables import ANY


def note(folder: str, **facts: object) -> None:
    """Write notes for the warm supervisor, which adds them to its answer."""
    with open(os.path.join(folder, "warm.json"), "w", encoding="utf-8") as file:
        json.dump(facts, file)


def give_up(folder: str, why: str) -> NoReturn:
    note(folder, cold=why)
    os._exit(1)


def is_module(path: str) -> bool:
    """A folder of data, such as `datasets`, hides no installed package of that name."""
    return os.path.isfile(path if path.endswith(".py") else os.path.join(path, "__init__.py"))


def run(
    request: dict[str, Any],
    output: int,
    leaving: int,
    imports: Imports,
    safety: Safety,
    functions: patches.Functions,
) -> NoReturn:
    os.setsid()
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    probe, work, pid = request["probe"], request["cwd"], os.getpid()
    os.chdir(work)
    words = request["command"][2 if request["command"][1] == "-u" else 1 :]
    script = None if words[0] == "-m" else os.path.join(work, words[0])
    first = os.path.dirname(os.path.normpath(script)) if script else work
    # PYTHONPATH may name a project's folders, which were missing when the server started.
    for folder in [first, *(entry for entry in sys.path if f"{entry}/".startswith(f"{work}/"))]:
        sys.path_importer_cache.pop(folder, None)
        for name in os.listdir(folder) if os.path.isdir(folder) else ():
            module = name.removesuffix(".py")
            is_loaded = module in sys.modules or module in imports.hidden
            if is_loaded and module != "__main__" and is_module(os.path.join(folder, name)):
                give_up(probe, f"{name} shadows a module")
    safety.reseed()
    path = list(sys.path)
    sys.path.insert(0, first)
    sys.argv = words
    if hasattr(sys, "orig_argv"):
        sys.orig_argv = request["command"]
    imports.own_folder, imports.is_child = f"{work}/", True
    sys.meta_path.insert(0, imports)
    cpu_probes.remember({**sys.modules, **imports.hidden})
    variables = dict(os.environb)
    imports.restore_variables()

    def require_same_variables(read: set[bytes]) -> None:
        names = read | {
            name
            for name in ((*os.environb, *variables) if ANY in read else ())
            # Pytest keeps its version and the current test there, and the hook its folder.
            if not name.startswith((b"PYTEST_", b"TORCHBISECT_"))
        }
        changed = [name for name in names if os.environb.get(name) != variables.get(name)]
        if changed and os.getpid() == pid:
            give_up(probe, f"it sets {min(changed).decode()} before an import that may read it")

    imports.before_reveal = require_same_variables
    status = execute(script, request, imports, functions)
    if os.getpid() == pid:
        note(probe, learned=[] if request["patches"] else imports.learned(path), status=status)
    if request["quick_exit"] and is_alone():
        exit_quickly(status, leaving if os.getpid() == pid else None)
    gc.unfreeze()  # or Python's shutdown would not finalize what the imported modules hold
    sys.exit(status)


def is_alone() -> bool:
    """Wait for the other threads, as Python does at its end. Inductor leaves a pool of them."""
    if threading.active_count() > 1:
        threading._shutdown()  # type: ignore[attr-defined]
    return threading.active_count() == 1


def exit_quickly(status: int, leaving: int | None) -> NoReturn:
    """Exit with the script's own objects finalized, but without tearing down the libraries."""
    atexit._run_exitfuncs()
    for name in ("last_type", "last_value", "last_traceback"):
        vars(sys).pop(name, None)
    for name in ("__main__", "__mp_main__"):
        sys.modules.pop(name, None)
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        if stream and not stream.closed:
            stream.flush()
    if leaving is not None:
        with contextlib.suppress(OSError):
            os.write(leaving, bytes([status]))
    os._exit(status)


def execute(
    script: str | None,
    request: dict[str, Any],
    imports: Imports,
    functions: patches.Functions,
) -> int:
    """Run the script or the module, print what Python would print, and return the exit status."""
    # The server's own module is frozen, so its objects would never be finalized.
    servers, main = sys.modules["__main__"], ModuleType("__main__")
    for name in ("__main__", "__mp_main__"):
        if sys.modules.get(name) is servers:
            sys.modules[name] = main
    namespace = vars(main)
    namespace.update(vars(servers))
    gc.enable()
    try:
        try:
            patches.apply(request["patches"], functions, imports)
        finally:
            os.environ.update(request["variables"])  # the hook reads these and removes them
            sys.modules["sitecustomize"].install()
        if script:
            loader = SourceFileLoader("__main__", script)
            namespace.update(__file__=script, __cached__=None, __loader__=loader)
            exec(compile(loader.get_data(script), script, "exec", dont_inherit=True), namespace)
        else:  # this is the function that Python itself calls for -m
            import_module("runpy")._run_module_as_main(sys.argv.pop(1))
    except SystemExit as error:
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        sys.stderr.write(f"{error.code}\n")
        return 1
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):  # Python then dies of the signal
            give_up(request["probe"], "it interrupts itself")
        frames = error.__traceback__ and error.__traceback__.tb_next
        sys.last_type, sys.last_traceback = type(error), frames
        sys.last_value = error.with_traceback(frames)
        sys.excepthook(type(error), error, frames)
        return 1
    return 0
