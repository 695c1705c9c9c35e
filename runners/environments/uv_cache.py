"""Remove wheels and index pages from uv's cache one by one.

`uv cache clean` drops all versions of a package, after which new installs could no longer share
files with the environments that stay. So this goes by the cache's layout: each wheel is unpacked in
`archive-v*`, and has a symbolic link and some records of the same name in `wheels-v*`.
"""

import glob
import shutil
from pathlib import Path

UNFINISHED = ".tmp*/"


def sweep(uv_folder: Path) -> None:
    """Remove the wheels that no environment has a hard link to. uv must not be running."""
    unused = {
        unpacked.name: unpacked
        for unpacked in uv_folder.glob("archive-v*/*/")
        if all(file.stat().st_nlink == 1 for file in unpacked.glob("*.dist-info/METADATA"))
    }
    # Delete the records first, because uv trusts them without checking for the files.
    for link in list(uv_folder.glob("wheels-v*/**/*-*")):
        if link.is_symlink() and link.readlink().name in unused:
            for record in link.parent.glob(f"{glob.escape(link.name)}.*"):
                record.unlink()
            link.unlink()
    for folder in unused.values():
        shutil.rmtree(folder, ignore_errors=True)
    remove_unfinished(uv_folder)


def remove_unfinished(uv_folder: Path) -> None:
    """Remove the downloads of a killed uv. uv must not be running."""
    for folder in uv_folder.glob(UNFINISHED):
        shutil.rmtree(folder, ignore_errors=True)


def forget_pages(uv_folder: Path, package: str = "*") -> None:
    """Remove uv's copies of a package's index pages. uv caches a maintenance page too."""
    for page in list(uv_folder.glob(f"simple-v*/**/{package}.rkyv")):
        page.unlink(missing_ok=True)
