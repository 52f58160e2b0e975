"""Prints the counts of a CTest run, from its JUnit file: also what was skipped."""

import sys
from collections import Counter
from xml.etree import ElementTree


def main(path):
    suite = ElementTree.parse(path).getroot()
    total, failed, skipped = (
        int(suite.get(n)) for n in ("tests", "failures", "skipped")
    )
    reasons = Counter(
        "for want of a GPU" if "no GPU" in case.findtext("system-out") else "otherwise"
        for case in suite.iter("testcase")
        if case.find("skipped") is not None
    )
    if reasons:
        print("Skipped: " + ", ".join(f"{n} {why}" for why, n in reasons.most_common()))
    print(f"{total - failed - skipped} passed, {failed} failed, {skipped} skipped")


if __name__ == "__main__":
    main(sys.argv[1])
