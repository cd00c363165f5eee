"""The translators that a fitted model needs: recording them, and opening or checking them later."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from paranet_jax.config import Config, updated
from paranet_jax.errors import ParaNetError
from paranet_jax.learned.saving import Folder
from paranet_jax.pivoting.pairs.measures import signature
from paranet_jax.pivoting.paranet import ParaNet, routes_of
from paranet_jax.pivoting.routes import Routes

_SHAPING = ("language", "languages", "pivots", "pivot_mass", "beam", "length_penalty", "candidates", "fluency_prompt")


def record_needs(net: ParaNet, kind: str, union: bool) -> dict[str, Any]:
    routes = routes_of(net)
    per_language = {code: asdict(route) for code, route in routes.config.routes().items()}
    for direction in (own for route in per_language.values() for own in route.values()):
        if (folder := Path(direction["model"]).expanduser()).is_dir():
            direction["model"] = str(folder.absolute())
    settings = {key: own for key, own in asdict(routes.config).items() if key in _SHAPING} | {
        "per_language": per_language
    }
    return {"signature": signature(routes, kind, union), "settings": settings, "models": _models(routes)}


def _models(routes: Routes) -> dict[str, list[str]]:
    legs = {"to": routes.out, "from": routes.back}
    return {f"{way} {code}": [leg.engine.fingerprint, leg.prompt] for way in legs for code, leg in legs[way].items()}


def open_needed(folder: Folder, needs: Mapping[str, Any], net: ParaNet | None, options: Mapping[str, Any]) -> ParaNet:
    """A given `net` lends its weights. The languages and the number of pivots are always those of the fitting."""
    if fixed := [key for key in options if key in _SHAPING or net is not None]:
        raise ParaNetError(f"{fixed[0]} is set by {'the net' if net else folder}; leave it out")
    config = updated(Config(), needs["settings"])
    if net is None:
        routes = routes_of(ParaNet.load(config, **options))
    else:
        routes = routes_of(net)
        if missing := [code for code in config.routes() if code not in routes.out]:
            raise ParaNetError(f"{folder} needs the pivot language {missing[0]}; load the models with it")
        routes = routes.with_config(replace(routes.config, **{key: getattr(config, key) for key in _SHAPING}))
    for name, found in _models(routes).items():
        if found != needs["models"].get(name):
            raise ParaNetError(
                f"{folder} was fitted with another model or prompt {name} ({needs['signature']}); "
                "use those, or fit it again"
            )
    return ParaNet(routes.config, routes)
