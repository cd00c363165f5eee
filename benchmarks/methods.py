"""Blind sheets and warm speed for each way of paraphrasing. `paranet evaluate generation --marks` reads the marks."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from paranet_jax import ParaNet, get_config
from paranet_jax.evaluation.generation import SystemOutput, read_examples
from paranet_jax.evaluation.sheets import SystemRun, require_unused, write_sheets
from paranet_jax.runtime.windows import evenly_spaced

_ROUND_TRIP = "round trip"
_SYSTEMS: dict[str, dict[str, Any]] = {
    _ROUND_TRIP: {"method": "pivot"},
    "pivot": {"method": "pivot"},
    "rewriter": {},
    "diversity 1": {"job": {"diversity": 1.0}},
    "n 5": {"job": {"n": 5}},
    "pivots mix": {"rewriter": {"quick": True, "pivots_mix": 0.3}},
    "pivots propose": {"rewriter": {"quick": True, "pivots_propose": True}},
}
"""As changes to the default preset."""


def _open(name: str) -> Callable[[Sequence[str]], list[list[SystemOutput]]]:
    """One of the systems above, a preset, or a rewriter's folder, which runs with `rewriter.quick`."""
    is_folder = Path(name).is_dir()
    config = get_config("default" if name in _SYSTEMS or is_folder else name)
    config.update({"rewriter": {"adapter": name, "quick": True}} if is_folder else _SYSTEMS.get(name, {}))
    net = ParaNet.load(config)
    if name == _ROUND_TRIP:
        return lambda texts: [[SystemOutput(text)] for text in net.round_trip(texts, "fr")]
    paraphrase = partial(net.paraphrase, n=config.job.n, diversity=config.job.diversity, progress=False)
    return lambda texts: [[SystemOutput(found.text, found.score) for found in result] for result in paraphrase(texts)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="as for `paranet evaluate generation`")
    parser.add_argument("--sheets", type=Path, required=True)
    parser.add_argument("--systems", nargs="+", default=list(_SYSTEMS), help="also presets, and rewriters' folders")
    parser.add_argument("--timed", type=int, default=40, help="how many of the sentences to time, once warm")
    parser.add_argument("--whole", nargs="+", default=[], help="systems whose later outputs are read too, as NAME #2")
    options = parser.parse_args()
    require_unused(options.sheets)
    files = {name: read_examples(name, None, need_references=False) for name in options.files}
    sources, runs = [example.source for example in chain(*files.values())], {}
    timed = evenly_spaced(sources, options.timed)
    for name in options.systems:
        system = _open(name)
        rest = [text for text in sources if text not in timed]
        outputs = dict(zip([*rest, *timed], [*system(rest), *system(timed)], strict=True))
        start = time.perf_counter()
        system(timed)
        speed = len(timed) / (time.perf_counter() - start)
        runs[name] = SystemRun([outputs[text] for text in sources], len(sources) / speed)
        for rank in range(1, max(map(len, outputs.values())) if name in options.whole else 0):
            runs[f"{name} #{rank + 1}"] = runs[name]._replace(outputs=[outputs[text][rank:] for text in sources])
        print(f"{name}: {speed:.2f} lines/s", flush=True)
    write_sheets(options.sheets, files, runs)


if __name__ == "__main__":
    main()
