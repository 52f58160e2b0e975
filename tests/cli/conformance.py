"""Holds `mirrorfeed dump` to what tf.data gave for tests/conformance/cases.

The arguments are added to each call.
"""

import json
import os
import struct
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import DATA, has_gpu, mirrorfeed

SKIPPED = 77
# The cases write every narrower float as the shortest text of its float32.
WIDE_FLOATS = ("float64", "complex128")


def same_value(got, want, dtype, tolerance):
    if not isinstance(want, float):
        return type(got) is type(want) and (
            abs(got - want) <= tolerance if tolerance else got == want
        )
    if dtype not in WIDE_FLOATS:
        (want,) = struct.unpack("f", struct.pack("f", want))
    if tolerance:
        return isinstance(got, float) and abs(got - want) <= tolerance
    return repr(got) == repr(want)


def difference(got, want, tolerances, place="steps", key=None):
    """Where two trees first differ, or None."""
    if isinstance(want, dict) and isinstance(got, dict) and got.keys() == want.keys():
        if want.keys() == {"dtype", "shape", "data"}:
            return tensor_difference(got, want, tolerances.get(key, 0), place)
        keys = want.keys()
    elif isinstance(want, list) and isinstance(got, list) and len(got) == len(want):
        keys = range(len(want))
    else:
        return None if got == want else f"{place} is {got}, not {want}"
    found = (difference(got[k], want[k], tolerances, f"{place}.{k}", k) for k in keys)
    return next(filter(None, found), None)


def tensor_difference(got, want, tolerance, place):
    def outline(tensor):
        return tensor["dtype"], tensor["shape"], len(tensor["data"])

    if outline(got) == outline(want) and all(
        same_value(a, b, want["dtype"], tolerance)
        for a, b in zip(got["data"], want["data"], strict=True)
    ):
        return None
    return f"{place} is {got}, not {want}"


def rows_of(steps):
    for step in steps:
        for share in step["replicas"]:
            (count,) = {tensor["shape"][0] for tensor in share.values()}
            for row in range(count):
                yield {name: row_of(each, row) for name, each in share.items()}


def row_of(tensor, row):
    count, *shape = tensor["shape"]
    size = len(tensor["data"]) // count
    data = tensor["data"][row * size : (row + 1) * size]
    return {"dtype": tensor["dtype"], "shape": shape, "data": data}


def plan_difference(result, want):
    if result.returncode != 0:
        return result.stderr
    names = json.loads(result.stdout)["optimized"]
    rest = iter(names)
    in_order = all(name in rest for name in want["contains"])
    return None if in_order and not {*names} & {*want["lacks"]} else f"it is {names}"


def failure_of(case):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data").symlink_to(DATA)
        file = Path(folder, "case.json")
        file.write_text(json.dumps(case["config"], ensure_ascii=False), "utf-8")
        if case["compare"] == "plan":
            result = mirrorfeed("explain", file, "--json", *case["args"], *sys.argv[1:])
            return plan_difference(result, case["expected"])
        result = mirrorfeed("dump", file, *case["args"], *sys.argv[1:])

    want = case["expected"]
    if case["compare"] == "error":
        words = ["mirrorfeed: ", *want.get("mentions", [])]
        ends_right = result.returncode in want["status"] and all(
            word in result.stderr for word in words
        )
        want = want["steps"]
    else:
        ends_right = result.returncode == 0 and not result.stderr
    if not ends_right:
        return f"exit status {result.returncode}, stderr {result.stderr!r}"
    got = [json.loads(line) for line in result.stdout.splitlines()]
    if case["compare"] == "rows":
        got = list(rows_of(got))
    return difference(got, want, case.get("tolerance", {}))


def main():
    if "cuda" in sys.argv and not has_gpu():
        print("there is no GPU")
        return 1 if "MIRRORFEED_REQUIRE_GPU" in os.environ else SKIPPED
    cases = [
        json.loads(line)
        for file in sorted(DATA.parent.glob("cases/*.jsonl"))
        for line in file.read_bytes().splitlines()
    ]
    failures = []
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        for case, failure in zip(cases, pool.map(failure_of, cases), strict=True):
            failures.append(failure)
            if failure:
                print(f"{case['name']}: {failure[:500]}", flush=True)
    print(f"{failures.count(None)} of {len(cases)} cases pass")
    return 0 if cases and not any(failures) else 1


if __name__ == "__main__":
    sys.exit(main())
