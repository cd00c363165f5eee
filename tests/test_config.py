import re
from pathlib import Path

import pytest

from paranet_jax import ParaNetError, get_config
from paranet_jax.config import Config
from paranet_jax.presets import resolve

CONFIGS = Path(__file__).parents[1] / "configs"


def test_the_default_preset_is_the_same_in_every_form():
    assert resolve("default") == resolve(get_config()) == resolve(CONFIGS / "default.py") == Config()


def test_a_language_can_have_its_own_model():
    routes = resolve(str(CONFIGS / "per_language.py")).routes()
    assert [route.inbound.model for route in routes.values()] == ["google/flan-t5-base"] * 2 + ["google/flan-t5-small"]


def test_a_model_folder_serves_both_ways_and_nothing_in_it_is_run(tmp_path):
    folder = tmp_path / "model.py"
    folder.mkdir()
    (folder / "__main__.py").write_text("raise SystemExit")
    config = resolve(folder)
    assert config.outbound.model == config.inbound.model == str(folder)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"pivot": 3}, "Unknown config key pivot; did you mean pivots?"),
        ({"per_language": {"de": {"inbound": {"modle": "x"}}}}, "per_language.de.inbound.modle; did you mean model?"),
        ({"inbound": "google/flan-t5-small"}, "inbound must be a group of keys"),
        ({"beam": "4"}, "beam must be of type int"),
        ({"pivots": 0}, "pivots must be a whole number from 1"),
        ({"pivot_mass": 1.5}, "pivot_mass must be above 0 and at most 1"),
        ({"languages": " , "}, "No pivot language"),
        ("defualt", "No such folder or preset: 'defualt'"),
        ("missing.py", "No such config file: missing.py"),
    ],
)
def test_faults_are_named(model, message):
    with pytest.raises(ParaNetError, match=re.escape(message)):
        resolve(model)
