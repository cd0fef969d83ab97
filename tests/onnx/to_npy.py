"""to_npy.py FROM TO: writes each of ONNX's cases of one operator as a folder TO/OPERATOR/CASE of npy files.

They are input_N.npy, output_N.npy, and NAME.npy for each attribute that holds numbers or a string, as its bytes.
"""

import sys
from pathlib import Path

import numpy
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

NUMERIC_ATTRIBUTES = {AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT}


def holds_numbers(value):
    return value.type.HasField("tensor_type") and value.type.tensor_type.elem_type != TensorProto.STRING


def elements(file):
    tensor = onnx.load_tensor(str(file))
    if tensor.data_type == TensorProto.BFLOAT16:  # NumPy has no such type, so the bits go as they are.
        tensor.data_type = TensorProto.UINT16
    return numpy_helper.to_array(tensor)


def convert(case, root):
    graph = onnx.load(str(case / "model.onnx")).graph
    if len(graph.node) != 1 or not all(map(holds_numbers, [*graph.input, *graph.output])):
        return
    node = graph.node[0]
    folder = root / node.op_type / case.name
    folder.mkdir(parents=True)
    for kind, given, places in ("input", graph.input, node.input), ("output", graph.output, node.output):
        for number, value in enumerate(given):
            # An optional input that is left out keeps its place in the node, but has no file.
            if value.name in places:
                array = elements(case / f"test_data_set_0/{kind}_{number}.pb")
                numpy.save(folder / f"{kind}_{list(places).index(value.name)}.npy", array)
    for attribute in node.attribute:
        if attribute.type in NUMERIC_ATTRIBUTES:
            numpy.save(folder / f"{attribute.name}.npy", helper.get_attribute_value(attribute))
        elif attribute.type == AttributeProto.STRING:
            numpy.save(folder / f"{attribute.name}.npy", numpy.frombuffer(attribute.s, numpy.uint8))


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    for each in sorted(source.iterdir()):
        convert(each, target)
