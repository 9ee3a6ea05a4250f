"""FP16 and INT8 graphs from an FP32 one. Each takes and gives float32, and states its own precision throughout."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

from sidelong.arrays import Array

WEIGHTED = ["Conv", "Gemm"]


def to_fp16(graph: bytes) -> bytes:
    model = onnx.load_from_string(graph)
    body = model.graph
    scales = {name for node in body.node if node.op_type == "Resize" for name in node.input[1:]}  # float32 by rule
    for tensor in body.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in scales:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
    given, result = body.input[0].name, body.output[0].name
    inner = {given: f"{given}_fp16", result: f"{result}_fp16"}
    for node in body.node:
        node.input[:] = [inner.get(name, name) for name in node.input]
        node.output[:] = [inner.get(name, name) for name in node.output]
    body.node.insert(0, helper.make_node("Cast", [given], [inner[given]], to=TensorProto.FLOAT16))
    body.node.append(helper.make_node("Cast", [inner[result]], [result], to=TensorProto.FLOAT))
    body.ClearField("value_info")
    return model.SerializeToString()


def rounding_every_layer(fp16_graph: bytes) -> bytes:
    """For checking on a CPU, where ONNX Runtime would round an FP16 graph's weights but work in FP32 between layers."""
    model = onnx.load_from_string(fp16_graph)
    nodes = []
    for node in model.graph.node[:-1]:
        # Max has an FP16 kernel, so the value must really pass through 16 bits.
        rounded, node.output[0] = node.output[0], f"{node.output[0]}_unrounded"
        nodes += [node, helper.make_node("Max", [node.output[0]] * 2, [rounded])]
    body = model.graph
    body.CopyFrom(helper.make_graph([*nodes, body.node[-1]], body.name, body.input, body.output, body.initializer))
    return model.SerializeToString()


class _Feed(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[Array]) -> None:
        self._feeds = ({"image": image[None]} for image in inputs)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def to_int8(graph: bytes, inputs: Sequence[Array]) -> bytes:
    """Quantise and dequantise nodes before each weighted layer, with the ranges that `inputs` reach there."""
    # TensorRT takes only signed values about a zero of 0, and biases as floats.
    options = {
        "ActivationSymmetric": True,
        "WeightSymmetric": True,
        "QuantizeBias": False,
        "OpTypesToExcludeOutputQuantization": WEIGHTED,
    }
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch) / "fp32.onnx", Path(scratch) / "int8.onnx"
        source.write_bytes(graph)
        logging.disable(logging.WARNING)  # it advises, on the root logger, steps that PyTorch's exporter has taken
        try:
            quantization.quantize_static(
                source, target, _Feed(inputs), op_types_to_quantize=WEIGHTED, per_channel=True, extra_options=options
            )
        finally:
            logging.disable(logging.NOTSET)
        return target.read_bytes()
