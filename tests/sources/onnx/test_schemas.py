"""Our table of the operators' attributes is onnx's."""

import onnx
import pytest

from fastforest._sources.onnx.schemas import NEWEST_OPSET, attribute_types


@pytest.mark.parametrize("opset", range(1, NEWEST_OPSET + 1))
@pytest.mark.parametrize(
    "name", ["TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor", "ZipMap"]
)
def test_attributes(name, opset):
    try:
        expected = onnx.defs.get_schema(name, opset, "ai.onnx.ml").attributes
    except onnx.defs.SchemaError:
        expected = {}
    assert attribute_types(name, opset) == {key: int(item.type) for key, item in expected.items()}
