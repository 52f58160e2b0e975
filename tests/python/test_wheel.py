"""The package as it is installed."""

import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mirrorfeed as mf
from helpers import DATA, ROOT, run, script

PACKAGE = Path(mf.__file__).parent
COMMAND = Path(sys.executable).with_name("mirrorfeed")


def test_it_needs_only_numpy():
    requirements = importlib.metadata.requires("mirrorfeed")
    assert [re.match(r"\w+", each)[0] for each in requirements] == ["numpy"]
    assert importlib.metadata.version("mirrorfeed") == mf.__version__
    loaded = run(
        *script("import sys; list(mf.range(2).map(lambda r: r)); print(*sys.modules)")
    )
    assert not {"torch", "jax", "ml_dtypes", "typing_extensions"} & set(loaded.split())


def test_it_holds_its_libraries_and_shows_no_symbol():
    (module,) = PACKAGE.glob("_core.*.so")
    runtimes = r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z)\.so"
    names = ["arrow", "codecs", "gif", "hdf5", "json", "remote", "sndfile", "webp"]
    assert not list(PACKAGE.parent.glob("mirrorfeed.libs/libjbig*"))
    optional = [PACKAGE / f"mirrorfeed-modules/{name}.so" for name in names]
    for program in (module, *optional, PACKAGE / "bin/mirrorfeed"):
        found = re.findall(
            r"=> (\S+)", subprocess.check_output(["ldd", program], text=True)
        )
        outside = [p for p in map(Path, found) if p.parent.name != "mirrorfeed.libs"]
        assert len(outside) < len(found)
        assert [p for p in outside if not re.match(runtimes, p.name)] == []
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", module], text=True)
    assert symbols.split()[2:] == ["PyInit__core"]


def test_it_has_the_licence_of_each_library():
    package = importlib.metadata.distribution("mirrorfeed")
    index = dict(map(str.split, package.read_text("licenses/INDEX").splitlines()))
    libraries = PACKAGE.with_name("mirrorfeed.libs").iterdir()
    assert set(index) == {library.name for library in libraries}
    assert all(package.read_text(f"licenses/{name}") for name in index.values())
    assert (PACKAGE / "mirrorfeed-modules/remote-licenses/aws-c-auth/NOTICE").is_file()


def test_it_has_the_command(tmp_path):
    file = tmp_path / "p.yaml"
    file.write_text("{pipeline: [range: 1e9, batch: 4], strategy: {replicas: 2}}")
    report = subprocess.check_output([COMMAND, "run", file, "--steps", "3", "--json"])
    assert json.loads(report)["steps"] == 3
    piped = subprocess.run(
        ["sh", "-c", '"$0" dump "$1" | head -1', COMMAND, file], capture_output=True
    )
    assert (piped.stdout.count(b"\n"), piped.stderr) == (1, b"")


OTHERS = ["torch", "jax", "tensorflow", "pyarrow.parquet"]
USE_ALL = f"""
import io, numpy, torch, jax, tensorflow, pyarrow, pyarrow.parquet, mirrorfeed as mf
photos = (mf.list_files([{str(DATA / "rgb4*.jpg")!r}, {str(DATA / "photo-*.png")!r}])
          .map(mf.fn.read_file).map(mf.fn.decode_image).map(mf.fn.resize(8)).batch(6))
tensor = mf.MirroredStrategy(threads=2).distribute(photos).next().replicas[0]["path"]
lines = mf.text_lines({str(DATA / "lines.gz")!r}, compression="gzip")
file = io.BytesIO()
pyarrow.parquet.write_table(pyarrow.table({{"n": [1, 2]}}), file)
column = pyarrow.parquet.read_table(file)["n"].chunk(0)
makers = tensorflow.constant, jax.numpy.array, torch.tensor
sources = column, *(make([1, 2]) for make in makers)
assert list(mf.from_tensor_slices(sources))[1] == (2,) * 4
jpeg = tensorflow.io.read_file({str(DATA / "rgb420.jpg")!r})
assert tensorflow.io.decode_jpeg(jpeg).ndim == 3
from_tf = tensorflow.experimental.dlpack.from_dlpack(tensor.__dlpack__())
sums = {{int(numpy.asarray(each).sum()) for each in
        (tensor, torch.from_dlpack(tensor), jax.numpy.from_dlpack(tensor), from_tf)}}
print(sums, len(list(lines)))
"""


def test_it_lives_beside_other_frameworks_in_any_order():
    orders = [["mirrorfeed", *OTHERS], [*OTHERS, "mirrorfeed"]]
    orders += [["tensorflow", "mirrorfeed", "pyarrow.parquet", "jax", "torch"]]
    orders += [["pyarrow.parquet", "jax", "mirrorfeed", "torch", "tensorflow"]]
    printed = {run("-c", f"import {', '.join(order)}\n{USE_ALL}") for order in orders}
    assert len(printed) == 1
    assert re.fullmatch(r"\{\d+\} \d+\n", printed.pop())


def run_on_loopback(test, *arguments):
    call = [sys.executable, "-B", ROOT / "tests/remote" / test, *arguments]
    result = subprocess.run(call, capture_output=True, text=True)
    if result.returncode == 77:
        pytest.skip(result.stdout)
    assert result.returncode == 0, result.stderr


def test_its_command_reads_urls():
    run_on_loopback("command_test.py", COMMAND)


# These bring their own libcurl, TLS library and AWS libraries.
@pytest.mark.parametrize("others", [[], OTHERS], ids=["alone", "beside_others"])
def test_it_reads_urls(others):
    run_on_loopback("python_package.py", *others)


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="there is a GPU")
def test_it_runs_without_a_gpu():
    assert mf.MirroredStrategy().devices == ["host"]
    with pytest.raises(RuntimeError, match=r"GPU|CUDA"):
        mf.MirroredStrategy(devices="cuda")
