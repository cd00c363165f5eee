"""A language pair with a known lexicon."""

import numpy as np

from paranet_jax.cli.main import main


def corpus(count, seed=0, words=150):
    """Word N is fN and eN. Neighbours swap at times, and the target has a particle that comes from nowhere."""
    random, odds = np.random.default_rng(seed), 1 / np.arange(3, words + 3)
    sources, targets = [], []
    for _ in range(count):
        numbers = random.choice(words, random.integers(3, 12), replace=False, p=odds / odds.sum()).tolist()
        sources.append(" ".join(f"f{number}" for number in numbers))
        for place in np.flatnonzero(random.random(len(numbers) - 1) < 0.2):
            numbers[place], numbers[place + 1] = numbers[place + 1], numbers[place]
        target = [f"e{number}" for number in numbers]
        if random.random() < 0.3:
            target.insert(random.integers(len(target)), "um")
        targets.append(" ".join(target))
    return sources, targets


def build(folder, sources, targets, *options, status=0):
    folder.parent.mkdir(parents=True, exist_ok=True)
    paths = [folder.with_name(f"{folder.name}.{side}") for side in ("source", "target")]
    for path, lines in zip(paths, (sources, targets), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    assert (
        main(["lexicon", "--source", str(paths[0]), "--target", str(paths[1]), "-o", str(folder), *options]) == status
    )
    return folder
