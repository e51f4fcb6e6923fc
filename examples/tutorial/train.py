"""Learns to predict each byte of a text from the 16 before it."""

import sys

import torch
from torch import nn

import weft
import weft.torch

folder = sys.argv[1]
world = weft.init()

torch.manual_seed(0)  # the same first weights on every rank
model = nn.Sequential(
    nn.Embedding(257, 16),
    nn.Flatten(),
    nn.Linear(256, 128),
    nn.ReLU(),
    nn.Dropout(0.1),
    nn.Linear(128, 257),
).to(weft.torch.device())
loader = weft.Loader("packed", block_size=17, global_batch=96, microbatches=6, steps=500)
optimizer = weft.torch.AdamW(model.named_parameters(), lr=1e-3)

state = {"model": model, "optimizer": optimizer, "loader": loader}
checkpoints = weft.Checkpoints(folder)
checkpoints.restore_latest(state)  # whichever ranks wrote it
if world.rank == 0:
    print(f"starting from step {loader.step}", flush=True)

for batch in loader:
    losses = []
    for m in optimizer.microbatches(6):  # this rank's share of the six
        tokens = torch.from_dlpack(batch.microbatch(m))
        loss = nn.functional.cross_entropy(model(tokens[:, :-1]), tokens[:, -1]) / 6
        loss.backward()
        losses.append(loss.item())
    optimizer.step()

    if loader.step % 100 == 0:
        checkpoints.save(loader.step, state)
        total = weft.exact_sum(losses)
        if world.rank == 0:
            print(f"step {loader.step}: the loss is {total}", flush=True)
    if weft.stop_requested():
        checkpoints.save(loader.step, state)
        if world.rank == 0:
            print(f"stopped at step {loader.step}")
        sys.exit(weft.EXIT_STOPPED)
