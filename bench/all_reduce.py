"""The row for all-reduce, from what all_reduce_bench prints."""

import re
import subprocess

from child import Json
from method import Method
from verdicts import make_verdict

NAME = "all-reduce"
FIRST_TARGET, GOAL = 0.9, 0.98
# A size, the microseconds of a call, and the ratio's median and range.
LINE = re.compile(
    r"^ *(\S+ \S+) +[\d.]+ +([\d.]+) \(([\d.]+)-([\d.]+)\)$", re.MULTILINE
)


def run_all_reduce(method: Method) -> Json:
    """In the form of a contest's result, though with no contestants."""
    program = method.binary.with_name("all_reduce_bench")
    result: Json = {"contestants": {}, "targets": [], "left_out": {}, "failures": []}
    if not program.exists():
        result["left_out"]["NCCL"] = "the build found none"
        return result
    ran = subprocess.run([program, str(method.seconds)], capture_output=True, text=True)
    for size, *figures in LINE.findall(ran.stdout):
        what = f"the strategy / NCCL, {size}"
        verdict = make_verdict(what, "x", [*map(float, figures)], FIRST_TARGET, GOAL)
        del verdict["rounds"]  # It prints only those three.
        result["targets"].append(verdict)
    if ran.returncode != 0 or not result["targets"]:
        result["failures"].append(f"{program.name}: {ran.stderr or ran.stdout}")
    return result | {"note": ran.stdout.partition("\n")[0]}
