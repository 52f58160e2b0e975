"""How and where a run measures: its options, and the machine."""

import argparse
import contextlib
import math
import platform
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from child import Child, Json
from targets import PEER_ENVIRONMENTS, Contestant

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"


@dataclass(frozen=True)
class Method:
    binary: Path
    # It also makes the photographs and draws the chart.
    peer_python: str
    # It runs all the Python of a row that has our package, so versions are equal.
    package_python: str
    with_peers: bool
    rounds: int
    seconds: float
    scale: float
    threads: int
    timeout: float
    # By workload, before scaling.
    source_rows: Mapping[str, int]
    # Where the photographs are kept between runs, if they are.
    photographs: Path | None

    def python_for(self, peer: Contestant) -> str:
        """That of the peer's own environment, if bench/setup-peers made one."""
        prefix = Path(shutil.which(self.peer_python) or self.peer_python).parent.parent
        environment = PEER_ENVIRONMENTS[peer.kind]
        if peer.path != "host":
            environment += "-cuda"
        python = prefix / environment / "bin/python"
        return str(python) if python.exists() else self.peer_python


def positive(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"must be more than 0, got {text}")
    return value


def count(text: str) -> int:
    positive(text)
    return int(text)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rounds", type=count, default=5, help="by default 5")
    add("--seconds", type=positive, default=1.0, help="of a round; by default 1")
    add("--threads", type=count, help="for everyone; by default mirrorfeed's default")
    add("--scale", type=positive, default=1.0, help="multiplies each source's rows")
    add("--no-peers", action="store_true", help="leave out tf.data and all other peers")
    add(
        "--package-python",
        default=sys.executable,
        metavar="PATH",
        help="has mirrorfeed's wheel, PyTorch and Pillow, for the `python` rows; by "
        "default the Python that runs this",
    )
    add(
        "--photographs",
        type=Path,
        metavar="DIR",
        help="keeps the files of `images` there, or finds them there",
    )
    add(
        "--timeout",
        type=positive,
        default=30.0,
        help="seconds to wait for an answer, beyond a round's own; by default 30, "
        "and ten times that for a peer",
    )


def read_text(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return "unknown"


def describe_machine(binary: Path, timeout: float) -> Json:
    with Child("mirrorfeed_bench", [str(binary), "describe"], timeout) as child:
        machine = child.read("describe")
    machine["cpu"] = platform.machine()
    for line in read_text("/proc/cpuinfo").splitlines():
        if line.startswith("model name"):
            machine["cpu"] = line.partition(":")[2].strip()
    machine["python"] = platform.python_version()
    machine["system"] = platform.platform()
    machine["huge_pages"] = read_text("/sys/kernel/mm/transparent_hugepage/enabled")
    # The programs may be another checkout's, or have travelled without git.
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        machine["commit"] = subprocess.check_output(
            ["git", "-C", str(binary.parent), "describe", "--always", "--dirty"],
            stderr=subprocess.DEVNULL,
            text=True,
        ).strip()
    return machine


def prepare(
    options: argparse.Namespace, binary: Path, peer_python: str
) -> tuple[Method, Json]:
    """Returns the method, and a description of it and of the machine."""
    machine = describe_machine(binary.resolve(), options.timeout)
    sizes = [key for key in machine if key.startswith("rows of ")]
    method = Method(
        binary=binary.resolve(),
        peer_python=peer_python,
        package_python=options.package_python,
        with_peers=not options.no_peers,
        rounds=options.rounds,
        seconds=options.seconds,
        scale=options.scale,
        threads=options.threads or machine["threads"],
        timeout=options.timeout,
        source_rows={key.removeprefix("rows of "): machine.pop(key) for key in sizes},
        photographs=options.photographs,
    )
    keys = ("threads", "rounds", "seconds", "scale")
    return method, machine | {key: getattr(method, key) for key in keys}
