"""Where compiled code is kept between runs."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path | None:
    """Private to the user, because what is in it gets run. None if it cannot be written."""
    folder = platformdirs.user_cache_path("paranet-jax") / name
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
