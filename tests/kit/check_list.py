"""What the kit runs, the most valuable first."""

import importlib.util
import shutil
import sys
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

# The cases of strategy_test that run on a real GPU, and those that need nvJPEG.
ON_GPU = "*/Cuda*:OnRealNccl.*"
IMAGES = "ImagesOnADevice.*"
AUGMENTED = "Augmented.*"
DLPACK = "*DLPack*"

# With no PATH, Python does not know its own name.
PYTHON = sys.executable or Path("/proc/self/exe").resolve()


@dataclass(frozen=True)
class Check:
    name: str
    command: list[str | Path]
    seconds: float
    # It measures, so nothing may run beside it.
    alone: bool = False
    # Why it cannot run here.
    skip: str = ""
    # A regular expression that its output must have.
    prints: str = ""
    # Text in its output that means that this machine cannot run it.
    unsupported: str = ""
    # A process starts slowly for each GPU that it sees.
    most_gpus: int | None = None


@dataclass(frozen=True)
class Machine:
    gpus: int
    has_mpi: bool
    has_nvjpeg: bool


def unless(condition: object, why: str) -> str:
    return "" if condition else why


def benchmarks(files: Path, machine: Machine) -> list[Check]:
    bench: list[str | Path] = [files / "bin/mirrorfeed", "bench"]
    main_job: list[str | Path] = [
        *("--rows", "slices,slices-shuffle,small-images", "--replicas", "4"),
        *("--fashion-mnist", files / "fashion-mnist"),
    ]
    # With no GPU, the kit only shows that it works.
    brief = [] if machine.gpus else ["--quick"]
    to_quote = brief or ["--round-time", "1s"]
    # Ranks that share a card show only that it works.
    rows = [] if machine.gpus > 1 else ["--rows", "slices,busy-consumer"]
    if not machine.gpus:
        rows = ["--rows", "slices"]
    ranks: list[str | Path] = [files / "bin/mpirun", "-n", str(max(machine.gpus, 2))]
    return [
        Check("main-job", [*bench, *main_job, *to_quote], 130, alone=True),
        Check("bench", [*bench, *brief], 170, alone=True),
        Check(
            "bench-under-mpirun",
            [*ranks, *bench, "--quick", *rows],
            70,
            alone=machine.gpus > 1,
            skip=unless(machine.has_mpi, "the kit was built without MPI"),
        ),
    ]


def tests(files: Path, machine: Machine) -> list[Check]:
    no_gpu = unless(machine.gpus, "there is no GPU")
    no_torch = unless(importlib.util.find_spec("torch"), "this Python has no PyTorch")
    no_compiler = unless(shutil.which("c++"), "there is no c++")
    sanitizer = shutil.which("compute-sanitizer") or shutil.which(
        "compute-sanitizer", path="/usr/local/cuda/bin"
    )

    def gtest(program: str, cases: str = "*") -> list[str | Path]:
        return [files / "bin" / program, "--gtest_brief=1", f"--gtest_filter={cases}"]

    def script(name: str, *arguments: str) -> list[str | Path]:
        return [PYTHON, "-B", files / "tests" / name, *arguments]

    def conformance(path: str) -> Check:
        devices = "cuda" if machine.gpus else "host"
        command = script("cli/conformance.py", "--devices", devices, "--path", path)
        return Check(f"conformance-{devices}-{path}", command, 240, most_gpus=2)

    def python_package(framework: str) -> Check:
        module = files / f"python/mirrorfeed/_core{EXTENSION_SUFFIXES[0]}"
        no_module = unless(module.exists(), "the package is for another Python")
        is_installed = all(map(importlib.util.find_spec, ("numpy", framework)))
        return Check(
            f"python-{framework}",
            script("kit/python_package.py", framework),
            120,
            skip=no_module or unless(is_installed, f"this Python has no {framework}"),
            prints="on the GPU" if machine.gpus else "on the host",
            unsupported="this JAX has no CUDA",
            most_gpus=2,
        )

    left_out = "*AThousand*:*AHundred*:*Large*"
    left_out += "" if machine.has_nvjpeg else f":{IMAGES}"
    # Some calls are meant to fail, in the tests and within NCCL.
    checked = ["--error-exitcode=1", "--report-api-errors=no"]
    return [
        Check(
            "gpu-tests",
            gtest("strategy_test", f"{ON_GPU}-{IMAGES}:{AUGMENTED}:{DLPACK}"),
            200,
            skip=no_gpu,
        ),
        Check("trainer-kernels", gtest("gpu_test"), 120, skip=no_gpu),
        *map(python_package, ("torch", "jax", "numpy")),
        conformance("auto"),
        conformance("staged"),
        Check(
            "nvjpeg",
            gtest("strategy_test", f"{IMAGES}/Cuda"),
            60,
            skip=no_gpu or unless(machine.has_nvjpeg, "nvJPEG was not found"),
        ),
        Check(
            "image-kernel", gtest("strategy_test", f"{AUGMENTED}/Cuda"), 60, skip=no_gpu
        ),
        Check("dlpack", gtest("strategy_test", f"{DLPACK}/Cuda*"), 60, skip=no_gpu),
        Check("c-api", gtest("bridges_test"), 60),
        Check("shared-library", gtest("shared_gpu_test"), 60, skip=no_gpu),
        Check(
            "c-api-to-pytorch",
            script("kit/c_api_torch.py"),
            90,
            skip=no_gpu or no_torch,
        ),
        Check(
            "libtorch",
            script("kit/libtorch.py"),
            200,
            skip=no_gpu or no_torch or no_compiler,
        ),
        Check(
            "cuda-example",
            [files / "bin/cuda_trainer", files / "tests/kit/energy.yaml"],
            60,
            skip=no_gpu,
            prints=f"energy {sum(i * i for i in range(100))}\n",
        ),
        Check(
            "training-example",
            [files / "bin/trajectories", "4"],
            60,
            prints=r"off by (0\n|\S+e-[1-9]\d)",
        ),
        Check(
            "compute-sanitizer",
            [
                sanitizer or "",
                *checked,
                *gtest("strategy_test", f"{ON_GPU}-{left_out}"),
            ],
            200,
            skip=no_gpu or unless(sanitizer, "it is not installed"),
            unsupported="Device not supported",
        ),
    ]


def all_checks(files: Path, machine: Machine) -> list[Check]:
    return benchmarks(files, machine) + tests(files, machine)
