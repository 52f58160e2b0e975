"""A contestant in Python as a child of bench/compare. child.py has the protocol."""

import importlib
import importlib.util
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# For each contestant: the packages that it needs, and our module and class.
PEERS = {
    "tf.data": ("tensorflow", "tf_data", "TfData"),
    "pytorch": ("torch", "torch_indexing", "PyTorch"),
    "data-loader": ("torch", "torch_loader", "ArrayLoader"),
    "image-loader": ("torchvision", "torch_images", "ImageLoader"),
    "torchvision-gpu": ("torchvision", "torch_images", "GpuDecoding"),
    "dali": ("nvidia.dali", "dali_images", "Dali"),
    "spdl": ("spdl torchvision", "spdl_images", "SpdlImages"),
    "recipe-loader": ("torchvision", "torch_recipe", "RecipeLoader"),
    "dali-recipe": ("nvidia.dali", "dali_recipe", "DaliRecipe"),
    "spdl-recipe": ("spdl torchvision", "spdl_recipe", "SpdlRecipe"),
    "row-loader": ("torch", "torch_rows", "RowLoader"),
    "numpy-loop": ("numpy", "numpy_loop", "NumpyLoop"),
    "package": ("mirrorfeed torch", "package", "Package"),
}


def serve(arguments: dict[str, str]) -> Iterator[dict[str, Any]]:
    names, module, name = PEERS[arguments["contestant"]]
    packages = [*names.split(), "numpy"]
    if arguments["workload"] == "pillow-images":
        packages.append("PIL")
    # Looking for a package imports its parent, so that is looked for first.
    for needed in (packages[0].partition(".")[0], *packages):
        if importlib.util.find_spec(needed) is None:
            yield {"missing": f"{sys.executable} has no {needed}"}
            return
    peer = getattr(importlib.import_module(module), name)(arguments)
    yield {"source_bytes": peer.source_bytes}

    for line in sys.stdin:
        command, seconds = line.split()
        if command == "start":
            yield {"first_step_seconds": peer.first_step()}
        elif command == "warm-up":
            peer.warm_up(float(seconds))
            yield peer.describe()
        elif command == "round":
            yield peer.round(float(seconds))
        elif command == "idle":
            yield {"idle_cpu_share": peer.idle_cpu_share(float(seconds))}
        else:
            yield peer.check()


def main() -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1]))  # For tints.py.
    # Whatever a peer prints must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    workload, *words = sys.argv[1:]
    arguments = {"workload": workload} | dict(word.split("=", 1) for word in words)
    for reply in serve(arguments):
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
