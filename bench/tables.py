"""The results of bench/compare as Markdown tables."""

from collections.abc import Iterable, Iterator, Sequence

from checks import CHECKS
from child import Json
from report import caveat, contestant_line, verdict_line, with_range
from sweeps import BATCH, CLIFF, OURS, ROW_BYTES

# By a verdict's `check`, the head of its column.
CHECK_HEADS = {
    key: head for check in CHECKS.values() for key, head in check.heads.items()
}


def section(
    title: str, heads: Sequence[str], lines: Iterable[Sequence[str]], note: str = ""
) -> str:
    """Nothing, if there are no lines."""
    body = list(lines)
    table = [f"| {' | '.join(each)} |" for each in (heads, ["---"] * len(heads), *body)]
    parts = (f"## {title}", note, "\n".join(table))
    return "\n\n".join(filter(None, parts)) if body else ""


def all_verdicts(rows: Json) -> Iterator[tuple[str, Json]]:
    return ((name, each) for name, row in rows.items() for each in row["targets"])


def is_missed(verdict: Json) -> bool:
    return "goal" in verdict and not verdict["goal"]["met"]


def rate_lines(rows: Json) -> Iterator[list[str]]:
    for name, row in rows.items():
        for who in row["headline"]:
            yield [f"`{name}`", *contestant_line(who, row["contestants"][who], 1e3)]


def check_cell(verdicts: list[Json]) -> str:
    """The worst of them."""
    if not verdicts:
        return ""
    worse = -1 if verdicts[0]["unit"] == "x" else 1
    worst = max(verdicts, key=lambda each: (is_missed(each), worse * each["median"]))
    text = with_range(worst, worst["unit"])
    if waived := worst["goal"].get("waived"):
        return f"{text}; {waived}"
    return f"**{text} MISSED**" if is_missed(worst) else text


def checks_section(rows: Json) -> str:
    goals = {each.get("check"): each for _, each in all_verdicts(rows)}
    checks = [check for check in CHECK_HEADS if check in goals]
    heads = [
        f"{CHECK_HEADS[check]}: {'≥' if goals[check]['unit'] == 'x' else '≤'} "
        f"{goals[check]['goal']['bound']:g}{goals[check]['unit']}"
        for check in checks
    ]
    lines = []
    for name, row in rows.items():
        cells = [
            check_cell([each for each in row["targets"] if each.get("check") == check])
            for check in checks
        ]
        if any(cells):
            lines.append([f"`{name}`", *cells])
    note = "Where a row has several pipelines or thread counts, the worst is given."
    return section("Checks", ["row", *heads], lines, note)


def sweep_section(name: str, sweep: Json) -> str:
    def line(point: Json) -> list[str]:
        rates = [
            with_range(point["contestants"][who]["rows_per_second"], divisor=1e3)
            for who in (OURS.name, "hand loop")
        ]
        above = " and ".join(f"{each:,}" for each in point["cliff_from"])
        ratio = with_range(point["targets"][0], "x")
        return [
            f"{point['value']:,}",
            *rates,
            ratio,
            above and f"**CLIFF** from {above}",
        ]

    heads = [name, "mirrorfeed, K rows/s", "hand loop, K rows/s", "ratio", "cliff"]
    note = (
        f"`global_shuffle` and batch, by default of {BATCH:,} rows of {ROW_BYTES} "
        f"bytes, in rounds of {sweep['seconds']:g} s. A cliff is a fall in the ratio "
        f"by a factor of {CLIFF} or more from one point to the next."
    )
    lines = (line(point) for point in sweep["points"] if point["targets"])
    return section(f"Sweep of {name}", heads, lines, note)


def contests(document: Json) -> Iterator[tuple[str, Json]]:
    yield from document["rows"].items()
    for name, sweep in document["sweeps"].items():
        yield from ((f"{name} {point['value']}", point) for point in sweep["points"])


def problem_lines(document: Json) -> Iterator[list[str]]:
    for name, result in contests(document):
        for failure in result["failures"]:
            yield [f"`{name}`", f"**FAILED** {failure.splitlines()[0]}"]
        for who, why in result["left_out"].items():
            yield [f"`{name}`", f"{who} was left out: {why}"]


def outcome(document: Json) -> str:
    goals = [each for _, each in all_verdicts(document["rows"]) if "goal" in each]
    results = [result for _, result in contests(document)]
    cliffs = sum(bool(each.get("cliff_from")) for each in results)
    failures = sum(len(each["failures"]) for each in results)
    left_out = sum(len(each["left_out"]) for each in results)
    met = len(goals) - sum(map(is_missed, goals))
    return (
        f"Goals met: {met} of {len(goals)} measured. Cliffs: {cliffs}. "
        f"Contestants that failed: {failures}; left out: {left_out}."
    )


def format_document(document: Json) -> str:
    rows = document["rows"]
    goal_heads = ["row", "what", "median (range)", "first target", "goal"]
    goal_lines = (
        [f"`{name}`", *verdict_line(each)]
        for name, each in all_verdicts(rows)
        if "check" not in each
    )
    rate_heads = ["row", "contestant", "K rows/s (range)", "peak MiB"]
    rate_heads += ["beyond the source", "first step, ms", "wait, µs", "99%, µs"]
    settings = [
        [f"`{name}`", who, result["settings"]]
        for name, row in rows.items()
        for who, result in row["contestants"].items()
    ]
    setup = ([key, str(value)] for key, value in document["setup"].items())
    parts = [
        "# mirrorfeed beside its peers",
        outcome(document),
        caveat(document["setup"]).strip(),
        section("Not measured", ["row", "why"], problem_lines(document)),
        section("Ratios and goals", goal_heads, goal_lines),
        checks_section(rows),
        section("Rates", rate_heads, rate_lines(rows)),
        *(sweep_section(*each) for each in document["sweeps"].items()),
        section("Settings", ["row", "contestant", "settings"], settings),
        section("Machine and method", ["what", "value"], setup),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
