"""A tree operator's attributes, checked against its schema and read as arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import AttributeProto, NodeProto, TensorProto, numpy_helper

from fastforest._sources.onnx.schemas import NEWEST_OPSET, attribute_types
from fastforest._sources.onnx.wire import match_strings

ML_DOMAIN = "ai.onnx.ml"
_ABSENT = AttributeProto()


class UnsupportedError(ValueError):
    """The operator is well formed, but fastforest cannot give onnxruntime's answer for it."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(f"invalid model: {problem}")


def expect(holds: object) -> None:
    """Raise an UnsupportedError, for nodes that onnxruntime can run instead."""
    if not holds:
        raise UnsupportedError("it is left to onnxruntime")


def read_tensor(name: str, tensor: TensorProto, dtype: DTypeLike) -> NDArray[Any]:
    """The values of `tensor`, flattened. A model never makes this open another file."""
    if tensor.data_location == TensorProto.EXTERNAL:
        raise UnsupportedError(f"{name} is stored in another file; save the model as one file")
    wanted = np.dtype(dtype)
    require(
        tensor.data_type == onnx.helper.np_dtype_to_tensor_dtype(wanted),
        f"{name} must be a tensor of {wanted}",
    )
    try:
        return numpy_helper.to_array(tensor).reshape(-1)
    except ValueError as error:
        raise ValueError(f"invalid model: {name} is a damaged tensor ({error})") from None


class Attributes:
    """An absent list reads as an empty one. `length`, where given, is how long it must be."""

    def __init__(self, node: NodeProto, opset: int) -> None:
        self._by_name: dict[str, AttributeProto] = {
            attribute.name: attribute for attribute in node.attribute
        }
        require(len(self._by_name) == len(node.attribute), "an attribute is given twice")
        known = _attribute_types(node.op_type, opset)
        for name, attribute in self._by_name.items():
            if attribute.type != known.get(name):
                problem = f"{node.op_type} has no attribute {name!r} in opset {opset}"
                require(False, f"{name} has the wrong type" if name in known else problem)

    def integer(self, name: str, default: int) -> int:
        return self._by_name[name].i if name in self._by_name else default

    def integers(self, name: str, length: int | None = None) -> NDArray[np.int64]:
        return _of_length(name, np.array(self.get(name).ints, np.int64), length)

    def flags(self, name: str, length: int) -> NDArray[np.bool_]:
        """All false if absent."""
        values = self.integers(name, length if self.get(name).ints else 0)
        require(np.all((values == 0) | (values == 1)), f"{name} holds a value other than 0 and 1")
        return values.astype(bool) if len(values) else np.zeros(length, bool)

    def tensor(self, name: str, dtype: DTypeLike, length: int | None = None) -> NDArray[Any]:
        given = name in self._by_name
        values = read_tensor(name, self.get(name).t, dtype) if given else np.empty(0, dtype)
        return _of_length(name, values, length)

    def reals(self, name: str, dtype: DTypeLike, length: int | None = None) -> NDArray[np.float64]:
        """A tensor or a list of floats. The older operators offer both, under two names."""
        tensor_name = name if self.get(name).HasField("t") else f"{name}_as_tensor"
        listed = np.array(self.get(name).floats, np.float32)
        exact = self.tensor(tensor_name, dtype)
        require(not (len(listed) and len(exact)), f"both {name} and {tensor_name} are given")
        # Widening a signalling NaN raises the flag.
        with np.errstate(invalid="ignore"):
            return _of_length(name, (exact if len(exact) else listed).astype(np.float64), length)

    def texts(self, name: str) -> list[str]:
        try:
            return [text.decode() for text in self.get(name).strings]
        except UnicodeDecodeError:
            raise ValueError(f"invalid model: {name} is not in UTF-8") from None

    def places(self, name: str, choices: Sequence[str], length: int) -> NDArray[np.uint8]:
        """Where each item of a list of words is among `choices`."""
        attribute, words = self.get(name), [choice.encode() for choice in choices]
        places, field = np.empty(len(attribute.strings), np.uint8), attribute.STRINGS_FIELD_NUMBER
        if not match_strings(attribute.SerializeToString(), field, words, places):
            unknown = next(word for word in attribute.strings if word not in words)
            raise ValueError(f"invalid model: {name} holds the unknown {unknown!r}")
        return _of_length(name, places, length)

    def choice(self, name: str, choices: Sequence[str], default: str) -> str:
        """One of `choices`, which the attribute spells out or gives by number."""
        if name not in self._by_name:
            return default
        attribute = self._by_name[name]
        if attribute.type == AttributeProto.INT:
            require(0 <= attribute.i < len(choices), f"{name} is the unknown {attribute.i}")
            return choices[int(attribute.i)]
        word: str = attribute.s.decode(errors="replace")
        require(word in choices, f"{name} is the unknown {word!r}")
        return word

    def get(self, name: str) -> AttributeProto:
        """Return an attribute as it is, or an empty one."""
        return self._by_name.get(name, _ABSENT)


class JoinedAttributes(Attributes):
    """Those of operators with one tree each, as if one had all the trees. The rest must agree."""

    def __init__(self, nodes: Sequence[NodeProto], opset: int) -> None:
        super().__init__(nodes[0], opset)
        self._parts = [Attributes(node, opset) for node in nodes]
        votes = "class_" if nodes[0].op_type == "TreeEnsembleClassifier" else "target_"
        self._sizes = {
            kind: [len(part.get(f"{kind}treeids").ints) for part in self._parts]
            for kind in ("nodes_", votes)
        }
        expect(all(self._sizes["nodes_"]))
        self._tree_ids = [part.get("nodes_treeids").ints[0] for part in self._parts]
        for name in attribute_types(nodes[0].op_type, opset):
            if self._sizes_of(name) is None:
                expect(all(part.get(name) == self.get(name) for part in self._parts))

    def integers(self, name: str, length: int | None = None) -> NDArray[np.int64]:
        values = self._join(Attributes.integers, name, length)
        if not name.endswith("_treeids") or (sizes := self._sizes_of(name)) is None:
            return values
        expect(np.array_equal(values, np.repeat(self._tree_ids, sizes)))
        return np.repeat(np.arange(len(sizes)), sizes)

    def flags(self, name: str, length: int) -> NDArray[np.bool_]:
        return self._join(Attributes.flags, name, length)

    def reals(self, name: str, dtype: DTypeLike, length: int | None = None) -> NDArray[np.float64]:
        return self._join(Attributes.reals, name, length, dtype)

    def places(self, name: str, choices: Sequence[str], length: int) -> NDArray[np.uint8]:
        return self._join(Attributes.places, name, length, choices)

    def _sizes_of(self, name: str) -> list[int] | None:
        return self._sizes.get(name[: name.find("_") + 1])

    def _join(
        self, read: Callable[..., NDArray[Any]], name: str, length: int | None, *arguments: Any
    ) -> NDArray[Any]:
        if (sizes := self._sizes_of(name)) is None:
            return read(self._parts[0], name, *arguments, length)
        pairs = zip(self._parts, sizes, strict=True)
        return np.concatenate([read(part, name, *arguments, size) for part, size in pairs])


def _attribute_types(op_type: str, opset: int) -> dict[str, int]:
    require(opset >= 1, f"it imports no version of the {ML_DOMAIN} opset, or is cut short")
    if opset > NEWEST_OPSET:
        if opset > (newest := onnx.defs.onnx_ml_opset_version()):
            raise UnsupportedError(
                f"its {ML_DOMAIN} opset is {opset}; onnx knows only up to {newest}"
            )
        version = onnx.defs.get_schema(op_type, opset, ML_DOMAIN).since_version
        if version > NEWEST_OPSET:
            raise UnsupportedError(f"version {version} of {op_type} is not supported")
    types = attribute_types(op_type, opset)
    require(types, f"{ML_DOMAIN} opset {opset} has no {op_type}")
    return types


def _of_length(name: str, values: NDArray[Any], length: int | None) -> NDArray[Any]:
    if length not in (None, len(values)):
        raise ValueError(f"invalid model: {name} has {len(values)} items instead of {length}")
    return values
