"""A bundle whose network gives nonsense is bad input, and never a decision."""

import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from eyes import picture
from sidelong.errors import InputError
from sidelong.inference.bundle import SHIPPED, load_bundle
from sidelong.recognition.pipeline import Pipeline

FAULTS = {
    "twice the channels": lambda output: np.concatenate([output, output]),
    "too few channels": lambda output: output[:1],
    "too narrow": lambda output: output[..., :-1],
    "an extra axis": lambda output: output[None],
    "one NaN": lambda output: np.where(np.arange(output.size).reshape(output.shape) == 2, np.nan, output),
    "infinite": lambda output: output + np.inf,
    "enormous": lambda output: output - 1e30,
}


@pytest.fixture(scope="module")
def bundle():
    return load_bundle()


def read_with(bundle, name, fault):
    network = getattr(bundle, name)
    return Pipeline(replace(bundle, **{name: lambda image: fault(network(image))})).read(picture(1).image)


@pytest.mark.parametrize("name", ["locator", "segmenter", "gaze", "encoder"])
def test_an_output_of_the_wrong_shape_or_not_finite_is_an_error_that_names_the_network(bundle, name):
    assert read_with(bundle, name, lambda output: output).template
    for fault in FAULTS.values():
        with pytest.raises(InputError, match=f"bundle's {name}"):
            read_with(bundle, name, fault)


@pytest.mark.parametrize("name", ["locator", "segmenter", "gaze", "encoder"])
@pytest.mark.parametrize("scale", [0, 1, 1e5])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_other_output_gives_a_template_or_a_refusal(bundle, name, scale):
    rng = np.random.default_rng(0)
    for _ in range(4):
        reading = read_with(bundle, name, lambda output: scale * rng.uniform(-1, 1, output.shape))
        assert (reading.template is None) != (reading.refusal is None)
        assert reading.gaze is None or np.isfinite(reading.gaze.axis).all()


def test_an_encoder_of_eight_channels_ends_a_command_with_status_2(cli, files, tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.load(SHIPPED / "encoder.onnx")
    features = model.graph.output.pop().name
    model.graph.node.append(onnx.helper.make_node("Concat", [features, features], ["doubled"], axis=1))
    model.graph.output.append(onnx.helper.make_tensor_value_info("doubled", onnx.TensorProto.FLOAT, None))
    folder = shutil.copytree(SHIPPED, tmp_path / "bundle")
    (folder / "encoder.onnx").write_bytes(graph := model.SerializeToString())
    index = json.loads((folder / "bundle.json").read_text())
    index["networks"]["encoder"]["sha256"] = hashlib.sha256(graph).hexdigest()
    (folder / "bundle.json").write_text(json.dumps(index | {"earlier_encoders": []}))

    result = cli("compare", files.ann, files.ann2, "--models", folder)
    assert result.status == 2 and "encoder gave an output of shape (8, 16, 256)" in result.err
