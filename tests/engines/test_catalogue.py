from vidspan.models.zoo import MODEL_NAMES


def test_every_model_is_listed_with_its_span_and_size(cli):
    models = {model["name"]: model for model in cli("models", "--json").json()}
    assert tuple(models) == MODEL_NAMES
    spans = {"bagnet9": 9, "r3d50": 217, "tsn50": 1, "tfc_v3d50": "video", "small33": 33}
    assert {name: models[name]["span"] for name in spans} == spans
    # ResNet-50's well-known 25,557,032, less its classifier for 1,000 classes.
    assert models["tsn50"]["parameters"] == 25_557_032 - 2049 * 1000
    assert models["tsn50"]["pretrained"]
    assert not models["bagnet9"]["pretrained"]
    assert models["bagnet9"]["options"]["layout"] == "default"


def test_the_table_has_a_line_for_each_model(cli):
    _, *lines = cli("models").out.splitlines()
    assert tuple(line.split()[0] for line in lines) == MODEL_NAMES
