import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from idsieve.biometrics.errors import ModelError
from idsieve.biometrics.matchers.face.onnx_face import OnnxFaceMatcher
from idsieve.biometrics.matchers.face.sface import without_common
from idsieve.biometrics.matchers.model_list import SFACE, YUNET
from idsieve.biometrics.matchers.registry import load_matcher
from tests.support.faces import photo, sample


def save_model(path, steps, shape="1, 3, 112, 112", axes="2, 3"):
    """A model whose embedding is the mean of each channel, as its first layer sees them."""
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 13]>
        net (float[{shape}] data) => (float[1, 3] embedding) {{
            {steps}
            means = ReduceMean <axes = [{axes}], keepdims = 0> (scaled)
            layer = MatMul (means, eye)
            embedding = Mul (layer, one)
        }}"""
    )
    for name, value in ("eye", np.eye(3)), ("half", 127.5), ("one", 1):
        model.graph.initializer.append(numpy_helper.from_array(np.array(value, "f4"), name))
    onnx.save(model, path)
    return str(path)


PLAIN = "scaled = Identity (data)"
SELF_SCALING = "centred = Sub (data, half) scaled = Div (centred, half)"


@pytest.mark.parametrize(
    "model", [(PLAIN,), (SELF_SCALING,), (PLAIN, "n, 112, 112, 3", "1, 2")], ids=str
)
def test_every_family_of_model_sees_rgb_from_minus_one_to_one(tmp_path, model):
    matcher = OnnxFaceMatcher(save_model(tmp_path / "net.onnx", *model))
    embedding = matcher.vector(np.full((2, 112, 112, 3), (255, 51, 0), np.uint8), None)
    np.testing.assert_allclose(embedding / 2, [1, -0.6, -1], atol=1e-3)


def test_the_published_sface_file_runs_though_it_lists_weights_as_inputs():
    assert load_matcher(f"onnx-face:{SFACE.name}").length == 128


def test_a_real_model_gives_its_own_vector_with_the_usual_quality(data):
    matchers = load_matcher(f"onnx-face:{SFACE.name}"), load_matcher("sface")
    made = [matcher.extract(sample(photo(2))) for matcher in matchers]
    own, usual = matchers[0].vectors(matchers[0].stack([one.template for one in made]))
    assert without_common(own) @ usual > 0.99 * np.linalg.norm(without_common(own))
    assert made[0].quality == made[1].quality


def test_a_detector_is_not_taken_for_an_embedding_model():
    with pytest.raises(ModelError, match="112x112"):
        _ = load_matcher(f"onnx-face:{YUNET.name}").length


def test_the_version_follows_the_files_content_however_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("IDSIEVE_MODELS", str(tmp_path))
    names = save_model(tmp_path / "net.onnx", PLAIN), str(tmp_path), "net.onnx"
    [stamp] = {OnnxFaceMatcher(name).stamp for name in names}
    assert OnnxFaceMatcher(save_model(tmp_path / "other.onnx", SELF_SCALING)).stamp != stamp
    with pytest.raises(ModelError, match=r"holds 2 \.onnx files"):
        _ = OnnxFaceMatcher(str(tmp_path)).stamp


def test_an_unusable_model_is_the_models_fault(tmp_path):
    (tmp_path / "text.onnx").write_text("not a model")
    save_model(tmp_path / "small.onnx", PLAIN, "1, 3, 96, 96")
    for name, message in ("absent", "no model"), ("text", "not an ONNX"), ("small", "112x112"):
        with pytest.raises(ModelError, match=message):
            _ = OnnxFaceMatcher(str(tmp_path / f"{name}.onnx")).template_bytes
