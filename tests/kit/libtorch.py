"""The libtorch example, built against this machine's PyTorch, learns on the GPU."""

import subprocess
import tempfile
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
TORCH = Path(torch.__file__).parent


def build(program):
    # The second way to CUDA's headers is the package that PyTorch depends on.
    cuda = [Path("/usr/local/cuda/include"), *TORCH.parent.glob("nvidia/*/include")]
    headers = [TORCH / "include", TORCH / "include/torch/csrc/api/include", *cuda]
    libraries = [
        ROOT / "lib/libmirrorfeed.so.0",
        *(ROOT / "lib").glob("libabsl_*"),
        *(TORCH / f"lib/lib{n}.so" for n in ("torch_cpu", "c10", "c10_cuda")),
    ]
    subprocess.run(
        [
            *("c++", "-std=c++20", "-w", ROOT / "examples/torch_trainer.cc"),
            *(f"-I{folder}" for folder in [ROOT / "include", *headers]),
            *libraries,
            # Nothing names it, but it registers the GPU's kernels.
            *("-Wl,--no-as-needed", TORCH / "lib/libtorch_cuda.so"),
            f"-Wl,--allow-shlib-undefined,-rpath,{ROOT}/lib:{TORCH}/lib",
            *("-o", program),
        ],
        check=True,
    )


def main():
    assert torch.cuda.is_available(), "this PyTorch has no CUDA"
    with tempfile.TemporaryDirectory() as folder:
        program, pipeline = Path(folder, "trainer"), Path(folder, "pipeline.yaml")
        build(program)
        text = (ROOT / "examples/classifier/test.yaml").read_text("utf-8")
        pipeline.write_text(text.replace("/usr/share/datasets", str(ROOT)), "utf-8")
        output = subprocess.check_output([program, pipeline], text=True)
    first, second, third = (float(line.split()[-1]) for line in output.splitlines())
    print(f"libtorch {torch.__version__}: losses {first}, {second}, {third}")
    assert first > second > third and third < 0.8


if __name__ == "__main__":
    main()
