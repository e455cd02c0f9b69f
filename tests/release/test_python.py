"""The release's names, signatures, results, settings and networks."""

import pytest

import vidspan

from . import inputs, library
from .comparing import breaks, differences, stored
from .outlines import outline, outline_name, parameters

pytestmark = pytest.mark.usefixtures("beside_videos")
NETWORKS = stored("networks.json")


def test_names_and_signatures():
    expected, owners, found = stored("signatures.json"), library.methods_of(), {}
    for key in expected:
        name = key.removesuffix("()")
        owner, _, member = name.rpartition(".")
        if owner in owners:
            found[key] = parameters(getattr(owners[owner], member))
        else:
            found |= [outline_name(name, library.find(name))]
    assert breaks(expected, found) == []


def test_a_star_import_gives_every_name():
    names = [key.removesuffix("()").rpartition(".") for key in stored("signatures.json")]
    for module in vidspan, vidspan.layers:
        assert {name for owner, _, name in names if owner == module.__name__} <= {*module.__all__}
    assert "layers" in vidspan.__all__
    assert isinstance(vidspan.__version__, str)


def test_errors():
    with pytest.raises(library.find("vidspan.video.decode.VideoError")) as caught:
        library.find("vidspan.video.decode.probe")("missing.mp4")
    assert (caught.value.path.name, type(caught.value.problem)) == ("missing.mp4", str)
    for kind in vidspan.InputError, vidspan.VidspanError, ValueError:
        assert isinstance(caught.value, kind)


def test_settings_and_their_defaults():
    defaults = vidspan.Settings()
    expected = stored("settings.json")
    found = {name: getattr(defaults, name) for name in expected}
    assert found == {k: tuple(v) if isinstance(v, list) else v for k, v in expected.items()}
    given = vidspan.Settings(time="1m30s", span="17", crop="1,2,3,4").as_dict()
    assert differences({"time": 90.0, "span": 17, "crop": "1,2,3,4"}, given) == []


def test_what_functions_return(tmp_path):
    found = outline(library.results(tmp_path)) | library.slow_results()
    assert breaks(stored("returned.json"), found) == []


def test_the_options_of_each_model():
    found = {entry.name: entry.options for entry in vidspan.list_models()}
    assert differences(NETWORKS["options"], found) == []


@pytest.mark.parametrize("label", NETWORKS["networks"])
def test_a_network_takes_the_same_weights_and_gives_the_same_answer(label):
    assert differences(NETWORKS["networks"][label], library.network(label, inputs), 2e-4) == []


@pytest.mark.parametrize("name", NETWORKS["layers"])
def test_a_layer_takes_the_same_weights_and_gives_the_same_answer(name):
    assert differences(NETWORKS["layers"][name], library.layer(name, inputs), 1e-4) == []
