"""A model's files, from a local folder or the Hugging Face hub."""

import logging
import os
from pathlib import Path
from typing import Any

from paranet_jax.errors import ParaNetError, first_line

# A folder that happens to have such a name must not hide the presets' models.
_PRESET_OWNERS = ("google", "google-t5", "Helsinki-NLP")
_MISTAKES = {"run.json": "a run's model is in its folder model/"} | dict.fromkeys(
    ("lexicon.json", "*/lexicon.json"), "it holds lexicons, and this needs a neural model"
)


class UnknownModel(ParaNetError):
    """There is no such folder, or the hub does not offer it."""


class ModelFiles:
    """Fetches files one by one as they are asked for. What is cached needs no network."""

    def __init__(self, model: str | os.PathLike[str]) -> None:
        self.name = os.fspath(model)
        path = Path(self.name).expanduser()
        self._folder = path if self.name and path.is_dir() else None
        if self._folder is None and (isinstance(model, os.PathLike) or not _is_hub_name(self.name)):
            raise UnknownModel(
                f"No such folder: {self.name!r}; give a model folder, or a hub name such as google/flan-t5-base"
            )

    def find(self, *names: str) -> Path:
        """The first of these files that the model has."""
        for locate in (self._local, self._download):
            for name in names:
                if path := locate(name):
                    return path
        likely = (hint for pattern, hint in _MISTAKES.items() if self._folder and any(self._folder.glob(pattern)))
        remedy = next(likely, "give a complete checkpoint")
        raise ParaNetError(f"{self.name} has no {' or '.join(names)}; {remedy}")

    def _local(self, name: str) -> Path | None:
        if self._folder is not None:
            return self._folder / name if (self._folder / name).is_file() else None
        from huggingface_hub import try_to_load_from_cache

        cached = self._ask_hub(try_to_load_from_cache, name)
        return Path(cached) if isinstance(cached, str) else None

    def _download(self, name: str) -> Path | None:
        if self._folder is not None:
            return None
        from huggingface_hub import hf_hub_download

        path = self._ask_hub(hf_hub_download, name)
        return None if path is None else Path(path)

    def _ask_hub(self, call: Any, name: str) -> Any:
        # The client logs every retry. If they all fail, the error below says why.
        log = logging.getLogger("huggingface_hub")
        level = log.level
        log.setLevel(logging.ERROR if level == logging.WARNING else level)
        try:
            return call(self.name, name)
        except Exception as error:  # The client raises its own, its HTTP library's and the system's errors.
            from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError

            if isinstance(error, RemoteEntryNotFoundError):
                return None
            cause = error.__cause__ or error
            response = getattr(error, "response", getattr(cause, "response", None))
            if isinstance(error, HFValidationError) or getattr(response, "status_code", 0) in (401, 403, 404):
                raise UnknownModel(
                    f"Unknown model {self.name!r}: it is not a folder, and the Hugging Face hub does not offer it; "
                    "check the name, or run `hf auth login` if it is private"
                ) from error
            raise ParaNetError(
                f"Cannot download {name} of {self.name} from the Hugging Face hub ({first_line(cause)}); "
                "check the network and the disk, or give a local model folder"
            ) from error
        finally:
            log.setLevel(level)


def _is_hub_name(name: str) -> bool:
    owner, _, rest = name.partition("/")
    if not owner or not rest or "/" in rest or owner[0] in ".~":
        return False
    return owner in _PRESET_OWNERS or not Path(owner).is_dir()
