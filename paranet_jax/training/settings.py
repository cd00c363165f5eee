"""A training run's settings. docs/how-to/training.md describes each key."""

import dataclasses
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from itertools import permutations
from typing import TYPE_CHECKING, Any

from paranet_jax.config import MAX_BEAM, Hosts, updated
from paranet_jax.errors import ParaNetError, require_count, require_share
from paranet_jax.text.languages import Direction

if TYPE_CHECKING:
    from ml_collections import ConfigDict

ARMS = ("single", "wmt", "family", "span", "vsrc", "vtgt", "vmix", "vmf")
PARTS = ("train", "validation")

_LONGEST_BUCKET = 496
"""With a prompt, this still fits the 512 tokens that decoding takes."""
_PATH_RULE = re.compile(r"\s*([^\s:=]+):([^\s:=]+)\s*(?:=\s*(\d+\.?\d*|\.\d+)\s*)?")
_MAX_WEIGHT_RATIO = 1e6


def _require_choice(name: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise ParaNetError(f"Unknown {name} {value!r}; choose from {', '.join(choices)}")


def _require_range(group: str, settings: Any, names: str, low: float, below: float = math.inf) -> None:
    for name in names.split():
        if not low <= (value := getattr(settings, name)) < below:
            limit = "" if below == math.inf else f" and below {below}"
            raise ParaNetError(f"{group}{name} must be at least {low}{limit}, not {value}")


def _direction(text: str, key: str) -> Direction:
    if not (match := re.fullmatch(r"\s*([\w.-]+):([\w.-]+)\s*", text, re.ASCII)) or match[1] == match[2]:
        raise ParaNetError(f"{key} must be two different language codes, such as de:en, not {text!r}")
    return match[1], match[2]


@cache
def weighted_paths(versions: tuple[str, ...], rules: str) -> dict[Direction, float]:
    """The directions between a table's versions, each weighted by the last matching rule, as in `*:*, fr-*:en=3`."""
    for version in versions:
        if not re.fullmatch(r"[\w.-]+", version, re.ASCII) or versions.count(version) > 1:
            raise ParaNetError(f"The version {version!r} needs a name of its own, of letters, digits, -, _ and .")
    weights = dict.fromkeys(permutations(versions, 2), 0.0)
    for text in filter(str.strip, rules.split(",")):
        if not (rule := _PATH_RULE.fullmatch(text)):
            raise ParaNetError(f"Cannot read the path {text.strip()!r}; write it as fr-*:en-kjv or fr-*:en-kjv=3")
        if not (matched := [(a, b) for a, b in weights if fnmatchcase(a, rule[1]) and fnmatchcase(b, rule[2])]):
            raise ParaNetError(f"No path matches {text.strip()!r}; the versions are {', '.join(versions)}")
        weights |= dict.fromkeys(matched, float(rule[3] or 1))
    weights = {path: weight for path, weight in weights.items() if weight}
    if not min(weights.values(), default=math.inf) * _MAX_WEIGHT_RATIO > max(weights.values(), default=math.inf):
        raise ParaNetError(f"The paths {rules!r} need weights above 0, within a factor of {_MAX_WEIGHT_RATIO:,.0f}")
    return weights


@dataclass(frozen=True)
class Corpus:
    direction: str = ""
    source: str = ""
    target: str = ""
    tsv: str = ""
    tfds: str = ""
    split: str = ""
    back_translator: str = ""
    table: str = ""
    marks: str = ""
    versions: str = ""
    paths: str = "*:*"
    one_way: bool = False
    weight: float = 1.0
    limit: int = 0
    encoding: str = ""

    @property
    def languages(self) -> Direction:
        return _direction(self.direction, "direction")

    @property
    def directions(self) -> dict[Direction, float]:
        """The directions that it names, with their weights."""
        names = tuple(filter(None, map(str.strip, self.versions.split(","))))
        return weighted_paths(names, self.paths) if self.table else {self.languages: 1.0}

    @property
    def codes(self) -> list[str]:
        """Its two languages, or the versions of a table that are on some path."""
        return list(dict.fromkeys(code for direction in self.directions for code in direction))

    @property
    def given(self) -> set[str]:
        keys = ("source", "target", "tsv", "tfds", "table", "back_translator", "marks")
        return {key for key in keys if getattr(self, key)}

    def check(self, key: str) -> None:
        if not (self.table or self.marks):
            _direction(self.direction, f"{key}.direction")
        elif self.table and (key.startswith("data.validation") or self.direction):
            raise ParaNetError(f"{key}: a table has paths and is for training; for one direction, give it as tsv")
        _require_range(f"{key}.", self, "limit", 0)
        if self.given not in (
            {"source", "target"},
            {"tsv"},
            {"tfds"},
            {"table"},
            {"marks"},
            {"target", "back_translator"},
        ):
            raise ParaNetError(
                f"{key} has {' and '.join(sorted(self.given))}; give source and target, or tsv, tfds, table or marks, "
                "or target and back_translator"
            )
        if not 0 < self.weight < math.inf:
            raise ParaNetError(f"{key}.weight must be above 0, not {self.weight}")

    def serves(self, direction: Direction) -> bool:
        """A corpus may serve in reverse too, but back-translated text is never a target."""
        reversible = not (self.one_way or self.back_translator or self.table)
        return direction in self.directions or (reversible and direction[::-1] in self.directions)


@dataclass(frozen=True)
class Data:
    root: str = ""
    train: Mapping[str, Any] = field(default_factory=dict)
    validation: Mapping[str, Any] = field(default_factory=dict)
    directions: str = ""
    buckets: tuple[int, ...] = (16, 24, 32, 48, 64, 96, 128)
    max_ratio: float = 3.0
    drop_copies: bool = True
    max_unknown: float = 0.25

    def __post_init__(self) -> None:
        if not self.buckets or list(self.buckets) != sorted(set(self.buckets)) or self.buckets[0] < 2:
            raise ParaNetError(f"data.buckets must be rising lengths, such as (16, 32, 64), not {self.buckets}")
        require_count("The last of data.buckets", self.buckets[-1], _LONGEST_BUCKET)
        _require_range("data.", self, "max_ratio", 1)
        _require_range("data.", self, "max_unknown", 0)

    def entries(self, part: str) -> dict[str, Corpus]:
        """The corpora of "train" or "validation" by name, even those that name no text."""
        named = sorted(getattr(self, part).items())
        return {name: updated(Corpus(), fields, f"data.{part}.{name}.") for name, fields in named}

    def corpora(self, part: str) -> dict[str, Corpus]:
        """The entries that name any text."""
        named = self.entries(part).items()
        corpora = {name: dataclasses.replace(entry, split=entry.split or part) for name, entry in named if entry.given}
        for name, corpus in corpora.items():
            corpus.check(f"data.{part}.{name}")
        return corpora

    def trained_directions(self) -> list[Direction]:
        if not (corpora := self.corpora("train").values()):
            raise ParaNetError("data.train names no corpus; set its source and target files, its tsv or its tfds")
        asked = [_direction(part, "Each of data.directions") for part in self.directions.split(",") if part.strip()]
        for direction in asked:
            if not any(corpus.serves(direction) for corpus in corpora):
                raise ParaNetError(f"No corpus in data.train serves {':'.join(direction)}; mend data.directions")
        directions = list(dict.fromkeys(asked or [direction for corpus in corpora for direction in corpus.directions]))
        held_out = self.corpora("validation").values()
        if held_out and not any(corpus.serves(direction) for corpus in held_out for direction in directions):
            raise ParaNetError("No corpus in data.validation serves a direction that is trained; mend its direction")
        return directions


@dataclass(frozen=True)
class Arm:
    name: str = ""
    versions: int = 0
    source: str = ""
    target: str = ""
    paths: str = "*:*"
    focus: float = 0.0
    other_source: str = ""
    other_target: str = ""
    families: str = "de nl da no sv, es it pt ro, bg cs pl ru uk, et fi hu"
    closeness: float = 0.0

    def __post_init__(self) -> None:
        if self.name:
            _require_choice("arm.name", self.name, *ARMS)
        _require_range("arm.", self, "versions", self.versions and (3 if self.name == "wmt" else 2))
        _require_range("arm.", self, "focus", 0, 1)
        _require_range("arm.", self, "closeness", 0)


@dataclass(frozen=True)
class Vocabulary:
    size: int = 32000
    sentences: int = 2_000_000
    coverage: float = 0.99999
    model: str = ""

    def __post_init__(self) -> None:
        _require_range("vocabulary.", self, "size sentences", 1)
        require_share("vocabulary.coverage", self.coverage)


@dataclass(frozen=True)
class ModelSettings:
    architecture: str = "transformer"
    init: str = ""
    embedding: int = 512
    hidden: int = 2048
    layers: int = 6
    heads: int = 8
    tied_head: bool = True
    dropout: float = 0.1

    def __post_init__(self) -> None:
        _require_choice("model.architecture", self.architecture, "gru", "lstm", "transformer")
        _require_range("model.", self, "embedding hidden layers heads", 1)
        _require_range("model.", self, "dropout", 0, 1)


@dataclass(frozen=True)
class AdapterSettings:
    rank: int = 0
    """With 0, the whole model is trained."""
    init: str = ""
    first_layer: int = 0
    """A critic's layers below this one get no adapter, which spares them the backward pass."""

    def __post_init__(self) -> None:
        _require_range("adapter.", self, "rank first_layer", 0)


@dataclass(frozen=True)
class BatchSize:
    tokens: int = 4096
    sentences: int = 0

    def __post_init__(self) -> None:
        _require_range("batch.", self, "tokens", 1)
        _require_range("batch.", self, "sentences", 0)

    def rows(self, bucket: int) -> int:
        return self.sentences or max(1, self.tokens // bucket)


@dataclass(frozen=True)
class Optimiser:
    name: str = "relative-adam"
    learning_rate: float = 0.01
    schedule: str = "linear"
    warmup: int = 1000
    decay: float = 1.0
    decay_after_epoch: float = 0.0
    weight_decay: float = 0.0
    clip: float = 1.0
    label_smoothing: float = 0.1
    loss_per: str = "token"
    frozen_share: float = 0.0

    def __post_init__(self) -> None:
        _require_choice("optimiser.name", self.name, "adam", "relative-adam", "adadelta", "sgd")
        _require_choice("optimiser.schedule", self.schedule, "constant", "linear", "inverse-sqrt")
        _require_choice("optimiser.loss_per", self.loss_per, "token", "sentence")
        _require_range("optimiser.", self, "learning_rate warmup decay_after_epoch weight_decay clip", 0)
        _require_range("optimiser.", self, "label_smoothing frozen_share", 0, 1)
        require_share("optimiser.decay", self.decay)


@dataclass(frozen=True)
class Validation:
    every: int = 0
    sentences: int = 1000
    beam: int = 1
    metric: str = "loss"
    patience: int = 0

    def __post_init__(self) -> None:
        _require_choice("validation.metric", self.metric, "loss", "bleu")
        _require_range("validation.", self, "every patience", 0)
        _require_range("validation.", self, "sentences", int(self.metric == "bleu"))
        require_count("validation.beam", self.beam, MAX_BEAM)


@dataclass(frozen=True)
class Checkpoints:
    every: int = 1000
    keep: int = 2

    def __post_init__(self) -> None:
        _require_range("checkpoint.", self, "every keep", 1)


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    epochs: float = 10.0
    steps: int = 0
    dtype: str = "auto"
    layout: str = "data-parallel"
    accumulation: int = 1
    log_every: int = 10
    data: Data = field(default_factory=Data)
    arm: Arm = Arm()
    vocabulary: Vocabulary = Vocabulary()
    model: ModelSettings = ModelSettings()
    adapter: AdapterSettings = AdapterSettings()
    batch: BatchSize = BatchSize()
    optimiser: Optimiser = Optimiser()
    validation: Validation = Validation()
    checkpoint: Checkpoints = Checkpoints()
    hosts: Hosts = field(default_factory=Hosts)
    recompute: bool = False

    def __post_init__(self) -> None:
        _require_choice("dtype", self.dtype, "auto", "float32", "bfloat16")
        _require_choice("layout", self.layout, "data-parallel", "sharded")
        _require_range("", self, "seed epochs steps", 0)
        _require_range("", self, "accumulation log_every", 1)
        if not (self.steps or self.epochs):
            raise ParaNetError("Both steps and epochs are 0; set one")
        if self.adapter.first_layer and not self.trains_critic:
            raise ParaNetError("adapter.first_layer is for a critic, which is trained on marks; leave it out")
        if self.adapter.init and not self.adapter.rank:
            raise ParaNetError("adapter.init goes on training an adapter; set adapter.rank to its rank")

    @property
    def trains_critic(self) -> bool:
        return any(corpus.marks for part in PARTS for corpus in self.data.entries(part).values())

    def as_dict(self) -> dict[str, Any]:
        """With every key of every corpus filled in."""
        corpora = {
            part: {name: dataclasses.asdict(corpus) for name, corpus in self.data.entries(part).items()}
            for part in PARTS
        }
        return dataclasses.asdict(dataclasses.replace(self, data=dataclasses.replace(self.data, **corpora)))  # type: ignore[arg-type]


RECIPES = {
    "transformer": Settings(),
    "adapter": Settings(
        epochs=1.0,
        model=ModelSettings(dropout=0.0),
        adapter=AdapterSettings(rank=16),
        batch=BatchSize(tokens=512),
        optimiser=Optimiser(warmup=30, label_smoothing=0.0),
    ),
    "critic": Settings(
        epochs=1.0,
        data=Data(buckets=(32, 48, 80, 160)),
        model=ModelSettings(init="cross-encoder/nli-deberta-v3-base", dropout=0.0),
        adapter=AdapterSettings(rank=16),
        batch=BatchSize(tokens=640),
        optimiser=Optimiser("adam", 8e-4, warmup=50, label_smoothing=0.0),
    ),
    # Mallinson et al. 2017, section 4.1. The clipping is that of Bahdanau et al. 2015, whose settings they follow.
    "gru": Settings(
        model=ModelSettings("gru", embedding=620, hidden=1000, layers=1, tied_head=False, dropout=0.0),
        batch=BatchSize(sentences=80),
        optimiser=Optimiser(
            "adadelta", 1.0, "constant", 0, label_smoothing=0.0, loss_per="sentence", frozen_share=1 / 15
        ),
    ),
    # Zhou et al. 2019, section 4.2. The clipping is OpenNMT's default.
    "lstm": Settings(
        epochs=13.0,
        model=ModelSettings("lstm", embedding=600, hidden=1000, layers=4, tied_head=False, dropout=0.3),
        batch=BatchSize(sentences=64),
        optimiser=Optimiser(
            "sgd", 0.8, "constant", 0, 0.7, decay_after_epoch=9.0, clip=5.0, label_smoothing=0.0, loss_per="sentence"
        ),
    ),
}


def get_training_config(architecture: str = "transformer") -> "ConfigDict":
    """The full-size recipe for "transformer", "gru" or "lstm", or that for an "adapter" on `model.init` or a "critic".

    It has no data, and is for a config file to change.
    """
    from ml_collections import ConfigDict

    _require_choice("architecture", architecture, *RECIPES)
    return ConfigDict(RECIPES[architecture].as_dict())
