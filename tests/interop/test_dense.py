"""Checks exact sums against Python, and optimizers against PyTorch.

Usage: test_dense.py DENSE_SPECIMEN MPIEXEC...
"""

import math
import subprocess
import sys
import tempfile
import unittest
from decimal import Decimal, localcontext
from fractions import Fraction
from pathlib import Path

SKIPPED = 77

try:
    import torch
    import torch.distributed.checkpoint as dcp
    from safetensors.torch import save_file
except ImportError as error:
    print(f"skipped: {error}")
    sys.exit(SKIPPED)

SPECIMEN, *LAUNCHER = sys.argv[1:]
STEPS, MICROBATCHES, SIZES = 100, 4, {"a.weight": 1500, "b.bias": 77, "c.weight": 600}


def nearest(value):
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def nearest_root(square):
    with localcontext(prec=3000):
        return float((Decimal(square.numerator) / Decimal(square.denominator)).sqrt())


def optimizer_for(rule, parameters):
    first, second = {"params": parameters[::2]}, {"params": parameters[1::2], "lr": 0.003}
    if rule == "adamw":
        second |= {"betas": (0.4, 0.95), "weight_decay": 0}
        return torch.optim.AdamW([first, second], lr=0.01, weight_decay=0.1)
    first |= {"weight_decay": 0.1, "nesterov": True}
    return torch.optim.SGD([first, second | {"dampening": 0.3}], lr=0.01, momentum=0.9)


class Dense(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.input, self.output = Path(folder.name, "input.safetensors"), Path(folder.name, "out")
        torch.manual_seed(1)

    def run_specimen(self, tensors, task, *more):
        save_file(tensors, self.input)
        command = [*LAUNCHER, SPECIMEN, task, self.input, *more]
        finished = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        self.assertEqual(finished.returncode, 0)
        return finished.stdout

    def test_sums_are_those_of_fsum_and_of_fractions(self):
        cases = {}
        for low, high in [(0, 1), (-60, 60), (-1074, -1000), (-560, -500), (-1000, 1000)]:
            scales = 2.0 ** torch.randint(low, high, (2, 4000)).double()
            cases[f"double{low}"] = torch.randn(2, 4000, dtype=torch.float64) * scales
        cases["float"] = cases["double-60"].float()
        cases["tiny float"] = (cases["double0"] * 1e-42).float()
        wide = cases["double-1000"]
        cases["cancelling"] = torch.cat(
            [wide, cases["double0"], wide * torch.tensor([[-1], [1]])], 1
        )
        lines = self.run_specimen(cases, "sums").splitlines()
        self.assertEqual(len(lines), len(cases))
        for line in lines:
            name, *results = line.rsplit(" ", 3)
            left, right = cases[name].tolist()
            dot = sum(Fraction(x) * Fraction(y) for x, y in zip(left, right, strict=True))
            expected = [
                math.fsum(left),
                nearest(dot),
                nearest_root(sum(Fraction(x) ** 2 for x in left)),
            ]
            self.assertEqual([float.fromhex(result) for result in results], expected, name)

    def follow_pytorch(self, rule, earlier_steps):
        """Weft takes over PyTorch's state after some steps, and both take 100 more."""
        model = {name: torch.nn.Parameter(torch.randn(size)) for name, size in SIZES.items()}
        optimizer = optimizer_for(rule, list(model.values()))
        count = earlier_steps + STEPS
        sizes = 0.1 * torch.rand(count, 1, 1)  # so that about half of the steps are clipped
        gradients = {
            name: sizes * torch.randn(count, MICROBATCHES, size) for name, size in SIZES.items()
        }
        rates = torch.linspace(0.01, 0.001, count, dtype=torch.float64)

        def state():
            tensors = {f"model.{name}": weights for name, weights in model.items()}
            for name, weights in model.items():
                for key, value in optimizer.state[weights].items():
                    tensors[f"optimizer.state.{name}.{key}"] = value
            return {key: tensor.detach().clone() for key, tensor in tensors.items()}

        clipped = 0
        for step in range(count):
            if step == earlier_steps:
                given = {f"gradients.{name}": each[step:] for name, each in gradients.items()}
                self.run_specimen(state() | given | {"rates": rates[step:]}, rule, self.output)
            for name, weights in model.items():
                parts = gradients[name][step]
                weights.grad = (parts[0] + parts[1]) + (parts[2] + parts[3])
            clipped += torch.nn.utils.clip_grad_norm_(model.values(), 5.0) > 5
            optimizer.param_groups[0]["lr"] = rates[step].item()
            optimizer.step()
        self.assertTrue(20 < clipped < 80)

        expected = state()
        found = {key: torch.zeros_like(tensor) for key, tensor in expected.items()}
        dcp.load(found, storage_reader=dcp.HuggingFaceStorageReader(str(self.output)), no_dist=True)
        self.assertEqual(len(found), len(SIZES) * (4 if rule == "adamw" else 2))
        for key, tensor in expected.items():
            error = ((found[key] - tensor).abs().max() / tensor.abs().max()).item()
            print(f"{rule}: {key} is off by {error:.2g} of its size")
            self.assertLess(error, 1e-6, key)

    def test_adamw_follows_pytorch(self):
        self.follow_pytorch("adamw", 0)

    def test_adamw_goes_on_from_pytorchs_state(self):
        self.follow_pytorch("adamw", 7)

    def test_sgd_follows_pytorch(self):
        self.follow_pytorch("sgd", 0)

    def test_sgd_goes_on_from_pytorchs_state(self):
        self.follow_pytorch("sgd", 7)


if __name__ == "__main__":
    if subprocess.run([*LAUNCHER, SPECIMEN]).returncode == SKIPPED:
        sys.exit(SKIPPED)
    unittest.main(argv=sys.argv[:1])
