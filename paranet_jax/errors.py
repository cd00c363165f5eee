"""The one error that users are meant to see, and the notice of a slow first run."""

import logging
from functools import cache
from numbers import Integral


class ParaNetError(ValueError):
    """A fault in the input, the settings or the model files. The message is one line with a remedy."""


def require_count(name: str, value: object, most: int | None = None) -> None:
    if not isinstance(value, Integral) or int(value) < 1 or (most is not None and int(value) > most):
        allowed = "of 1 or more" if most is None else f"from 1 to {most}"
        raise ParaNetError(f"{name} must be a whole number {allowed}, not {value!r}")


def require_share(name: str, value: float) -> None:
    if not 0 < value <= 1:
        raise ParaNetError(f"{name} must be above 0 and at most 1, not {value}")


def require_version(name: object, found: object, readable: int) -> None:
    if found != readable:
        raise ParaNetError(
            f"{name} has format version {found!r}, and this release reads {readable}; upgrade paranet-jax"
        )


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@cache
def announce(work: str) -> None:
    """Say once why a first run is slow. It is a warning because Python shows no lower level unless asked to."""
    logging.getLogger("paranet_jax").warning(f"paranet: {work}; later runs reuse this")
