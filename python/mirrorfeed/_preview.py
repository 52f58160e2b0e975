"""A picture of a step's images."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from mirrorfeed import _core
from mirrorfeed._feed import Feed


@dataclass(frozen=True)
class Preview:
    """A picture of a step's images, and lines that say what it shows."""

    png: bytes = field(repr=False)
    legend: str

    def _repr_png_(self) -> bytes:
        return self.png


def draw(
    data: _core.Dataset,
    feed: Feed,
    path: str | os.PathLike[str] | None,
    index: int,
    images: str | None,
    columns: int,
) -> Preview:
    step = next((step for step in feed if step.index >= index), None)
    if step is None or step.index != index:
        raise ValueError(f"there is no step {index} to draw")
    preview = Preview(*step._core.draw(feed.plan, images or "", columns, data))
    if path is not None:
        Path(path).write_bytes(preview.png)
    return preview
