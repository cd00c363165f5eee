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
PINNED = {
    "google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4",
    "google/flan-t5-small": "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "cross-encoder/nli-deberta-v3-xsmall": "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    "cross-encoder/nli-deberta-v3-base": "6c749ce3425cd33b46d187e45b92bbf96ee12ec7",
    "cross-encoder/nli-deberta-v3-large": "bab4bc7178836f731dcfd18c06ca9def0a137712",
}
"""The revisions of the models that the project is measured with. Any hub name takes another as `name@revision`."""


class UnknownModel(ParaNetError):
    """There is no such folder, or the hub does not offer it."""


class ModelFiles:
    """Fetches files one by one as they are asked for. What is cached needs no network."""

    def __init__(self, model: str | os.PathLike[str]) -> None:
        self.name = os.fspath(model)
        path = Path(self.name).expanduser()
        self._folder = path if self.name and path.is_dir() else None
        if self._folder is None and (isinstance(model, os.PathLike) or not is_hub_name(self.name)):
            raise UnknownModel(
                f"No such folder: {self.name!r}; give a model folder, or a hub name such as google/flan-t5-base"
            )
        repository, _, revision = self.name.partition("@")
        self.repository = str(self._folder.absolute()) if self._folder else repository
        self._revision = None if self._folder else revision or PINNED.get(repository)

    @property
    def revision(self) -> str | None:
        """The commit that a hub model's files come from."""
        return None if self._folder else self.find("config.json").parent.name

    @property
    def identity(self) -> tuple[str, str | None]:
        """The same for all names of one folder, or of one revision."""
        return str(self._folder.resolve()) if self._folder else self.repository, self._revision

    def find_optional(self, *names: str) -> Path | None:
        """The first of these files that the model has."""
        found = (locate(name) for locate in (self._local, self._download) for name in names)
        return next(filter(None, found), None)

    def find(self, *names: str) -> Path:
        if path := self.find_optional(*names):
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
        from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache

        if self._ask_hub(try_to_load_from_cache, name) is _CACHED_NO_EXIST:
            return None
        path = self._ask_hub(hf_hub_download, name)
        return None if path is None else Path(path)

    def _ask_hub(self, call: Any, name: str) -> Any:
        # The client logs every retry. If they all fail, the error below says why.
        log = logging.getLogger("huggingface_hub")
        level = log.level
        log.setLevel(logging.ERROR if level == logging.WARNING else level)
        try:
            return call(self.repository, name, revision=self._revision)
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


def is_hub_name(name: str) -> bool:
    owner, _, rest = name.partition("@")[0].partition("/")
    if not owner or not rest or "/" in rest or owner[0] in ".~":
        return False
    return owner in _PRESET_OWNERS or not Path(owner).is_dir()
