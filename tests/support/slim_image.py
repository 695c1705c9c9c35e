"""Write a tar archive of the few files that the Docker tests need. Run it in the local base image.

Some storage drivers compare every file of the base at each step of an image's build, so Python's
library is one zip file. `apt-get` is a stand-in that only notes its arguments in /var/log/apt-get.
"""

import glob
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
LIBRARY = Path(os.__file__).parent
PROGRAMS = (
    *("cat", "cp", "grep", "ln", "mkdir", "mv", "readlink", "rm", "sleep", "tar", "test"),
    *("timeout", "touch", "true", "python3", PYTHON, "g++", "as", "ld"),
)
OF_GCC = (
    *("cc1plus", "collect2", "liblto_plugin.so"),
    *("crt*S.o", "libgcc.a", "libgcc_s.so", "libstdc++.so"),
)
FOR_THE_COMPILER = (
    *(f"/usr/lib*/gcc/*/*/{name}" for name in OF_GCC),
    *(f"/usr/lib/*/{name}" for name in ("crt[in].o", "lib[cm].so", "libc_nonshared.a")),
    *("/usr/lib/*/libmvec.so.1", "/usr/include/stdc-predef.h"),
)
UNUSED = re.compile(r"_?(test|xx|codecs_|curses|dbm|lib2to3|distutils|idlelib|pydoc_data|config-)")
APT_GET = b'#!/bin/sh\necho "$@" >> /var/log/apt-get\n'


def with_links(path):
    """Yield each link on the way to the file, and then the file."""
    here = Path("/")
    for number, name in enumerate(path.parts[1:], 2):
        here = Path(os.path.normpath(here / name))
        if here.is_symlink():
            yield here
            yield from with_links(here.parent.joinpath(here.readlink(), *path.parts[number:]))
            return
    yield here


def needed_files():
    files = [shutil.which(name) for name in PROGRAMS]
    files += [found for pattern in FOR_THE_COMPILER for found in glob.glob(pattern)]  # noqa: PTH207
    files += [str(path) for path in LIBRARY.glob("lib-dynload/*") if not UNUSED.match(path.name)]
    linked = subprocess.run(["ldd", *files], capture_output=True, text=True, check=False).stdout
    files += [*re.findall(r"(/\S+) \(0x", linked), "/bin/sh", "/etc/passwd", "/etc/group"]
    return sorted({step for file in files for step in with_links(Path(file))})


def zipped_library():
    data = io.BytesIO()
    with zipfile.PyZipFile(data, "w") as archive:
        for path in LIBRARY.iterdir():
            is_module = path.suffix == ".py" or (path / "__init__.py").exists()
            if is_module and not UNUSED.match(path.name) and path.name != "sitecustomize.py":
                archive.writepy(path)
    return data.getvalue()


def add(archive, name, mode, data=None):
    member = tarfile.TarInfo(name)
    member.mode = mode
    if data is None:
        member.type = tarfile.DIRTYPE
    else:
        member.size = len(data)
    archive.addfile(member, data and io.BytesIO(data))


def main():
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
        for folder in ("tmp", "var/tmp", "var/log"):
            add(archive, folder, 0o1777)
        for path in needed_files():
            archive.add(path, recursive=False)
        add(archive, f"{LIBRARY.parent}/{PYTHON.replace('.', '')}.zip"[1:], 0o644, zipped_library())
        add(archive, "usr/local/bin/apt-get", 0o755, APT_GET)


if __name__ == "__main__":
    main()
