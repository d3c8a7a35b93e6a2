"""Rewrites YuNet (Wu, Peng and Yu, 2023) to take any number of images of any size."""

from pathlib import Path

import numpy as np

from ..onnx_graph import Graph, attributes_of, read_layers

HEADS = ("cls", "obj", "bbox", "kps")


def convert(source: Path, strides: tuple[int, ...], target: Path) -> None:
    """The graph takes `images`, (n, 3, rows, columns) RGB from 0 to 255, sides a multiple of 32.

    For each stride it gives (n, cell rows, cell columns, 16): two logits, a box and five points.
    The four heads of a stride are joined, as ONNX Runtime is slow on layers of few channels.
    """
    layers, weights = read_layers(source)
    maker = {node.output[0]: node for node in layers}
    first = layers[0].input[1]
    weights[first] = weights[first][:, ::-1]  # it was trained on BGR
    graph, results = Graph(), {"input": "images"}

    def copy(name: str) -> str | np.ndarray:
        if name in weights:
            return weights[name] if weights[name].size else ""
        if name not in results:
            node = maker[name]
            results[name] = graph.op(node.op_type, *map(copy, node.input), **attributes_of(node))
        return results[name]

    def joined_head(stride: int) -> str:
        filters = [maker[f"{head}_{stride}"] for head in HEADS]
        for number, node in enumerate(filters):
            while node.op_type != "Conv":
                filters[number] = node = maker[node.input[0]]
        mixers = [maker[node.input[0]] for node in filters]
        mix, spatial = (
            [np.concatenate([weights[node.input[n]] for node in nodes]) for n in (1, 2)]
            for nodes in (mixers, filters)
        )
        mixed = graph.op("Conv", copy(mixers[0].input[0]), *mix)
        cells = graph.op("Conv", mixed, *spatial, pads=[1] * 4, group=len(spatial[1]))
        return graph.op("Transpose", cells, perm=[0, 2, 3, 1])

    outputs = {f"cells_{stride}": joined_head(stride) for stride in strides}
    target.write_bytes(graph.to_bytes({"images": [None, 3, None, None]}, outputs))
