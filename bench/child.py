"""A contestant's process.

It is started with a workload and key=value arguments, makes its source, and then
answers each line `COMMAND SECONDS` with one line of JSON, until its input closes:

    (on starting)  source_bytes; or `missing`, from a peer that is not installed
    start          first_step_seconds
    warm-up        settings; from C++ and our package, also stated_bytes
    round          rows, seconds, median_wait_seconds, p99_wait_seconds
    idle           idle_cpu_share
    gap            epoch_gap_seconds; only from C++
    check          rows, rows_in_place, checksum, source_checksum; on
                   `images-recipe`, what recipe_check.py lists

If it fails, it says why on its standard error and exits.
"""

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]


class BenchError(Exception):
    """A contestant failed, or delivered the wrong rows."""


def read_stat(process: Path) -> list[str]:
    """The fields after the name, from the state on; none if it has gone."""
    try:
        return (process / "stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def read_sizes(file: Path) -> dict[str, int]:
    """In bytes, from lines such as `VmHWM: 4 kB`."""
    try:
        lines = [line.split() for line in file.read_text().splitlines()]
    except OSError:
        return {}
    return {w[0].rstrip(":"): int(w[1]) * 1024 for w in lines if w[2:] == ["kB"]}


def cpu_ticks(processes: Sequence[Path]) -> int:
    return sum(int(ticks) for each in processes for ticks in read_stat(each)[11:13])


class Child:
    def __init__(self, name: str, command: Sequence[str], timeout: float) -> None:
        self.name = name
        self._timeout = timeout
        # Peers log freely, which is of interest only after a failure.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                bufsize=0,
                process_group=0,  # Which a DataLoader's workers then share.
            )
        except OSError as error:
            raise BenchError(f"{name}: cannot start: {error}") from error
        self._proc = Path(f"/proc/{self._process.pid}")
        self._is_stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._process.communicate()
        self._log.close()

    def stop(self) -> None:
        # It has nothing to save, and may be hanging.
        if not self._is_stopped:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._is_stopped = True
        self._process.wait()

    def ask(self, command: str, seconds: float = 0) -> Json:
        """Gives it a turn, which lasts until its threads have gone to sleep."""
        self.send(command, seconds)
        reply = self.read(command)
        self._await_idle()
        return reply

    def send(self, command: str, seconds: float = 0) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # Reading will say why.
            self._process.stdin.write(f"{command} {seconds}\n".encode())

    def read(self, action: str) -> Json:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], self._timeout)[0]:
            raise self._failure(f"no answer to {action} in {self._timeout:g} s")
        line = self._process.stdout.readline()
        if not line:
            raise self._failure(f"status {self._process.wait()} during {action}")
        try:
            reply: Json = json.loads(line)
        except ValueError:
            raise self._failure(f"answered {action} with {line!r}") from None
        return reply

    def reset_peak_memory(self) -> None:
        """Forgets the peak so far, where Linux can."""
        with contextlib.suppress(OSError):
            (self._proc / "clear_refs").write_text("5")

    def peak_memory(self) -> int:
        """Its own peak, and whatever its workers now hold and do not share."""
        status = read_sizes(self._proc / "status")
        # Some sandboxes keep no peak.
        return status.get("VmHWM", status.get("VmRSS", 0)) + sum(
            read_sizes(each / "smaps_rollup").get("Private_Dirty", 0)
            for each in self._group()
            if each != self._proc
        )

    def _group(self) -> list[Path]:
        leader = [str(self._process.pid)]
        return [p for p in Path("/proc").glob("[0-9]*") if read_stat(p)[2:3] == leader]

    def _await_idle(self) -> None:
        start, group = time.monotonic(), self._group()
        ticks = cpu_ticks(group)
        allowance = 0
        while time.monotonic() < start + self._timeout:
            time.sleep(0.04)  # Four of the ticks that Linux counts.
            before, ticks = ticks, cpu_ticks(group)
            if ticks - before <= allowance:
                return
            # Where ticks are sampled, a driver's polling thread may catch some.
            allowance = int(time.monotonic() > start + 0.3)
        raise self._failure("stays busy after its turn")

    def _failure(self, what: str) -> BenchError:
        self._log.seek(0)
        last_lines = self._log.read().decode(errors="replace").splitlines()[-15:]
        return BenchError("\n".join([f"{self.name}: {what}", *last_lines]))
