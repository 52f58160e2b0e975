"""Writes made-up data for criteo-tsv.yaml, criteo-parquet.yaml and trajectories.yaml.

pip install h5py numpy pyarrow
python examples/sample_data.py FOLDER
DATA=$PWD/FOLDER mirrorfeed run examples/criteo-tsv.yaml
"""

import importlib
import sys
from pathlib import Path
from typing import Any

import numpy as np

# None of these has types.
h5py, pa, pc, csv, parquet = map(
    importlib.import_module,
    ["h5py", "pyarrow", "pyarrow.compute", "pyarrow.csv", "pyarrow.parquet"],
)


def clicks(random: np.random.Generator, rows: int) -> Any:
    def with_gaps(values: Any) -> Any:
        return pa.array(values, mask=random.random(rows) < 0.2)

    words = np.char.mod("%08x", random.integers(0, 2**32, 5000))
    columns = {"label": pa.array(random.integers(0, 2, rows))}
    for n in range(1, 14):
        columns[f"i{n}"] = with_gaps(random.geometric(1 / n**2, rows) - 2)
    for n in range(1, 27):
        columns[f"c{n}"] = with_gaps(random.choice(words[: 7 * n**2], rows))
    ends = np.cumsum([0, *random.integers(0, 5, rows)])
    columns["tags"] = pa.ListArray.from_arrays(ends, random.choice(words, ends[-1]))
    return pa.table(columns)


def main() -> None:
    folder, random = Path(sys.argv[1]), np.random.default_rng(1)
    folder.mkdir(parents=True, exist_ok=True)
    for n in range(2):
        table = clicks(random, 70_000)
        parquet.write_table(table, folder / f"day_{n}.parquet", row_group_size=8192)
        text = table.drop("tags").append_column(
            "tags", pc.binary_join(table["tags"], ",")
        )
        options = csv.WriteOptions(
            include_header=False, delimiter="\t", quoting_style="none"
        )
        csv.write_csv(text, folder / f"day_{n}.tsv", options)

        state = random.normal([10, -5, 0], [2, 1, 0.5], (10, 64, 16, 3))
        with h5py.File(folder / f"runs_{n}.h5", "w") as file:
            file.create_dataset(
                "state",
                data=state,
                dtype="f4",
                chunks=(1, 32, 16, 3),
                compression="gzip",
            )


if __name__ == "__main__":
    main()
