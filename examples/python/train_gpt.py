"""Trains a small GPT to the same bytes on any number of ranks, however often it is stopped.

weft data pack corpus.txt --tokenizer bytes --out packed
mpirun -n 2 python train_gpt.py packed run
"""

import argparse
import sys

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import weft
import weft.torch

CONTEXT, BATCH, MICROBATCHES = 128, 48, 12


class Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.dropout(self.out(mixed.transpose(1, 2).flatten(2)))
        return x.add(self.dropout(self.mlp(self.norm2(x))))


class Gpt(nn.Module):
    def __init__(self, vocabulary: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(CONTEXT, width)
        self.blocks = nn.Sequential(*(Block(width, dropout) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary, bias=False)
        self.head.weight = self.tokens.weight
        for embedding in (self.tokens, self.positions):
            nn.init.normal_(embedding.weight, std=0.02)

    def forward(self, tokens: Tensor) -> Tensor:
        """The mean loss of predicting each token from those before it."""
        x = self.blocks(self.tokens(tokens[:, :-1]) + self.positions.weight)
        return F.cross_entropy(self.head(self.norm(x)).flatten(0, 1), tokens[:, 1:].flatten())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a packed folder")
    parser.add_argument("run", help="the folder of its checkpoints")
    for name, default in {"steps": 1000, "save-every": 100, "width": 256, "layers": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--dropout", type=float, default=0.1)
    args = parser.parse_args()

    world = weft.init()
    tokens = weft.Tokens(args.data)
    torch.manual_seed(0)  # the same first weights on every rank
    model = Gpt(tokens.id_count or 65536, args.width, args.layers, args.dropout)
    model.to(weft.torch.device())
    loader = weft.Loader(
        tokens,
        block_size=CONTEXT + 1,
        overlap=1,
        global_batch=BATCH,
        microbatches=MICROBATCHES,
        steps=args.steps,
    )
    optimizer = weft.torch.AdamW(model.named_parameters(), lr=1e-3, max_norm=1.0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=0.1, total_iters=20)

    state = {"model": model, "optimizer": optimizer, "schedule": schedule, "loader": loader}
    checkpoints = weft.Checkpoints(args.run, keep_last=3)
    checkpoints.restore_latest(state)  # whichever ranks wrote it

    for batch in loader:
        losses = []
        for m in optimizer.microbatches(MICROBATCHES):
            loss = model(torch.from_dlpack(batch.microbatch(m))) / MICROBATCHES
            loss.backward()
            losses.append(loss.item())
        optimizer.step()
        schedule.step()
        mean = weft.exact_sum(losses)
        if world.rank == 0:
            print(f"step {loader.step}: loss {mean:.7f}", flush=True)
        if weft.stop_requested() or loader.step == args.steps:
            checkpoints.save(loader.step, state)
            break
        if loader.step % args.save_every == 0:
            checkpoints.start_save(loader.step, state)
        checkpoints.poll()
    return weft.EXIT_STOPPED if loader.step < args.steps else 0


if __name__ == "__main__":
    sys.exit(main())
