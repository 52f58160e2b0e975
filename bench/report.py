"""Turns rounds into medians, ranges and verdicts, and those into text."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from child import Json
from rows import MemoryTarget, RatioTarget, Target, WaitTarget

MIB = 1 << 20


def spread(values: Iterable[float]) -> Json:
    ordered = sorted(values)
    return {"median": statistics.median(ordered), "min": ordered[0], "max": ordered[-1]}


def rates(contestant: Json) -> list[float]:
    return [each["rows"] / each["seconds"] for each in contestant["rounds"]]


def extra_mebibytes(contestant: Json) -> float:
    return float(contestant["peak_bytes"] - contestant["source_bytes"]) / MIB


def summarise(contestant: Json) -> Json:
    return {
        "rows_per_second": spread(rates(contestant)),
        **{
            wait: spread(each[wait] for each in contestant["rounds"])
            for wait in ("median_wait_seconds", "p99_wait_seconds")
        },
    }


def judge(target: Target, results: Mapping[str, Json]) -> Json | None:
    """Nothing, if a contestant that the target needs was left out."""
    subject = target.subject.name
    baselines = target.baselines if isinstance(target, RatioTarget) else ()
    names = [each.name for each in baselines]
    if not results.keys() >= {subject, *names}:
        return None
    if isinstance(target, WaitTarget):
        what, unit, better = f"{subject}, p99 wait", " us", -1
        values = [each["p99_wait_seconds"] * 1e6 for each in results[subject]["rounds"]]
    elif isinstance(target, MemoryTarget):
        what, unit, better = f"{subject}, memory beyond the source", " MiB", -1
        values = [extra_mebibytes(results[subject])]
    else:
        against = names[0] if len(names) == 1 else f"min({', '.join(names)})"
        what, unit, better = f"{subject} / {against}", "x", 1
        by_round = zip(*(rates(results[n]) for n in (subject, *names)), strict=True)
        values = [own / min(others) for own, *others in by_round]
    verdict: Json = {"what": what, "unit": unit, "rounds": values, **spread(values)}
    for key, bound in (("first_target", target.first), ("goal", target.goal)):
        if bound is not None:
            met = better * verdict["median"] >= better * bound
            verdict[key] = {"bound": bound, "met": met}
    return verdict


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def with_range(values: Json, unit: str = "", divisor: float = 1) -> str:
    median, low, high = (figure(values[k] / divisor) for k in ("median", "min", "max"))
    return median + unit + ("" if low == high else f" ({low}-{high})")


def table(lines: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [
        "  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines
    ] + [""]


def contestant_line(name: str, result: Json) -> list[str]:
    return [
        name,
        with_range(result["rows_per_second"], divisor=1e6),
        figure(result["peak_bytes"] / MIB),
        figure(extra_mebibytes(result)),
        figure(result["first_step_seconds"] * 1e3),
        figure(result["median_wait_seconds"]["median"] * 1e6),
        figure(result["p99_wait_seconds"]["median"] * 1e6),
    ]


def verdict_line(verdict: Json) -> list[str]:
    line = [verdict["what"], with_range(verdict, verdict["unit"])]
    for key in ("first_target", "goal"):
        if target := verdict.get(key):
            outcome = "met" if target["met"] else "MISSED"
            line.append(f"{target['bound']:.3g}{verdict['unit']} {outcome}")
        else:
            line.append("-")
    return line


def format_row(name: str, row: Json) -> str:
    results = row["contestants"].items()
    outcome = "FAILED" if row["failures"] else "checksums match"
    lines = [f"{name}: {row['rows']:,} rows, batch {row['batch']:,}; {outcome}"]
    heads = ["", "M rows/s (range)", "peak MiB", "beyond source", "first step ms"]
    heads += ["wait us", "p99 us"]
    lines += table([heads, *(contestant_line(*each) for each in results)])
    if row["targets"]:
        heads = ["", "median (range)", "first target", "goal"]
        lines += table([heads, *map(verdict_line, row["targets"])])
    lines += [f"  {who}: {result['settings']}" for who, result in results]
    lines += [f"  {who}: left out: {why}" for who, why in row["left_out"].items()]
    lines += [f"  FAILED: {failure}" for failure in row["failures"]]
    return "\n".join(lines) + "\n"
