"""Rewrites a user's embedding model so that every one is run alike."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...errors import ModelError
from ..onnx_graph import Graph, split_layers, tensor

ARITHMETIC = {"Add", "Sub", "Mul", "Div", "QLinearAdd", "QLinearMul"}
LAYERS = ("Conv", "Gemm", "MatMul")
ENTRY = "idsieve_levels"


def convert(source: Path, target: Path) -> None:
    """The new graph takes float32 levels from 0 to 255, and nothing else.

    Exporters list weights as inputs, even ones that are gone, and store them packed. ONNX Runtime
    would ask for the first kind, and unpack the second for every face.
    """
    model = _load(source)
    graph = model.graph
    layers, values = split_layers(model)
    used = {name for node in layers for name in node.input}
    entries = [one for one in graph.input if one.name in used and one.name not in values]
    if len(entries) != 1:
        raise ModelError(f"{source} takes {len(entries)} inputs; it must take one face")
    name, kind = entries[0].name, entries[0].type.tensor_type
    before, levels = Graph("idsieve_"), ENTRY
    if kind.elem_type != onnx.TensorProto.UINT8 and not _scales_input(layers, name):
        levels = before.op("Sub", before.op("Div", levels, 127.5), 1.0)
    before.nodes.append(helper.make_node("Cast", [levels], [name], to=kind.elem_type))
    weights = [numpy_helper.from_array(np.asarray(values[n]), n) for n in sorted(used & {*values})]
    shape = [side.dim_value or None for side in kind.shape.dim] or [None] * 4
    graph.CopyFrom(
        helper.make_graph(
            before.nodes + layers,
            "converted",
            [tensor(ENTRY, shape)],
            graph.output[:1],
            before.constants + weights,
        )
    )
    model.ir_version = max(model.ir_version, 4)  # from which weights need not be inputs
    onnx.save(model, target)


def _load(source: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(source, "protobuf", load_external_data=False)
    except Exception as error:  # protobuf's own, or any of the file's
        raise ModelError(f"{source} is not an ONNX model; replace it ({error})") from error
    if any(weights.external_data for weights in model.graph.initializer):
        # The version would not notice a change to those files.
        raise ModelError(f"{source} keeps its weights in other files; export it as one")
    return model


def _scales_input(layers: list[onnx.NodeProto], entry: str) -> bool:
    """Whether the graph takes levels from 0 to 255, as SFace does, rather than -1 to 1.

    Such a graph does arithmetic on its input before its first layer.
    """
    early = {entry}
    for node in layers:
        if early.intersection(node.input) and node.op_type != "Shape":
            if node.op_type in ARITHMETIC:
                return True
            if any(layer in node.op_type for layer in LAYERS):
                break
            early.update(node.output)
    return False
