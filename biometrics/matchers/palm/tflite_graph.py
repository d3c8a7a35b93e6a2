"""Converts the two hand models from TensorFlow Lite to ONNX, so that one runtime serves all models.

Images have their channels last in TensorFlow Lite, and second here.
"""

from pathlib import Path
from typing import Any

import numpy as np
import tflite

from ..onnx_graph import Graph

INPUT = "image"  # (1, 3, side, side), from 0 to 1
_TYPES = {
    tflite.TensorType.FLOAT32: "<f4",
    tflite.TensorType.FLOAT16: "<f2",
    tflite.TensorType.INT32: "<i4",
}
_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def convert(source: Path) -> bytes:
    model = tflite.Model.GetRootAs(source.read_bytes())
    layers, graph = model.Subgraphs(0), Graph()
    values: dict[int, Any] = {layers.Inputs(0): INPUT}  # a constant, or a result's name
    for number in range(layers.TensorsLength()):
        tensor = layers.Tensors(number)
        if (stored := model.Buffers(tensor.Buffer())).DataLength():
            array = stored.DataAsNumpy().view(_TYPES[tensor.Type()])
            values[number] = array.reshape(tensor.ShapeAsNumpy())
    for layer in map(layers.Operators, range(layers.OperatorsLength())):
        kind = tflite.opcode2name(model.OperatorCodes(layer.OpcodeIndex()).BuiltinCode())
        inputs = [values[number] for number in layer.InputsAsNumpy()]
        values[layer.Outputs(0)] = _layer(graph, kind, layer, inputs)
    shape = layers.Tensors(layers.Inputs(0)).ShapeAsNumpy()[_CHANNELS_FIRST].tolist()
    outputs = {f"output{n}": values[out] for n, out in enumerate(layers.OutputsAsNumpy())}
    return graph.to_bytes({INPUT: shape}, outputs)


def _layer(graph: Graph, kind: str, layer: Any, inputs: list[Any]) -> Any:
    """Only what the two models use. Their checksums keep other files out."""

    def options(table: Any) -> Any:
        read = table()
        read.Init(layer.BuiltinOptions().Bytes, layer.BuiltinOptions().Pos)
        return read

    match kind, inputs:
        case "DEQUANTIZE", [weights]:
            return weights.astype(np.float32)
        case "CONV_2D", [x, weights, bias]:
            weights = weights.transpose(_CHANNELS_FIRST)
            return _convolve(graph, x, weights, bias, 1, options(tflite.Conv2DOptions))
        case "DEPTHWISE_CONV_2D", [x, weights, bias]:
            weights, settings = weights.transpose(3, 0, 1, 2), tflite.DepthwiseConv2DOptions
            return _convolve(graph, x, weights, bias, len(weights), options(settings))
        case "PRELU", [x, slopes]:
            return graph.op("PRelu", x, slopes.reshape(-1, 1, 1))
        case "ADD", _:
            return graph.op("Add", *inputs)
        case "MAX_POOL_2D", [x]:
            return graph.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
        case "PAD", [x, widths]:
            return graph.op("Pad", x, widths[_CHANNELS_FIRST].T.ravel().astype(np.int64))
        case "RESIZE_BILINEAR", [x, _]:
            return graph.op("Resize", x, "", [1.0, 1.0, 2.0, 2.0], mode="linear")
        case "RESHAPE", [x, shape]:
            last = graph.op("Transpose", x, perm=_CHANNELS_LAST)
            return graph.op("Reshape", last, shape.astype(np.int64))
        case "CONCATENATION", _:
            return graph.op("Concat", *inputs, axis=options(tflite.ConcatenationOptions).Axis())
        case "MEAN", [x, _]:
            return graph.op("Flatten", graph.op("GlobalAveragePool", x))
        case "FULLY_CONNECTED", [x, weights, bias]:
            return graph.op("Gemm", x, weights, bias, transB=1)
        case "LOGISTIC", [x]:
            return graph.op("Sigmoid", x)
    raise NotImplementedError(kind)


def _convolve(
    graph: Graph, x: str, weights: np.ndarray, bias: np.ndarray, groups: int, settings: Any
) -> str:
    padding = "SAME_UPPER" if settings.Padding() == tflite.Padding.SAME else "VALID"
    strides = [settings.StrideH(), settings.StrideW()]
    x = graph.op("Conv", x, weights, bias, group=groups, strides=strides, auto_pad=padding)
    clipped = settings.FusedActivationFunction() == tflite.ActivationFunctionType.RELU6
    return graph.op("Clip", x, 0.0, 6.0) if clipped else x
