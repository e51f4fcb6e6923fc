"""MPI jobs that stop and resume on any number of ranks with the same result, bit for bit.

That holds for jobs that keep the rules of the manual's page on reproducibility.

Importing this starts nothing: call `weft.init`. `weft.torch` has optimizers and modules for
PyTorch. A call that is *collective* is made by all ranks of its group, in the same order, and from
the thread that started Weft.
"""

# First, so that in a conda environment its libstdc++ is loaded, and not the system's older one, on
# which PyTorch could then not be imported.
import numpy as _numpy  # noqa: F401

from weft import _native
from weft._checkpoint.converting import Difference, convert_checkpoint, diff_checkpoints
from weft._checkpoint.reader import CheckpointReader
from weft._checkpoint.writers import Checkpoints, CheckpointWriter, load_checkpoint, save_checkpoint
from weft._comm.exits import EXIT_STOPPED
from weft._comm.group import Group
from weft._comm.mesh import Mesh
from weft._comm.session import from_mpi, init, set_message_sink, stop_requested, world
from weft._comm.sums import exact_dot, exact_norm, exact_sum
from weft._data import Tokens, pack_dataset, pack_walks
from weft._embedding.exchange import Exchange
from weft._embedding.table import (
    Adagrad,
    Adam,
    Bags,
    KeyCounts,
    KeyedTable,
    RowwiseAdagrad,
    Sgd,
    Table,
)
from weft._errors import (
    DamagedError,
    Error,
    InputError,
    NumericError,
    StoppedError,
    StorageError,
)
from weft._loader import Loader
from weft._native import Array, Batch, LoadReport, Plan, RecordBatch, Request, TrainingBatch
from weft._records import RecordLoader, Records, pack_records, record_key
from weft._state.item_list import ItemList
from weft._state.listing import TensorInfo
from weft._state.reshard import Resharder, reshard
from weft._state.sharded import ShardedTensor

__version__ = _native.version()

__all__ = [
    "EXIT_STOPPED",
    "Adagrad",
    "Adam",
    "Array",
    "Bags",
    "Batch",
    "CheckpointReader",
    "CheckpointWriter",
    "Checkpoints",
    "DamagedError",
    "Difference",
    "Error",
    "Exchange",
    "Group",
    "InputError",
    "ItemList",
    "KeyCounts",
    "KeyedTable",
    "LoadReport",
    "Loader",
    "Mesh",
    "NumericError",
    "Plan",
    "RecordBatch",
    "RecordLoader",
    "Records",
    "Request",
    "Resharder",
    "RowwiseAdagrad",
    "Sgd",
    "ShardedTensor",
    "StoppedError",
    "StorageError",
    "Table",
    "TensorInfo",
    "Tokens",
    "TrainingBatch",
    "convert_checkpoint",
    "diff_checkpoints",
    "exact_dot",
    "exact_norm",
    "exact_sum",
    "from_mpi",
    "init",
    "load_checkpoint",
    "pack_dataset",
    "pack_records",
    "pack_walks",
    "record_key",
    "reshard",
    "save_checkpoint",
    "set_message_sink",
    "stop_requested",
    "world",
]
