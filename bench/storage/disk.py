"""Shuffles of a file that is not in the page cache, beside fio."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from storage import data
from turns import (
    Command,
    Contestant,
    Json,
    Setup,
    contest,
    fastest,
    run_json,
)

ROWS = 2**24
ALLOWED_MEMORY = 2**30


def make_file(setup: Setup) -> tuple[Path, int]:
    path, rows = setup.folder / "disk.npy", ROWS // setup.shrink
    data.write_npy(path, 0, rows)
    return path, rows


def run_cold(file: Path, command: Command) -> Json:
    with open(file, "rb") as opened:
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return run_json(command)


def fio(file: Path, *options: str, is_random: bool, prefix: Command = ()) -> Contestant:
    """A random read counts as a row, though it is of a whole page."""

    def run() -> Json:
        command = [*prefix, "fio", "--name=read", f"--filename={file}", "--readonly"]
        command += ["--output-format=json", "--randrepeat=0", *options]
        read = run_cold(file, command)["jobs"][0]["read"]
        rows = read["total_ios"] if is_random else read["io_bytes"] / data.ROW_BYTES
        return {"rows": rows, "seconds": read["runtime"] / 1e3}

    return Contestant("fio " + " ".join(options), run)


def direct(depth: int) -> list[str]:
    return ["--direct=1", "--ioengine=libaio", f"--iodepth={depth}"]


@contextlib.contextmanager
def memory_limit(limit: int) -> Iterator[Command]:
    """Gives what must precede a command. It takes a cgroup within our own."""
    groups = dict(
        line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split()
    )
    parent, setting = (
        (f"memory{groups['memory']}", "memory.limit_in_bytes")
        if "memory" in groups
        else (f".{groups['']}", "memory.max")
    )
    group = Path("/sys/fs/cgroup", parent, f"mirrorfeed-bench-{os.getpid()}")
    group.mkdir()
    try:
        (group / setting).write_text(str(limit))
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', group / "cgroup.procs"]
    finally:
        group.rmdir()


def cold_rows(setup: Setup) -> None:
    """global_shuffle of 1 KiB rows, for a fortieth of an epoch of 16 GiB"""
    file, rows = make_file(setup)
    program = setup.programs / "pipeline_bench"
    shuffle = {"global_shuffle": {"seed": 1}}
    whole = data.write_pipeline(setup.folder / "p.json", file.name, shuffle)
    data.check_rows("mirrorfeed", run_cold(file, [program, data.CHECK, whole]), rows)
    # So few that hardly any row's page has been read before.
    part = data.write_pipeline(whole, file.name, shuffle, {"take": rows // 40})
    ours = Contestant("mirrorfeed", lambda: run_cold(file, [program, part]))
    options = ["--rw=randread", "--bs=4k", f"--number_ios={rows // 40}"]
    best = fastest(
        [fio(file, *options, *direct(n), is_random=True) for n in (16, 64, 256, 1024)]
    )
    contest(setup, ours, ([best], 0.6, 0.9))


def cold_blocks(setup: Setup) -> None:
    """block_shuffle of 16 GiB of 1 KiB rows, with 1 GiB of memory allowed"""
    file, rows = make_file(setup)
    shuffle = {"block_shuffle": {"seed": 1}}
    pipeline = data.write_pipeline(setup.folder / "p.json", file.name, shuffle)
    with memory_limit(ALLOWED_MEMORY) as limited:
        command = [*limited, setup.programs / "pipeline_bench", pipeline]
        data.check_rows("mirrorfeed", run_cold(file, [*command, data.CHECK]), rows)
        ours = Contestant("mirrorfeed", lambda: run_cold(file, command))
        best = fastest(
            [
                fio(
                    file, "--rw=read", "--bs=1m", *more, is_random=False, prefix=limited
                )
                for more in ([], direct(4), direct(32))
            ]
        )
        contest(setup, ours, ([best], 0.6, 0.9))
