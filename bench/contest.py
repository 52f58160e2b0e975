"""One row's contestants, taking turns."""

import contextlib
import math
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import report
from child import BenchError, Child, Json
from rows import FROM_FILES, PEERS, SOURCE_ROWS, Contestant, Row

# A peer may take a minute to import, or for one epoch.
PEER_PATIENCE = 10


@dataclass(frozen=True)
class Method:
    binary: Path
    # None leaves the peers out.
    peer_python: str | None
    rounds: int
    seconds: float
    scale: float
    threads: int
    timeout: float
    # What makes the trainer's kernel take 1 ms on this GPU.
    kernel_iterations: int


def source_rows(row: Row, scale: float) -> int:
    rows = math.ceil(SOURCE_ROWS[row.workload] * scale)
    if row.workload == "slices-batched":
        # With fewer batches, a true shuffle may leave many where they were.
        return max(rows // row.batch, 64) * row.batch
    return max(rows, 1024)


def verify(contestant: Contestant, rows: int, check: Json) -> None:
    in_place = check["rows_in_place"]
    if check["rows"] != rows:
        problem = f"an epoch has {check['rows']} rows, and not {rows}"
    elif check["checksum"] != check["source_checksum"]:
        problem = "the checksum of an epoch is not that of the source"
    elif contestant.in_order and in_place != rows:
        problem = f"{rows - in_place} rows arrived out of order"
    elif not contestant.in_order and in_place > rows / 8:
        problem = f"not shuffled: {in_place} of {rows} rows kept their place"
    else:
        return
    raise BenchError(f"{contestant.name}: {problem}")


class Contest:
    """A contestant that fails drops out, so that the others' figures survive."""

    def __init__(self, row: Row, method: Method) -> None:
        self._row = row
        self._method = method
        self._rows = source_rows(row, method.scale)
        self._children: dict[str, Child] = {}
        self._results: dict[str, Json] = {}
        self._left_out: dict[str, str] = {}
        self._failures: list[str] = []

    def run(self) -> Json:
        with contextlib.ExitStack() as stack:
            self._load(stack)
            self._take_turns()
            self._check()
        verdicts = (report.judge(each, self._results) for each in self._row.targets)
        return {
            "rows": self._rows,
            "batch": self._row.batch,
            "contestants": self._results,
            "targets": [verdict for verdict in verdicts if verdict],
            "left_out": self._left_out,
            "failures": self._failures,
        }

    def _start(self, contestant: Contestant, folder: str) -> Child:
        method, row = self._method, self._row
        arguments = {
            "serve": 1,
            "contestant": contestant.kind,
            "path": contestant.path,
            "device": "host" if contestant.path == "host" else "cuda:0",
            "rows": self._rows,
            "batch": row.batch,
            "folder": folder,
            "threads": method.threads,
            "kernel_iterations": method.kernel_iterations if row.trains else 0,
            **contestant.arguments,
        }
        self._results[contestant.name] = {"arguments": arguments, "rounds": []}
        program = [str(method.binary)]
        timeout = method.timeout + 4 * method.seconds
        if method.peer_python and contestant.kind in PEERS:
            script = Path(__file__).parent / "peers/serve.py"
            program = [method.peer_python, str(script)]
            timeout *= PEER_PATIENCE
        words = [f"{key}={value}" for key, value in arguments.items()]
        return Child(contestant.name, [*program, row.workload, *words], timeout)

    def _load(self, stack: contextlib.ExitStack) -> None:
        """They make their sources at the same time, which is not measured."""
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        if self._row.workload in FROM_FILES:
            # With no command to serve, it only writes the files that all share.
            words = [self._row.workload, "serve=1", f"rows={self._rows}"]
            command = [str(self._method.binary), *words, f"folder={folder}"]
            written = subprocess.run(command, input=b"", capture_output=True)
            if written.returncode != 0:
                raise BenchError(written.stderr.decode())
            os.sync()  # Writing back would compete with the rounds.
        for contestant in self._row.contestants:
            if contestant.kind in PEERS and not self._method.peer_python:
                self._left_out[contestant.name] = "--no-peers"
            else:
                child = stack.enter_context(self._start(contestant, folder))
                self._children[contestant.name] = child
        for child in list(self._children.values()):
            with self._turn(child) as result:
                result |= child.read("loading")
                if "missing" in result:
                    why = f"{result['missing']}; see --peer-python"
                    self._left_out[child.name] = why
                    self._drop(child)

    def _take_turns(self) -> None:
        seconds = self._method.seconds
        for child in list(self._children.values()):
            with self._turn(child) as result:
                child.reset_peak_memory()  # Making the source may have copied it.
                result |= child.ask("start")
                result |= child.ask("warm-up", seconds / 3)
                if result["arguments"]["contestant"] != "mirrorfeed":
                    child.reset_peak_memory()  # The settings that lost do not count.
        for index in range(self._method.rounds):
            # Back and forth, so that a drift in the machine favours nobody.
            for child in list(self._children.values())[:: -1 if index % 2 else 1]:
                with self._turn(child) as result:
                    result["rounds"].append(child.ask("round", seconds))
                    result["peak_bytes"] = child.peak_memory()

    def _check(self) -> None:
        """All at once, since it is not timed."""
        for child in self._children.values():
            child.send("check")
        for contestant in self._row.contestants:
            if child_left := self._children.get(contestant.name):
                with self._turn(child_left) as result:
                    result["check"] = child_left.read("check")
                    verify(contestant, result["arguments"]["rows"], result["check"])
                    result |= report.summarise(result)

    @contextlib.contextmanager
    def _turn(self, child: Child) -> Iterator[Json]:
        try:
            yield self._results[child.name]
        except BenchError as error:
            self._failures.append(str(error))
            self._drop(child)

    def _drop(self, child: Child) -> None:
        child.stop()
        del self._children[child.name], self._results[child.name]
