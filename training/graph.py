"""Write the encoder's ONNX graphs. They have no weights: `_models/encoder.py` fills them in."""

import onnx
from onnx import TensorProto, helper

from memory_plugins._models.encoder import DATA, LAYERS, SHARED_LAYERS, WIDTH

WIDE, HEADS, EPSILON = 1536, 12, 1e-12


class Graph:
    def __init__(self):
        self.nodes, self.weights = [], []

    def weight(self, name, *shape, kind=TensorProto.FLOAT):
        tensor = TensorProto(name=name, data_type=kind, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="none")
        self.weights.append(tensor)
        return name

    def node(self, op, *inputs, domain="com.microsoft", **attributes):
        output = f"{op} {len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], domain=domain, **attributes))
        return output

    def dense(self, tokens, name, inputs=WIDTH, outputs=WIDTH):
        weight = self.weight(f"{name}.weight", inputs, outputs, kind=TensorProto.INT8)
        scale, bias = (self.weight(f"{name}.{part}", outputs) for part in ("scale", "bias"))
        return self.node("DynamicQuantizeMatMul", tokens, weight, scale, "", bias)

    def normalized(self, tokens, added, name):
        scale, shift = (self.weight(f"{name}.LayerNorm.{p}", WIDTH) for p in ("weight", "bias"))
        return self.node("SkipLayerNormalization", tokens, added, scale, shift, epsilon=EPSILON)

    def layer(self, tokens, name):
        parts = (
            self.dense(tokens, f"{name}.attention.self.{p}") for p in ("query", "key", "value")
        )
        attended = self.node("MultiHeadAttention", *parts, num_heads=HEADS)
        attended = self.dense(attended, f"{name}.attention.output.dense")
        tokens = self.normalized(tokens, attended, f"{name}.attention.output")
        wide = self.node("Gelu", self.dense(tokens, f"{name}.intermediate.dense", outputs=WIDE))
        narrow = self.dense(wide, f"{name}.output.dense", inputs=WIDE)
        return self.normalized(tokens, narrow, f"{name}.output")

    def model(self, inputs, outputs):
        def described(names):
            return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]

        shape = [1, "tokens", WIDTH]
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in inputs]
        whole = helper.make_graph(self.nodes, "encoder", inputs, described(outputs), self.weights)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(whole, opset_imports=versions, ir_version=8)


def encoder():
    """From the vectors of a text's words and positions to what `Encoded` is made of."""
    graph = Graph()
    states = [graph.normalized("words", "positions", "embeddings")]
    for number in range(LAYERS):
        states.append(graph.layer(states[-1], f"encoder.layer.{number}"))
    means = [graph.node("ReduceMean", each, domain="", axes=[1], keepdims=0) for each in states]
    means = graph.node("Concat", *means, domain="", axis=1)
    return graph.model(["words", "positions"], [states[SHARED_LAYERS], means, states[-1]])


def upper_layers():
    graph, tokens = Graph(), "middle"
    for number in range(SHARED_LAYERS, LAYERS):
        tokens = graph.layer(tokens, f"encoder.layer.{number}")
    return graph.model(["middle"], [tokens])


if __name__ == "__main__":
    onnx.save(encoder(), DATA / "encoder.onnx")
    onnx.save(upper_layers(), DATA / "upper.onnx")
