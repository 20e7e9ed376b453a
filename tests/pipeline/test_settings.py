import pytest
import yaml

from tests.pipeline.checkout import REPOSITORY
from uvos import __version__
from uvos.errors import UserError
from uvos.pipeline.config_file import render
from uvos.settings import Settings, parse
from uvos.stage import Section


def test_config_yaml_is_generated_and_gives_the_defaults():
    assert (REPOSITORY / "config.yaml").read_text() == render(), "run `make config`"
    assert parse(yaml.safe_load(render())) == Settings()


def test_every_setting_is_explained():
    def unexplained(section):
        for name, value in section:
            if isinstance(value, Section):
                yield from unexplained(value)
            elif not type(section).model_fields[name].description:
                yield name

    assert not list(unexplained(Settings()))


def test_overrides_may_be_nested_dotted_or_text():
    settings = parse(
        {"bnn": {"cut": {"window": 3}}, "frames": {"end": 2}},
        {"bnn.cut.weight": "0.25", "bnn": {"cut.causal": "true"}, "frames": {"end": None}},
        {"sequences": "001, b", "methods": ["bnn"]},
    )
    assert (settings.bnn.cut.window, settings.bnn.cut.weight, settings.bnn.cut.causal) == (3, 0.25, True)
    assert (settings.frames.end, settings.sequences, list(settings.chosen())) == (None, ("001", "b"), ["bnn"])


def test_a_variant_changes_only_its_own_settings():
    variants = {
        "w0.5": {"method": "bnn", "bnn.cut.weight": 0.5},
        "quick": {"method": "fusion", "quality": "fast"},
    }
    chosen = parse({"bnn.cut.window": 4, "variants": variants}).chosen()
    assert [(name, method) for name, (method, _) in chosen.items()] == [("w0.5", "bnn"), ("quick", "fusion")]
    cut = chosen["w0.5"][1].bnn.cut
    assert (cut.weight, cut.window, chosen["w0.5"][1].quality) == (0.5, 4, "balanced")


def test_the_default_is_fusion_but_the_demo_runs_everything():
    assert list(parse({"input": "clip.mp4"}).chosen()) == ["fusion"]
    assert set(parse().chosen()) == {"fusion", "bnn", "tmnet"}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"qualty": "fast"}, "qualty: no such setting. Did you mean quality?"),
        (
            {"bnn.cut.wieght": 1},
            "bnn.cut.wieght: no such setting. Did you mean weight? Allowed here: weight,",
        ),
        ({"quality": "good"}, "quality: should be 'fast', 'balanced' or 'best', not 'good'"),
        ({"frames.stride": 0}, "frames.stride: should be greater than or equal to 1"),
        ({"frames.start": "nan"}, "frames.start: should be a finite number"),
        ({"frames": 3}, "frames: should be a section"),
        ({"split": 1}, "split: should be a name, not 1"),
        ({"frames.stride": True}, "frames.stride: is not a switch"),
        ({"sequences": ["a", 1.5]}, "sequences: should be a name, not 1.5"),
        ({"device": "gpu"}, "device: "),
        ({"methods": "bn"}, "methods: no bn; choose from fusion, bnn, tmnet"),
        ({"variants": {"../up": {"method": "bnn"}}}, "a variant's name"),
        ({"variants": {"v": {}}}, "variants.v.method: must be one of"),
        ({"variants": {"v": {"method": "bnn", "input": "x"}}}, "variants.v.input: a variant can set only"),
        (
            {"variants": {"v": {"method": "bnn", "bnn.cut.window": -1}}},
            "variants.v.bnn.cut.window: should be",
        ),
    ],
)
def test_a_mistake_is_named_in_one_line(config, words):
    with pytest.raises(UserError) as caught:
        parse(config).chosen()
    assert words in str(caught.value) and "\n" not in str(caught.value)


def test_the_citation_follows_the_package():
    assert yaml.safe_load((REPOSITORY / "CITATION.cff").read_text())["version"] == __version__
