"""A row's figures and verdicts as text."""

from collections.abc import Sequence

from child import Json
from verdicts import MIB, extra_mebibytes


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


def caveat(setup: Json) -> str:
    if setup["rounds"] < 5 or setup["seconds"] < 1 or setup["scale"] < 1:
        return "A figure to quote needs 5 rounds of 1 s at full scale, or more.\n"
    return ""


def format_setup(setup: Json) -> str:
    lines = table([[key, str(value)] for key, value in setup.items()])
    return "\n".join([*lines, caveat(setup)] if caveat(setup) else lines)


def contestant_line(name: str, result: Json, divisor: float) -> list[str]:
    return [
        name,
        with_range(result["rows_per_second"], divisor=divisor),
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
            if "waived" in target:
                outcome = f"waived: {target['waived']}"
            line.append(f"{target['bound']:.3g}{verdict['unit']} {outcome}")
        else:
            line.append("-")
    return line


def verdict_table(row: Json) -> list[str]:
    heads = ["", "median (range)", "first target", "goal"]
    return table([heads, *map(verdict_line, row["targets"])]) if row["targets"] else []


def format_row(name: str, row: Json) -> str:
    results = row["contestants"].items()
    outcome = "FAILED" if row["failures"] else "deliveries checked"
    if not results and not row["failures"]:
        outcome = "not run"
    lines = [f"{name}: {row['rows']:,} rows, batch {row['batch']:,}; {outcome}"]
    fastest = max((each["rows_per_second"]["median"] for _, each in results), default=0)
    prefix, divisor = ("M", 1e6) if fastest >= 1e5 else ("K", 1e3)
    heads = [
        "",
        f"{prefix} rows/s (range)",
        "peak MiB",
        "beyond source",
        "first step ms",
    ]
    heads += ["wait us", "p99 us"]
    if results:
        lines += table([heads, *(contestant_line(n, r, divisor) for n, r in results)])
    lines += verdict_table(row)
    lines += [f"  {who}: {result['settings']}" for who, result in results]
    lines += [f"  {who}: left out: {why}" for who, why in row["left_out"].items()]
    lines += [f"  FAILED: {failure}" for failure in row["failures"]]
    return "\n".join(lines) + "\n"
