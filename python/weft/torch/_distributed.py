"""`torch.distributed`, started from Weft's groups."""

import os
import socket
from typing import TYPE_CHECKING

import torch
import torch.distributed as dist

from weft import _native
from weft._comm import exits
from weft._comm.group import Group
from weft._comm.mesh import Mesh
from weft._comm.session import world
from weft._errors import InputError

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh


def device() -> torch.device:
    """Where this rank's tensors belong. With CUDA that is its GPU, which this makes current.

    Local after `weft.init`. Before that it starts Weft, and so is collective.
    """
    world()
    if _native.IS_FOR_HOST:
        return torch.device("cpu")
    torch.cuda.set_device(_native.gpu())
    return torch.device("cuda", _native.gpu())


def _store_for(group: Group) -> dist.Store:
    hosts = group.all_gather_values(socket.gethostname())
    is_one_node = len(set(hosts)) == 1
    address = os.environ.get("MASTER_ADDR", "127.0.0.1" if is_one_node else hosts[0])
    store, port = None, 0
    with group.together():
        if group.rank == 0:
            # Left to itself, the store would listen on every interface even for one node.
            listener = socket.create_server((address if is_one_node else "", 0))
            port = listener.getsockname()[1]
            store = dist.TCPStore(
                address,
                port,
                group.size,
                True,
                wait_for_workers=False,
                master_listen_fd=listener.detach(),
            )
    port = group.all_gather_values(port)[0]
    with group.together():
        return store or dist.TCPStore(address, port, group.size)


def _end_process_group() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


def init_process_group(group: Group | None = None, backend: str | None = None) -> None:
    """Starts `torch.distributed` with the ranks of the world, or of `group`. Collective.

    It needs no variables, and picks a free port on the first rank's host; `MASTER_ADDR` may give
    that host another name. The back end is NCCL for a GPU, and gloo for the host.
    """
    group = group or world()
    own = device()
    dist.init_process_group(
        backend or ("gloo" if own.type == "cpu" else "cpu:gloo,cuda:nccl"),
        store=_store_for(group),
        rank=group.rank,
        world_size=group.size,
    )
    exits.before_waiting.append(_end_process_group)


def device_mesh(mesh: Mesh) -> "DeviceMesh":
    """The same grid for FSDP2 and DTensor, after `init_process_group` unless that has been called.

    Collective over the group that the mesh was made from.
    """
    from torch.distributed.device_mesh import DeviceMesh

    parent = Group._of(mesh._native.parent())
    if not dist.is_initialized():
        init_process_group(parent)
    with parent.together():
        if (dist.get_rank(), dist.get_world_size()) != (parent.rank, parent.size):
            raise InputError(
                f"torch.distributed has other ranks than group '{parent.name}'; make the mesh from "
                "the group that it was started with"
            )
    grids = parent.all_gather_values(mesh.ranks)
    if any(grid != grids[0] for grid in grids):
        raise InputError(
            "the ranks give different slices; give the whole mesh, and index the result"
        )
    ranks = torch.tensor(mesh.ranks).view(*mesh.shape.values())
    return DeviceMesh(device().type, ranks, mesh_dim_names=tuple(mesh.shape))
