"""The C API's tensors reach a real PyTorch on the GPU, ordered on its stream."""

import ctypes
import tempfile
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
STEPS, BATCH = 64, 4096
PIPELINE = f"""
pipeline:
  - from_tensor_slices: {{id: {{iota: [{STEPS * BATCH}], dtype: int64}}}}
  - batch: {BATCH}
options: {{slots: 2, steps_per_slot: 1}}
"""

library = ctypes.CDLL(str(ROOT / "lib/libmirrorfeed.so.0"))
library.mirrorfeed_last_error.restype = c_char_p
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("overrides", POINTER(c_char_p)),
        ("override_count", c_size_t),
        ("rank", c_int64),
        ("world_size", c_int64),
        ("device", c_char_p),
        ("stream", c_void_p),
        ("position", c_void_p),
        ("position_size", c_size_t),
    )


def made_by(function, *arguments):
    result = c_void_p()
    assert function(*arguments, byref(result)) == 0, library.mirrorfeed_last_error()
    return result


def sums_of_steps(file, path, stream):
    options = Options(
        size=ctypes.sizeof(Options),
        overrides=(c_char_p * 1)(f"options.path={path}".encode()),
        override_count=1,
        device=b"cuda:0",
        stream=stream.cuda_stream,
    )
    feed = made_by(library.mirrorfeed_feed_open, file.encode(), byref(options))
    sums = []
    with torch.cuda.stream(stream):
        while step := made_by(library.mirrorfeed_feed_next, feed):
            exported = made_by(library.mirrorfeed_step_tensor, step, b"id")
            ids = torch.from_dlpack(new_capsule(exported, b"dltensor", None))
            library.mirrorfeed_step_release(step)
            assert ids.is_cuda
            torch.cuda._sleep(5_000_000)  # So the sum runs long after the release.
            sums.append(ids.sum())
            del ids
        library.mirrorfeed_feed_close(feed)
        return torch.stack(sums).tolist()


def main():
    expected = torch.arange(STEPS * BATCH).view(STEPS, BATCH).sum(1).tolist()
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(PIPELINE)
        file.flush()
        for path in ("staged", "resident"):
            for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
                assert sums_of_steps(file.name, path, stream) == expected, path
    print(f"PyTorch {torch.__version__} read every step, on both paths and streams")


if __name__ == "__main__":
    main()
