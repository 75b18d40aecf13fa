import runpy
from pathlib import Path
from types import SimpleNamespace

PLUGIN = runpy.run_path(str(Path(__file__).parents[3] / "extension/runner/site/kernel_lens_largest_first.py"))


def test_cases_are_ordered_by_their_sizes_and_not_by_their_settings():
    largest_first = [
        {"shape": (4, 4096), "causal": False},
        {"H": 4, "cu_seqlens": [0, 500, 1000, 2000]},
        {"H": 4, "seq_lens": [500, 500, 500]},
        {"B": 2, "T": 64, "chunk_size": 64, "seed": 123456, "scale": 1e6},
    ]
    items = [SimpleNamespace(callspec=SimpleNamespace(params=each)) for each in largest_first]
    items.append(SimpleNamespace())
    collected = items[::-1]
    PLUGIN["pytest_collection_modifyitems"](collected)
    assert collected == items
