"""Contestants that take turns, each turn a process of its own."""

import json
import os
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Setup:
    programs: Path
    folder: Path
    peer_python: Path | None
    rounds: int
    # What the sizes of the data are divided by.
    shrink: int
    # What a row counts for in MB/s.
    row_bytes: float = 0


@dataclass(frozen=True)
class Contestant:
    name: str
    # Gives `rows` and `seconds`, and any other figures.
    run: Callable[[], Json]


def run_json(command: Command, **variables: str) -> Json:
    text = subprocess.check_output(command, env=os.environ | variables)
    result: Json = json.loads(text[text.index(b"{") :])
    return result


def check_epoch(name: str, result: Json, rows: int, checksum: int) -> None:
    if (result["rows"], result["sum"]) != (rows, checksum):
        raise ValueError(f"{name} has delivered other rows: {result}")


def rate(result: Json) -> float:
    return float(result["rows"] / result["seconds"])


def fastest(candidates: Sequence[Contestant]) -> Contestant:
    """Tries each once, which is also their warm-up."""
    return max(candidates, key=lambda each: rate(each.run()))


def spread(values: Sequence[float], form: str) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"


def describe(results: Sequence[Json], row_bytes: float) -> str:
    def median(key: str, scale: float) -> str:
        if key not in results[0]:
            return ""
        return f"{statistics.median(each[key] for each in results) * scale:.4g}"

    cells = [
        spread([rate(each) / 1e3 for each in results], ",.0f"),
        f"{statistics.median(map(rate, results)) * row_bytes / 1e6:,.0f}",
        *(median(key, 1e3) for key in ("first_step", "median_wait", "p99_wait")),
        median("peak_bytes", 2**-20),
    ]
    return " | ".join(cells)


def contest(
    setup: Setup, ours: Contestant, *groups: tuple[Sequence[Contestant], float, float]
) -> dict[str, list[Json]]:
    """Each group has rivals, and a first target and a goal against the fastest.

    Returns the turns of each contestant.
    """
    everyone = [ours, *(each for rivals, _, _ in groups for each in rivals)]
    results: dict[str, list[Json]] = {each.name: [] for each in everyone}
    for _ in range(setup.rounds):
        for each in everyone:
            results[each.name].append(each.run())
    print(
        "| contestant | thousand rows/s | MB/s | first step, ms | median wait, ms "
        "| 99th percentile | peak MiB |\n" + "| --- " * 7 + "|"
    )
    for name, rounds in results.items():
        print(f"| {name} | {describe(rounds, setup.row_bytes)} |")
    for rivals, target, goal in groups:
        best = max(
            rivals, key=lambda each: statistics.median(map(rate, results[each.name]))
        )
        pairs = zip(results[ours.name], results[best.name], strict=True)
        ratios = spread([rate(a) / rate(b) for a, b in pairs], ".2f")
        print(f"\n{ratios} of {best.name}; first target {target}, goal {goal}")
    return results
