"""What keys alone do not tell of a saved state, so that a load can rebuild what a program lacks."""

import json
from collections.abc import Iterable
from typing import Any, TypeAlias

# By key, any of these:
#   "names"          of a dict's members, in order
#   "list", "tuple"  its length
#   "kind"           "numpy" or "cuda" for such an array; "object" for what only a program makes
#   "alias"          an earlier key of the same array, dict or list
Structure: TypeAlias = dict[str, dict[str, Any]]

OWNER, SETTING = "python", "structure"


def merged(of_ranks: Iterable[Structure]) -> Structure:
    """Without the keys that ranks describe differently, as pipeline stages do."""
    versions: dict[str, list[dict[str, Any]]] = {}
    for structure in of_ranks:
        for key, entry in structure.items():
            versions.setdefault(key, []).append(entry)
    return {key: all[0] for key, all in versions.items() if all.count(all[0]) == len(all)}


def encode(structure: Structure) -> str:
    return json.dumps(structure, separators=(",", ":"))


def decode(settings: dict[str, str]) -> Structure | None:
    """None for a checkpoint that another program wrote."""
    text = settings.get(f"{OWNER}.recorded.{SETTING}")
    return None if text is None else dict(json.loads(text))
