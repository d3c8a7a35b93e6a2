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
RUNTIME_DOMAIN = "com.microsoft"  # of ONNX Runtime's own operators


def float_tensor(name: str, shape: Sequence[int | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


class Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.numbers = count()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input is an earlier result's name, "" for none, or a constant."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{kind}{next(self.numbers)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant{next(self.numbers)}"
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def save(
        self, path: Path, inputs: Mapping[str, Sequence[int | None]], outputs: Mapping[str, str]
    ) -> None:
        """`inputs` gives each float input's shape, and `outputs` the result under each name."""
        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self.nodes + named,
            path.stem,
            [float_tensor(name, shape) for name, shape in inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), path)


def read_layers(path: Path) -> tuple[list[onnx.NodeProto], dict[str, np.ndarray]]:
    """The nodes that depend on a model's input, and the value of all else, such as its weights."""
    graph = onnx.load(path).graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = []
    for node in graph.node:
        if all(name in values for name in node.input):
            given = {name: values[name] for name in node.input}
            results: Any = ReferenceEvaluator(node).run(None, given)
            values.update(zip(node.output, results, strict=True))
        else:
            layers.append(node)
    return layers, values


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}
