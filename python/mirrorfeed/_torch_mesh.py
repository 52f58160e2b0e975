"""The ranks of a PyTorch DeviceMesh, as workers and their parallel sizes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh

_SETTINGS = {
    "tp": "tensor_parallel",
    "cp": "context_parallel",
    "pp": "pipeline_parallel",
}
PARALLEL_SIZES = list(_SETTINGS.values())
MESH_SETTINGS = {*PARALLEL_SIZES, "rank_order"}

_OTHER_NAMES = {"tensor": "tp", "context": "cp", "pipeline": "pp"}
_DATA_WORDS = {"dp", "ddp", "fsdp", "ep", "data", "batch", "replicate", "shard"}


class MeshLayout(NamedTuple):
    # The rank in torch.distributed of each worker.
    ranks: list[int]
    settings: dict[str, Any]


def layout_of(mesh: DeviceMesh) -> MeshLayout:
    names = mesh.mesh_dim_names
    if not names:
        raise ValueError('the mesh needs mesh_dim_names, such as ("dp", "cp", "tp")')
    axes = [_axis_of(name) for name in names]
    # Dimensions of one kind count as one, so they must be neighbours.
    dims = sorted(range(len(axes)), key=lambda dim: axes.index(axes[dim]))
    grid = mesh.mesh
    settings: dict[str, Any] = {
        setting: math.prod(
            size for size, own in zip(grid.shape, axes, strict=True) if own == axis
        )
        for axis, setting in _SETTINGS.items()
    }
    settings["rank_order"] = "-".join(reversed(dict.fromkeys(axes)))
    return MeshLayout(grid.permute(dims).flatten().tolist(), settings)


def _axis_of(name: str) -> str:
    """A name that could mean two things is refused, since rows would be lost."""
    words = set(name.lower().split("_")) - {"parallel", "model"}
    axes = {"dp" if w in _DATA_WORDS else _OTHER_NAMES.get(w, w) for w in words}
    if len(axes) == 1 and axes <= {"dp", *_SETTINGS}:
        return axes.pop()
    raise ValueError(
        f"the mesh's dimension {name!r} does not tell which rows its ranks need; call "
        "it tp, cp or pp, or dp (as in dp_shard) if they need rows of their own"
    )
