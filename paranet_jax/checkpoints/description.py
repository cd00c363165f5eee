"""What a checkpoint is, short of its weights."""

from dataclasses import dataclass, field

from paranet_jax.checkpoints.files import ModelFiles, read_json
from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.models.architectures import Network
from paranet_jax.text.prompts import Prompts
from paranet_jax.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Description:
    network: Network
    tokenizer: Tokenizer
    prompts: Prompts = field(default_factory=Prompts)
    spare_tensors: frozenset[str] = frozenset()
    """Those that its files may hold although the network has no place for them."""


def read_tokenizer(files: ModelFiles) -> Tokenizer:
    path = files.find("spiece.model", "tokenizer.json")
    description = read_json(path) if path.suffix == ".json" else None
    try:
        return Tokenizer(path.read_bytes()) if description is None else Tokenizer.from_json(description)
    except (RuntimeError, LookupError, TypeError, ValueError) as error:
        raise ParaNetError(f"{path} is not a T5 tokenizer ({first_line(error)}); restore the file") from error
