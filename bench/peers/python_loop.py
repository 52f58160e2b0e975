"""A peer that is drained by a loop in Python, with one epoch after another."""

import abc
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

from delivery import Array, Step
from peer import WAIT_STRIDE, Peer

# An epoch of images is long, and its start costs these peers nothing.
STEPS_IN_A_LAP_OF_IMAGES = 4


class PythonLoop(Peer):
    # The most steps that it prepares while nobody asks.
    steps_ahead = 0
    # Workers that make a step each finish together, so they are timed together.
    steps_per_wave = 1
    # Even on `images`.
    times_whole_epochs = False

    @abc.abstractmethod
    def choices(self) -> Sequence[tuple[Any, ...]]:
        """The arguments of `open` to try. The fastest are kept."""

    @abc.abstractmethod
    def open(self, *choice: Any) -> Iterator[Step]:
        """Sets `settings`, and returns steps without end."""

    @abc.abstractmethod
    def to_numpy(self, field: Array) -> Array: ...

    def synchronize(self) -> None:
        """Waits for whatever has been queued on a GPU."""

    def first_step(self) -> float:
        start = time.perf_counter()
        self._restart(self.choices()[0])
        self._take(1)
        return time.perf_counter() - start

    def warm_up(self, seconds: float) -> None:
        def trial(choice: tuple[Any, ...]) -> float:
            self._restart(choice)
            self._take(self.steps_per_wave + self.steps_ahead)
            steps, start = 0, time.perf_counter()
            while steps < 4 or time.perf_counter() - start < seconds:
                self._take(self.steps_per_wave)
                steps += self.steps_per_wave
            return steps / (time.perf_counter() - start)

        if len(self.choices()) > 1:
            self._restart(max(self.choices(), key=trial))
        if self.workload.startswith("images") and not self.times_whole_epochs:
            self.lap_rows = STEPS_IN_A_LAP_OF_IMAGES * self.batch
        super().warm_up(seconds)

    def run_laps(self, count: int) -> tuple[float, list[float]]:
        # What was prepared between turns does not count, nor the wave that was
        # begun while that was being discarded.
        self._take(self.steps_ahead + self.steps_per_wave)
        steps = count * math.ceil(self.lap_rows / self.batch)
        whole_waves = math.ceil(steps / self.steps_per_wave) * self.steps_per_wave
        start = time.perf_counter()
        waits = self._take(whole_waves)
        return (time.perf_counter() - start) * steps / whole_waves, waits

    def read_epoch(self) -> Iterator[Step]:
        self._take(-self._taken % self.steps)
        for step in itertools.islice(self._stream, self.steps):
            yield tuple(map(self.to_numpy, step))

    def _restart(self, choice: tuple[Any, ...]) -> None:
        self._stream: Iterator[Step] = iter(())  # First, so that its workers end.
        self._stream = self.open(*choice)
        self._taken = 0

    def _take(self, count: int) -> list[float]:
        """Returns a sample of the waits."""
        stream, waits = self._stream, []
        for step in range(count):
            if step % WAIT_STRIDE:
                next(stream)
            else:
                asked = time.perf_counter()
                next(stream)
                waits.append(time.perf_counter() - asked)
        self.synchronize()
        self._taken += count
        return waits
