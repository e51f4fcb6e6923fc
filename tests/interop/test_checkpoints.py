"""Checks checkpoints against PyTorch. Usage: test_checkpoints.py SPECIMEN MPIEXEC..."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77

try:
    import torch
    import torch.distributed.checkpoint as dcp
    from safetensors.torch import load_file
except ImportError as error:
    print(f"skipped: {error}")
    sys.exit(SKIPPED)

SPECIMEN, *LAUNCHER = sys.argv[1:]
TYPES = {
    "BOOL": torch.bool,
    "U8": torch.uint8,
    "I8": torch.int8,
    "U16": torch.uint16,
    "I16": torch.int16,
    "U32": torch.uint32,
    "I32": torch.int32,
    "U64": torch.uint64,
    "I64": torch.int64,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F32": torch.float32,
    "F64": torch.float64,
    "C64": torch.complex64,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
    "F8_E4M3FNUZ": torch.float8_e4m3fnuz,
    "F8_E5M2FNUZ": torch.float8_e5m2fnuz,
}


class Checkpoints(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.path = Path(folder.name) / "specimen"
        if subprocess.run([*LAUNCHER, SPECIMEN, "save", cls.path]).returncode == SKIPPED:
            sys.exit(SKIPPED)

    def test_dcp_loads_every_type_from_flat_ranges(self):
        state = {f"types.{name}": torch.zeros(4, 5, dtype=dtype) for name, dtype in TYPES.items()}
        state["types.C128"] = torch.view_as_real(torch.zeros(4, 5, dtype=torch.complex128))
        state["scalar"] = torch.zeros(())
        state["empty"] = torch.zeros(0, 3, dtype=torch.int64)
        state['cube "é"'] = torch.zeros(5, 7, 11, dtype=torch.uint8)
        dcp.load(state, storage_reader=dcp.HuggingFaceStorageReader(str(self.path)), no_dist=True)
        for key, tensor in state.items():
            loaded = tensor.reshape(-1).view(torch.uint8).tolist()
            modulus = 2 if tensor.dtype == torch.bool else 251
            self.assertEqual(loaded, [(37 * at + 11) % modulus for at in range(len(loaded))], key)

    def test_safetensors_opens_every_file_and_finds_the_objects(self):
        entries = {}
        for file in self.path.glob("*.safetensors"):
            entries |= load_file(file)
        self.assertEqual(bytes(entries["rng/shard_0.2_1.3"].tolist()), b"xx")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
