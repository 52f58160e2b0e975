"""NCCL and nvJPEG, which are too large to carry, wherever this machine has them."""

import ctypes
import sys
from pathlib import Path

TOOLKITS = [Path("/usr/local/cuda/lib64")]


def loads(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def find(soname: str) -> Path | None:
    """In a toolkit, or in a package such as nvidia-nccl-cu13 or torchvision."""
    stem, _, version = soname.partition(".so.")
    # A wheel's own copy has a hash in its name.
    pattern = f"{stem}*.so.{version}*"
    folders = list(TOOLKITS)
    for site in map(Path, sys.path):
        folders += [*site.glob("nvidia/*/lib"), *site.glob("*.libs")]
    found = (file for folder in folders for file in sorted(folder.glob(pattern)))
    return next(found, None)


def provide(soname: str, folder: Path) -> str | None:
    """Links it into `folder` unless the loader finds it. Returns where it is."""
    if loads(soname):
        return "on the loader's path"
    if file := find(soname):
        (folder / soname).symlink_to(file)
        return str(file)
    return None
