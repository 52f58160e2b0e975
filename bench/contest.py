"""One row's contestants, taking turns."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import recipe_check
import verdicts
from child import BenchError, Child, Json
from method import BENCH, Method
from sources import NoPhotographs, source_rows, write_files
from targets import OUR_KINDS, PACKAGE, Contestant, LimitTarget, Row

# A peer may take a minute to import, and a warm-up may try many slow epochs.
PATIENCE = 10
# The figures that take a turn of their own, and the commands for them.
PROBES = {"idle": "idle", "epoch gap": "gap"}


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


def verify_recipe(child: Child, rows: int, check: Json) -> None:
    if problem := recipe_check.find_problem(check, rows, lambda: child.ask("check")):
        raise BenchError(f"{child.name}: {problem}")
    del check["class_weights"]  # They would be most of results.json.


class Contest:
    """A contestant that fails drops out, so that the others' figures survive."""

    def __init__(self, row: Row, method: Method) -> None:
        self._row = row
        self._method = method
        self._rows = source_rows(row, method)
        self._children: dict[str, Child] = {}
        self._results: dict[str, Json] = {}
        self._left_out: dict[str, str] = {}
        self._failures: list[str] = []

    def run(self) -> Json:
        with contextlib.ExitStack() as stack:
            self._load(stack)
            self._take_turns()
            self._probe()
            self._check()
        judged = (verdicts.judge(each, self._results) for each in self._row.targets)
        return {
            "rows": self._rows,
            "batch": self._row.batch,
            "contestants": self._results,
            "targets": [verdict for verdict in judged if verdict],
            "left_out": self._left_out,
            "failures": self._failures,
        }

    def _start(self, contestant: Contestant, scratch: Path) -> Child:
        method, row = self._method, self._row
        workload = row.workload
        rows = source_rows(row, method, contestant.growth)
        arguments = {
            "serve": 1,
            "contestant": contestant.kind,
            "path": contestant.path,
            "device": "host" if contestant.path == "host" else "cuda:0",
            "rows": rows,
            "batch": row.batch,
            "folder": str(write_files(workload, rows, scratch, method)),
            "threads": method.threads,
            **row.arguments,
            **contestant.arguments,
        }
        self._results[contestant.name] = {"arguments": arguments, "rounds": []}
        program = [str(contestant.binary or method.binary)]
        timeout = method.timeout + 4 * method.seconds
        if contestant.is_python:
            program = [self._python_for(contestant), str(BENCH / "peers/serve.py")]
        if contestant.is_python or "tune" in arguments or workload.startswith("images"):
            timeout *= PATIENCE
        words = [f"{key}={value}" for key, value in arguments.items()]
        return Child(contestant.name, [*program, workload, *words], timeout)

    def _python_for(self, contestant: Contestant) -> str:
        if self._row.needs_package:
            return self._method.package_python
        return self._method.python_for(contestant)

    def _load(self, stack: contextlib.ExitStack) -> None:
        """They make their sources at the same time, which is not measured."""
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for contestant in self._row.contestants:
            if contestant.is_peer and not self._method.with_peers:
                self._left_out[contestant.name] = "--no-peers"
                continue
            try:
                child = stack.enter_context(self._start(contestant, scratch))
                self._children[contestant.name] = child
            except NoPhotographs as error:
                self._left_out[contestant.name] = str(error)
        flag = "--package-python" if self._row.needs_package else "--peer-python"
        for child in list(self._children.values()):
            with self._turn(child) as result:
                result |= child.read("loading")
                if "missing" in result:
                    self._left_out[child.name] = f"{result['missing']}; see {flag}"
                    self._drop(child)
        ours = [each.name for each in self._row.contestants if each.kind == PACKAGE]
        if ours and self._children.keys().isdisjoint(ours):
            # The others are there only to be compared with it.
            for child in list(self._children.values()):
                self._drop(child)

    def _take_turns(self) -> None:
        seconds = self._method.seconds
        for child in list(self._children.values()):
            with self._turn(child) as result:
                child.reset_peak_memory()  # Making the source may have copied it.
                arguments = result["arguments"]
                if arguments["contestant"] == PACKAGE:
                    result["loaded_bytes"] = child.peak_memory()
                result |= child.ask("start")
                result |= child.ask("warm-up", seconds / 3)
                if arguments["contestant"] not in OUR_KINDS or "tune" in arguments:
                    child.reset_peak_memory()  # The settings that lost do not count.
        for index in range(self._method.rounds):
            # Back and forth, so that a drift in the machine favours nobody.
            for child in list(self._children.values())[:: -1 if index % 2 else 1]:
                with self._turn(child) as result:
                    result["rounds"].append(child.ask("round", seconds))
                    result["peak_bytes"] = child.peak_memory()

    def _probe(self) -> None:
        for target in self._row.targets:
            child = self._children.get(target.subject.name)
            if child and isinstance(target, LimitTarget) and target.check in PROBES:
                with self._turn(child) as result:
                    result |= child.ask(PROBES[target.check], self._method.seconds / 2)

    def _check(self) -> None:
        """All at once, since it is not timed."""
        for child in self._children.values():
            child.send("check")
        for contestant in self._row.contestants:
            if child_left := self._children.get(contestant.name):
                with self._turn(child_left) as result:
                    result["check"] = child_left.read("check")
                    rows = result["arguments"]["rows"]
                    if self._row.workload == "images-recipe":
                        verify_recipe(child_left, rows, result["check"])
                    else:
                        verify(contestant, rows, result["check"])
                    result |= verdicts.summarise(result)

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
