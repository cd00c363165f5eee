"""A model's files, from a local folder or the Hugging Face hub."""

import os
from pathlib import Path

from paranet_jax.checkpoints.hub import HubModel, UnknownModel
from paranet_jax.errors import ParaNetError, require_path
from paranet_jax.remote import address, local

# A folder that happens to have such a name must not hide the presets' models.
_PRESET_OWNERS = ("google", "google-t5", "Helsinki-NLP")
_MISTAKES = {"run.json": "a run's model is in its folder model/"} | dict.fromkeys(
    ("lexicon.json", "*/lexicon.json"), "it holds lexicons, and this needs a neural model"
)


class ModelFiles:
    """Fetches files one by one as they are asked for. What is cached needs no network."""

    def __init__(self, model: str | os.PathLike[str]) -> None:
        self.name = require_path("The model", model)
        path = local(self.name)
        self._folder = path if self.name and path.is_dir() else None
        if self._folder is None and (isinstance(model, os.PathLike) or not is_hub_name(self.name)):
            raise UnknownModel(
                f"No such folder: {self.name!r}; give a model folder, or a hub name such as google/flan-t5-base"
            )
        self._hub = HubModel(self.name)
        self.repository = address(self.name) or (str(self._folder.absolute()) if self._folder else self._hub.repository)

    @property
    def revision(self) -> str | None:
        """The commit that a hub model's files come from."""
        return None if self._folder or not self.find("config.json", "adapter_config.json") else self._hub.commit

    @property
    def lasting_name(self) -> str:
        """It names these files from any working folder, and after the hub's branch has moved."""
        if self._folder or (self._hub.revision and self._hub.revision == self.revision):
            return self.repository if self._folder else self.name
        return f"{self.repository}@{self.revision}"

    @property
    def identity(self) -> tuple[str, str | None]:
        """The same for all names of one folder, or of one revision."""
        return (str(self._folder.resolve()), None) if self._folder else (self.repository, self._hub.revision)

    def find_optional(self, *names: str) -> Path | None:
        """The first of these files that the model has."""
        places = [self._in_folder] if self._folder else [self._hub.cached, self._hub.download]
        found = (locate(name) for locate in places for name in names)
        return next(filter(None, found), None)

    def find(self, *names: str) -> Path:
        if path := self.find_optional(*names):
            return path
        if not (self._folder or self._hub.commit):
            raise self._hub.unknown()
        likely = (hint for pattern, hint in _MISTAKES.items() if self._folder and any(self._folder.glob(pattern)))
        remedy = next(likely, "give a complete checkpoint")
        raise ParaNetError(f"{self.name} has no {' or '.join(names)}; {remedy}")

    def _in_folder(self, name: str) -> Path | None:
        return self._folder / name if self._folder and (self._folder / name).is_file() else None


def is_hub_name(name: str) -> bool:
    owner, _, rest = name.partition("@")[0].partition("/")
    if not owner or not rest or "/" in rest or owner[0] in ".~":
        return False
    return owner in _PRESET_OWNERS or not Path(owner).is_dir()
