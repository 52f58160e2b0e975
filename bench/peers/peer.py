"""What the peers share: their arguments and their rounds."""

import abc
import math
import time
from collections.abc import Iterator
from typing import Any

from allocator import keep_freed_memory
from delivery import Array, Step, audit, make_source
from recipe_tally import tally
from tints import FILES_PER_CLASS, name_of

Json = dict[str, Any]

# As in src/referee.cc.
WAIT_STRIDE = 7


class Peer(abc.ABC):
    settings: str

    def __init__(self, arguments: dict[str, str]) -> None:
        self.workload = arguments["workload"]
        self.rows = int(arguments["rows"])
        self.batch = int(arguments["batch"])
        self.threads = int(arguments["threads"])
        self.device = arguments["device"]
        self.folder = arguments["folder"]
        self.antialias = arguments.get("antialias") == "1"
        self.steps = math.ceil(self.rows / self.batch)
        # A round is a whole number of laps.
        self.lap_rows = self.rows
        self.lap_seconds = math.inf
        source = make_source(self.workload, self.rows)
        self.source_bytes = sum(array.nbytes for array in source)
        self.load(source)
        keeps_memory = arguments.get("keep_memory") == "1"
        self._allocator = f"; {keep_freed_memory()}" if keeps_memory else ""

    @abc.abstractmethod
    def load(self, source: tuple[Array, ...]) -> None:
        """Gives the peer a copy of the source."""

    @abc.abstractmethod
    def first_step(self) -> float:
        """Returns the seconds to build the pipeline and get one step."""

    @abc.abstractmethod
    def run_laps(self, count: int) -> tuple[float, list[float]]:
        """Returns the seconds taken and a sample of the waits, and is then idle."""

    @abc.abstractmethod
    def read_epoch(self) -> Iterator[Step]:
        """Yields each step's fields as NumPy arrays."""

    def warm_up(self, seconds: float) -> None:
        self.round(seconds)

    def describe(self) -> Json:
        return {"settings": self.settings + self._allocator}

    def round(self, seconds: float) -> Json:
        laps, elapsed = 0, 0.0
        waits: list[float] = []
        while elapsed < seconds:
            count = max(1, math.ceil((seconds - elapsed) / self.lap_seconds))
            took, sample = self.run_laps(count)
            laps, elapsed = laps + count, elapsed + took
            self.lap_seconds = elapsed / laps
            waits += sample
        waits = sorted(waits) or [0.0]
        return {
            "rows": laps * self.lap_rows,
            "seconds": elapsed,
            "median_wait_seconds": waits[len(waits) // 2],
            "p99_wait_seconds": waits[len(waits) * 99 // 100],
        }

    def idle_cpu_share(self, seconds: float) -> float:
        before = time.process_time()
        time.sleep(seconds)
        return (time.process_time() - before) / seconds

    def check(self) -> Json:
        if self.workload == "images-recipe":
            return tally(self.read_epoch())
        return audit(self.workload, self.rows, self.read_epoch())

    def describe_antialiasing(self) -> str:
        return f"{'with' if self.antialias else 'no'} antialiasing"

    def list_photographs(self) -> tuple[list[str], list[int]]:
        """Their paths and labels."""
        files = range(self.rows)
        paths = [f"{self.folder}/{name_of(file)}" for file in files]
        return paths, [file // FILES_PER_CLASS for file in files]
