"""Kill a command as the kernel would, and look for what it has left."""

from contextlib import suppress

import psutil


def kill(process, *, with_children):
    """Return whether it was still running. With its children, nothing can clean up after it."""
    victims = []
    with suppress(psutil.NoSuchProcess):
        own = psutil.Process(process.pid)
        own.suspend()
        victims = [*own.children(recursive=True), own] if with_children else [own]
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    return process.wait() == -9


def leftovers(temporary, cache, *others):
    """Scratch folders, drafts and unfinished installs."""
    found = [each for each in temporary.iterdir() if not each.match("pymp-*")]  # the tests' own
    found += [*cache.glob("uv/.tmp*/")]
    found += [path for folder in (cache, *others) for path in folder.rglob("*.draft")]
    environments = cache.glob("environments/*/")
    return found + [each for each in environments if not each.with_suffix(".json").exists()]


def processes_in(folder):
    """Those that name the folder in their command, or work in it."""
    return [
        process.info
        for process in psutil.process_iter(["cmdline", "cwd"])
        if str(folder) in f"{process.info['cmdline']} {process.info['cwd']}"
    ]
