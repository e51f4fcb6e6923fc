"""Optimizers and modules that train a PyTorch model to the same bits on any number of ranks.

That needs one version of PyTorch, one kind of processor and deterministic kernels; the manual's
page on reproducibility has all the rules.

PyTorch's sums on a CPU also depend on its number of threads, and that on how the launcher binds
the ranks. So importing this sets it to 1, as torchrun does, unless `OMP_NUM_THREADS` is set or Weft
is built for CUDA. A later `torch.set_num_threads` holds.
"""

import os

import torch

from weft import _native
from weft.torch._distributed import device, device_mesh, init_process_group
from weft.torch._embedding import Embedding, EmbeddingBag
from weft.torch._lookups import finish_lookups
from weft.torch._optimizers import SGD, AdamW

__all__ = [
    "SGD",
    "AdamW",
    "Embedding",
    "EmbeddingBag",
    "device",
    "device_mesh",
    "finish_lookups",
    "init_process_group",
]

if _native.IS_FOR_HOST and "OMP_NUM_THREADS" not in os.environ:
    torch.set_num_threads(1)
