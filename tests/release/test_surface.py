"""Today's interface holds all of the release's."""

import pytest

import paranet_jax
from tests.release import surface
from tests.release.common import STORED, read_json

RELEASED = read_json(STORED / "surface.json")

# A preset may move to better models and searches. These keys say what to do with them, and keep their defaults.
STABLE_KEYS = ("job.", "hosts.", "dtype", "batch_tokens", "cache", "shortlist")
POSITIONAL = "POSITIONAL_OR_KEYWORD"


def test_every_name_is_still_exported():
    assert set(RELEASED["names"]) <= set(paranet_jax.__all__)
    assert [surface.public(name).__name__ for name in RELEASED["names"]] == RELEASED["names"]


@pytest.mark.parametrize("name", RELEASED["callables"])
def test_a_callable_takes_the_same_arguments(name):
    released, current = RELEASED["callables"][name], surface.parameters(surface.public(name))
    positional = [parameter["name"] for parameter in released if parameter["kind"] == POSITIONAL]
    assert [parameter["name"] for parameter in current if parameter["kind"] == POSITIONAL][
        : len(positional)
    ] == positional

    by_name = {parameter["name"]: parameter for parameter in current}
    for parameter in released:
        if parameter["kind"] == "VAR_KEYWORD":
            assert "VAR_KEYWORD" in {other["kind"] for other in current}
            continue
        now = by_name.pop(parameter["name"])
        assert now["kind"] in (parameter["kind"], POSITIONAL)
        assert "default" not in parameter or now.get("default") == parameter["default"], parameter["name"]
    assert all("default" in added or added["kind"].startswith("VAR_") for added in by_name.values())


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_command_has_the_same_flags(command):
    released, current = RELEASED["commands"][command], surface.commands()[command]
    kept = current["positionals"][: len(released["positionals"])]
    for before, now in zip(released["positionals"], kept, strict=True):
        assert now == before or (before, now) == ("+", "*")
    assert set(current["positionals"][len(released["positionals"]) :]) <= {"?", "*"}
    for flag, before in released["flags"].items():
        now = current["flags"][flag]
        assert now["nargs"] == before["nargs"], flag
        assert now["choices"] is None or (before["choices"] and set(before["choices"]) <= set(now["choices"])), flag
    required = [{flag for flag, about in side["flags"].items() if about["required"]} for side in (current, released)]
    assert required[0] <= required[1]


def assert_keeps_keys(current, released):
    """Of a config for paraphrasing."""
    assert released.keys() - current.keys() == set()
    stable = {key: value for key, value in released.items() if key.startswith(STABLE_KEYS)}
    assert {key: current[key] for key in stable} == stable


@pytest.mark.parametrize("preset", RELEASED["presets"])
def test_a_preset_has_every_key_and_takes_the_release_s_values(preset):
    config, released = paranet_jax.get_config(preset), RELEASED["presets"][preset]
    assert_keeps_keys(surface.flat(config), released)
    values = {key: tuple(value) if isinstance(value, list) else value for key, value in released.items() if value != {}}
    config.update_from_flattened_dict(values)
    assert {key: config[key] for key in values} == values


@pytest.mark.parametrize("architecture", RELEASED["recipes"])
def test_a_training_recipe_has_the_same_defaults(architecture):
    current, released = surface.flat(paranet_jax.get_training_config(architecture)), RELEASED["recipes"][architecture]
    assert {key: current.get(key) for key in released} == released


@pytest.mark.parametrize("name", RELEASED["configs"])
def test_a_shipped_config_still_runs(name):
    current, released = surface.config_in(f"configs/{name}"), RELEASED["configs"][name]
    if "job.n" in released:
        assert_keeps_keys(current, released)
    else:
        assert {key: current.get(key) for key in released} == released
