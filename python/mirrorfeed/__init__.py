"""An input pipeline runtime for mirrored (data-parallel) training.

Describe the data as in tf.data, and take each replica's share of every batch on its
device:

    data = mf.from_tensor_slices({"x": x, "y": y}).global_shuffle(seed=7).batch(256)
    for batch in mf.torch.DataLoader(data):
        ...

`mf.jax.DataLoader` does the same for JAX, and `mf.MirroredStrategy` for any
framework that takes DLPack. Built-in functions are in `mf.fn`, and arrays from files
in `mf.arrays`.
"""

import importlib as _importlib
import typing as _typing

from mirrorfeed import _core
from mirrorfeed import arrays as arrays
from mirrorfeed import fn as fn
from mirrorfeed._callbacks import Mailbox as Mailbox
from mirrorfeed._core import Array as Array
from mirrorfeed._core import Function as Function
from mirrorfeed._core import Plan as Plan
from mirrorfeed._core import Profile as Profile
from mirrorfeed._dataset import Dataset as Dataset
from mirrorfeed._errors import DataError as DataError
from mirrorfeed._errors import PipelineWarning as PipelineWarning
from mirrorfeed._feed import Feed as Feed
from mirrorfeed._feed import Skipped as Skipped
from mirrorfeed._pipeline_file import PipelineFile as PipelineFile
from mirrorfeed._pipeline_file import load as load
from mirrorfeed._preview import Preview as Preview
from mirrorfeed._saving import SavedCorpus as SavedCorpus
from mirrorfeed._sources import *  # noqa: F403
from mirrorfeed._specs import FieldSpec as FieldSpec
from mirrorfeed._stats import FieldStats as FieldStats
from mirrorfeed._stats import Stats as Stats
from mirrorfeed._step import Replica as Replica
from mirrorfeed._step import Step as Step
from mirrorfeed._step import Tensor as Tensor
from mirrorfeed._strategy import MirroredStrategy as MirroredStrategy
from mirrorfeed._strategy import ParallelRank as ParallelRank
from mirrorfeed._strategy import ParallelRanks as ParallelRanks
from mirrorfeed._tables import from_arrow as from_arrow
from mirrorfeed._user_sources import from_generator as from_generator
from mirrorfeed._user_sources import from_indexed as from_indexed

if _typing.TYPE_CHECKING:
    from mirrorfeed import jax as jax
    from mirrorfeed import torch as torch
else:

    def __getattr__(name: str) -> object:
        # Each imports its framework, so not before it is used.
        if name in ("jax", "torch"):
            return _importlib.import_module(f"mirrorfeed.{name}")
        raise AttributeError(f"module 'mirrorfeed' has no attribute {name!r}")


__version__: str = _core.version

_core.import_numpy()
