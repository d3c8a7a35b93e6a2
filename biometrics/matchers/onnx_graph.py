"""Builds the ONNX graphs into which models are converted, and reads the weights of others'."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSET, IR_VERSION = 20, 9
FOLDED = {"Constant", "DequantizeLinear", "Reshape"}  # by which files store their weights


def tensor(name: str, shape: Sequence[int | None], kind: type = np.float32) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    return helper.make_tensor_value_info(name, element, shape)


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix  # of its names, where it is joined to another graph
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.numbers = count()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is an earlier result's name, "" for none, or a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{self.prefix}{kind}{next(self.numbers)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"{self.prefix}constant{next(self.numbers)}"
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def to_bytes(
        self,
        inputs: Mapping[str, Sequence[int | None]],
        outputs: Mapping[str, str],
        kind: type = np.float32,
    ) -> bytes:
        """`inputs` gives the shape of each, and `outputs` the result that goes under each name."""
        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self.nodes + named,
            "converted",
            [tensor(name, shape, kind) for name, shape in inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return model.SerializeToString()


def split_layers(model: onnx.ModelProto) -> tuple[list[onnx.NodeProto], dict[str, np.ndarray]]:
    """The nodes that depend on a model's input, and the value of all else, such as its weights."""
    values = {one.name: numpy_helper.to_array(one) for one in model.graph.initializer}
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    layers = []
    for node in model.graph.node:
        if node.op_type in FOLDED and not node.domain and set(node.input) <= values.keys():
            given = {name: values[name] for name in node.input}
            entries = [helper.make_empty_tensor_value_info(name) for name in given]
            exits = [helper.make_empty_tensor_value_info(name) for name in node.output]
            step = ReferenceEvaluator(helper.make_graph([node], "step", entries, exits), opsets)
            results: Any = step.run(None, given)
            values.update(zip(node.output, results, strict=True))
        else:
            layers.append(node)
    return layers, values


def read_layers(path: Path) -> tuple[list[onnx.NodeProto], dict[str, np.ndarray]]:
    return split_layers(onnx.load(path))


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}
