"""A contestant's process.

It is started with a workload and key=value arguments, makes its source, and then
answers each line `COMMAND SECONDS` with one line of JSON, until its input closes:

    (on starting)  source_bytes; or `missing`, from a peer that is not installed
    start          first_step_seconds
    warm-up        settings
    round          rows, seconds, median_wait_seconds, p99_wait_seconds
    check          rows, rows_in_place, checksum, source_checksum

If it fails, it says why on its standard error and exits.
"""

import contextlib
import json
import select
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]

IDLE_SECONDS = 3


class BenchError(Exception):
    """A contestant failed, or delivered the wrong rows."""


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
            )
        except OSError as error:
            raise BenchError(f"{name}: cannot start: {error}") from error
        self._proc = Path(f"/proc/{self._process.pid}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._process.communicate()
        self._log.close()

    def stop(self) -> None:
        # It has nothing to save, and may be hanging.
        self._process.kill()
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

    def read(self, doing: str) -> Json:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], self._timeout)[0]:
            raise self._failure(f"no answer to {doing} in {self._timeout:g} s")
        line = self._process.stdout.readline()
        if not line:
            raise self._failure(f"status {self._process.wait()} during {doing}")
        try:
            reply: Json = json.loads(line)
        except ValueError:
            raise self._failure(f"answered {doing} with {line!r}") from None
        return reply

    def reset_peak_memory(self) -> None:
        """Forgets the peak so far, where Linux can."""
        with contextlib.suppress(OSError):
            (self._proc / "clear_refs").write_text("5")

    def peak_memory(self) -> int:
        lines = (self._proc / "status").read_text().splitlines()
        status = dict(line.split(":", 1) for line in lines if ":" in line)
        # Some sandboxes keep no peak.
        return int(status.get("VmHWM", status.get("VmRSS", "0")).split()[0]) * 1024

    def _await_idle(self) -> None:
        deadline = time.monotonic() + IDLE_SECONDS
        ticks = self._cpu_ticks()
        allowance = 0
        while time.monotonic() < deadline:
            time.sleep(0.04)  # Four of the ticks that Linux counts.
            before, ticks = ticks, self._cpu_ticks()
            if ticks - before <= allowance:
                return
            # Where ticks are sampled, a driver's polling thread may catch some.
            allowance = int(time.monotonic() > deadline - IDLE_SECONDS + 0.3)
        raise self._failure("stays busy after its turn")

    def _cpu_ticks(self) -> int:
        fields = (self._proc / "stat").read_text().rpartition(")")[2].split()
        user, system = fields[11:13]
        return int(user) + int(system)

    def _failure(self, what: str) -> BenchError:
        self._log.seek(0)
        last_lines = self._log.read().decode(errors="replace").splitlines()[-15:]
        return BenchError("\n".join([f"{self.name}: {what}", *last_lines]))
