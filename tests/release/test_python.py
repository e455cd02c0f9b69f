"""The release's names, signatures, results, settings and networks."""

import pytest

import vidspan

from . import inputs, library
from .comparing import breaks, differences, stored
from .outlines import outline, parameters

pytestmark = pytest.mark.usefixtures("beside_videos")
PYTHON, NETWORKS = stored("python.json"), stored("networks.json")


def test_a_star_import_gives_every_name():
    assert {*PYTHON["names"]} <= {*vidspan.__all__}
    assert {*NETWORKS["layers"]} <= {*vidspan.layers.__all__}
    assert isinstance(vidspan.__version__, str)


def test_signatures():
    found = {f"{name}()": parameters(each) for name, each in library.functions().items()}
    # These now come from `model`. Without one, they must have the values that they had.
    dataset = vidspan.VideoDataset("clips")
    view, sampler = dataset._view, dataset._sampler
    used = {"size": view.width, "fit": view.fit, "sampler": sampler.kind}
    used |= {name: getattr(sampler, name) for name in ("frames", "stride", "units")}
    found["vidspan.VideoDataset()"] = [
        f"{name}={used[name]!r}" if (name := each.removesuffix("=None")) in used else each
        for each in found["vidspan.VideoDataset()"]
    ]
    assert breaks(PYTHON["signatures"], found) == []


def test_errors():
    with pytest.raises(vidspan.InputError) as caught:
        library.find("vidspan.video.decode.probe")("missing.mp4")
    for kind in vidspan.VidspanError, ValueError:
        assert isinstance(caught.value, kind)


def test_settings():
    assert {*PYTHON["settings"]} <= vidspan.Settings.model_fields.keys()


def test_what_functions_return(tmp_path):
    found = outline(library.results(tmp_path)) | library.declared_results()
    assert breaks(PYTHON["results"], found) == []


def test_the_options_of_each_model():
    found = {entry.name: entry.options for entry in vidspan.list_models()}
    assert differences(NETWORKS["options"], found) == []


@pytest.mark.parametrize("label", NETWORKS["networks"])
def test_a_network_takes_the_same_weights_and_gives_the_same_answer(label):
    assert differences(NETWORKS["networks"][label], library.network(label, inputs), 2e-4) == []


@pytest.mark.parametrize("name", NETWORKS["layers"])
def test_a_layer_takes_the_same_weights_and_gives_the_same_answer(name):
    assert differences(NETWORKS["layers"][name], library.layer(name, inputs), 1e-4) == []
