"""NCCL and nvJPEG, which are too large to carry, wherever this machine has them."""

import ctypes
import sys
from pathlib import Path

TOOLKITS = [Path("/usr/local/cuda/lib64")]
FIRST_SAFE_NCCL = 22602


def is_usable(name: str) -> bool:
    """Whether it loads, and if it is NCCL, is new enough."""
    try:
        library = ctypes.CDLL(name)
    except OSError:
        return False
    version = ctypes.c_int(FIRST_SAFE_NCCL)
    if hasattr(library, "ncclGetVersion"):
        library.ncclGetVersion(ctypes.byref(version))
    return version.value >= FIRST_SAFE_NCCL


def find(soname: str) -> Path | None:
    """In a toolkit, or in a package such as nvidia-nccl-cu13 or torchvision."""
    stem, _, version = soname.partition(".so.")
    # A wheel's own copy has a hash in its name.
    pattern = f"{stem}*.so.{version}*"
    folders = list(TOOLKITS)
    for site in map(Path, sys.path):
        folders += [*site.glob("nvidia/*/lib"), *site.glob("*.libs")]
    found = (file for folder in folders for file in sorted(folder.glob(pattern)))
    return next((file for file in found if is_usable(str(file))), None)


def provide(soname: str, folder: Path) -> str | None:
    """Links it into `folder` unless the loader finds it. Returns where it is."""
    if is_usable(soname):
        return "on the loader's path"
    if file := find(soname):
        (folder / soname).symlink_to(file)
        return str(file)
    return None
