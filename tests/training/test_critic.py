import json

import jax
import numpy as np
import pytest

from paranet_jax import ParaNetError
from paranet_jax.checkpoints.critics import HEADS
from paranet_jax.config import updated
from paranet_jax.files.marks import Mark, MarkedPair, as_table, read_marked_pairs
from paranet_jax.models.protocol import PADDING
from paranet_jax.pivoting.cache import ResultCache
from paranet_jax.runtime.devices import Hardware, make_mesh
from paranet_jax.similarity.critic import Critic
from paranet_jax.training.batches import Share
from paranet_jax.training.critic import Judging
from paranet_jax.training.run import train
from paranet_jax.training.settings import RECIPES
from paranet_jax.training.workdir import Workdir
from tests import tiny
from tests.deberta import TINY, random_critic


def marked(count, seed):
    """A candidate is wrong if it ends in "not", and ungrammatical if it starts with "go go"."""
    random, pairs = np.random.default_rng(seed), []
    for source in (text.replace("not", "now").replace("go", "a") for text in tiny.texts(count, seed, longest=3)):
        wrong, bad = random.integers(2, size=2)
        pairs.append(MarkedPair(source, "go go " * bad + source + " not" * wrong, Mark("SW"[wrong], "GB"[bad], 1)))
    return pairs


def recipe(root, **changes):
    (root / "train.tsv").write_bytes(as_table(marked(200, 0)))
    (root / "dev.tsv").write_bytes(as_table(marked(40, 1)))
    corpora = {
        part: {"made": {"marks": f"{name}.tsv", "one_way": True}}
        for part, name in (("train",) * 2, ("validation", "dev"))
    }
    small = {
        "model": {"init": str(TINY)},
        "adapter": {"rank": 4},
        "batch": {"sentences": 16},
        "epochs": 0,
        "steps": 150,
    }
    small |= {"data": {"root": str(root), "buckets": (48,), **corpora}, "optimiser": {"learning_rate": 0.02}}
    return updated(updated(RECIPES["critic"], small | {"validation": {"every": 150}}), changes)


def test_it_learns_the_marks_and_its_folder_gives_the_loss_that_training_saw(tmp_path):
    workdir = Workdir(str(tmp_path / "run"))
    assert train(recipe(tmp_path, dtype="float32"), workdir)
    first, *_, last = map(json.loads, (workdir.path / "metrics.jsonl").read_text().splitlines())
    assert last["validation_loss"] < first["validation_loss"] / 2

    pairs, critic = marked(40, 1), Critic(str(workdir.model), "float32", Hardware(make_mesh(), 8192))
    found = critic.logits([pair[:2] for pair in pairs], ResultCache(""))
    labels = np.array([[mark.meaning == "S", mark.meaning != "W", mark.grammar == "G", False] for *_, mark in pairs])
    losses = np.logaddexp(0, np.array([found[pair[:2]] for pair in pairs]) * (1 - 2 * labels))
    assert losses.mean() == pytest.approx(last["validation_loss"], abs=0.01)


@tiny.needs_int8
@pytest.mark.slow
def test_gradients_through_int8_products_point_the_same_way(tmp_path):
    start, gradients = {"rank": 2, "init": random_critic(tmp_path / "start")}, []
    for dtype in ("auto", "float32"):
        task = Judging(recipe(tmp_path, dtype=dtype, adapter=start), tmp_path)
        part = jax.tree.map(lambda array: array[0], next(task.batches("train", Share()).once()))

        def loss(weights, frozen, task=task, part=part):
            return task.losses(weights, frozen, part, 0.0)[0][:, : len(HEADS)].sum()

        found = jax.jit(jax.grad(loss))(task.first_weights(), task.frozen())
        gradients.append(np.concatenate([found[name].ravel() for name in sorted(found) if "lora" in name]))
    assert 0.98 < np.corrcoef(*gradients)[0, 1] < 1


def test_some_pairs_are_turned_round_and_those_teach_no_grammar(tmp_path):
    both = {"train": {"made": {"marks": "train.tsv"}}}
    batches = Judging(recipe(tmp_path, dtype="float32", data=both), tmp_path).batches("train", Share()).once()
    labels = np.concatenate([batch.targets[0, :, : len(HEADS)] for batch in batches])
    assert (labels[:, 0] != PADDING).sum() == 200 and 60 < (labels[:200, HEADS.index("grammar")] == PADDING).sum() < 140


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\tSG1\n", "needs a header"),
        ("source\tcandidate\tmarks\n", "no marked pairs"),
        ("source\tcandidate\tmarks\na\tb\tSG1\na\tc\tgood\n", "line 3 has the marks 'good'"),
        ("source\tcandidate\tmarks\na\t \tSG1\n", "line 2 lacks a source or a candidate"),
    ],
)
def test_a_faulty_table_is_refused_before_training(tmp_path, content, message):
    settings = recipe(tmp_path)
    (tmp_path / "train.tsv").write_text(content)
    with pytest.raises(ParaNetError, match=message):
        train(settings, Workdir(str(tmp_path / "run")))


def test_a_table_reads_the_same_however_it_was_saved(tmp_path):
    pairs = [MarkedPair('"Stop," he said.', 'He said, "Stop."', Mark("S", "G", 2))]
    (tmp_path / "ours.tsv").write_bytes(as_table(pairs))
    saved = '\ufeffMarks;Source;Candidate\r\n;;\r\ns g 2;"""Stop,"" he said.";"He said, ""Stop."""\r\n'
    (tmp_path / "theirs.csv").write_bytes(saved.encode())
    assert read_marked_pairs(tmp_path / "ours.tsv") == read_marked_pairs(tmp_path / "theirs.csv") == pairs
