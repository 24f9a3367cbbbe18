#pragma once

#include "model/formats/onnx/read_onnx.h"
#include "model/tensor/packed.h"

#include <cstdint>
#include <string>
#include <vector>

/// Spells out ONNX messages, for files that ModelBuilder cannot stand for. Messages are joined by adding them.
namespace layerscope::test::onnx_bytes {

using Names = std::vector<std::string>;

inline std::string varint(std::uint64_t value)
{
    return value < 128 ? std::string(1, static_cast<char>(value)) : static_cast<char>(value | 128) + varint(value >> 7);
}

inline std::string number(int field, std::int64_t value)
{
    return varint(field << 3) + varint(value);
}

inline std::string nested(int field, const std::string& bytes)
{
    return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

inline std::string each(int field, const Names& entries)
{
    std::string bytes;
    for (const std::string& entry : entries)
        bytes += nested(field, entry);
    return bytes;
}

/// A call of a local function has an operator that starts with "My".
inline std::string node(const std::string& op, const Names& inputs, const Names& outputs, const Names& attributes = {})
{
    return each(1, inputs) + each(2, outputs) + nested(4, op) + each(5, attributes) +
           (op.starts_with("My")  ? nested(7, "local")
            : op == "MatMulNBits" ? nested(7, "com.microsoft")
                                  : "");
}

inline std::string graphAttribute(const std::string& name, const std::string& graph)
{
    return nested(1, name) + nested(6, graph) + number(20, 5);
}

/// Of rank 1, and float unless another of ONNX's type numbers is given.
inline std::string value(const std::string& name, int size, int type = 1)
{
    return nested(1, name) + nested(2, nested(1, number(1, type) + nested(2, nested(1, number(1, size)))));
}

inline std::string floats(const std::string& name, const std::vector<float>& values)
{
    return number(1, std::ssize(values)) + number(2, 1) + nested(8, name) +
           nested(9, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
}

inline std::string value(const std::string& name, const Shape& shape, ElementType type)
{
    std::string sizes;
    for (const std::int64_t size : shape)
        sizes += nested(1, size == openDimension ? nested(2, "length") : number(1, size));
    return nested(1, name) + nested(2, nested(1, number(1, onnxDataTypeOf(type)) + nested(2, sizes)));
}

inline std::string weights(const std::string& name, const Tensor& values)
{
    std::string bytes;
    for (const std::int64_t size : values.shape())
        bytes += number(1, size);
    return bytes + number(2, onnxDataTypeOf(values.type())) + nested(8, name) + nested(9, packedBytes(values));
}

inline std::string integerAttribute(const std::string& name, std::int64_t value)
{
    return nested(1, name) + number(3, value) + number(20, 2);
}

inline std::string graph(const Names& nodes, const Names& inputs, const Names& outputs, const Names& weights = {})
{
    return each(1, nodes) + nested(2, "graph") + each(5, weights) + each(11, inputs) + each(12, outputs);
}

/// From "in" to "out".
inline std::string function(const std::string& name, const Names& nodes)
{
    return nested(1, name) + nested(4, "in") + nested(5, "out") + each(7, nodes) + nested(9, number(2, 18)) +
           nested(10, "local");
}

inline std::string model(const std::string& graph, const Names& functions = {})
{
    return number(1, 9) + nested(7, graph) +
           each(8, {nested(1, "ai.onnx") + number(2, 18), nested(1, "local") + number(2, 1),
                    nested(1, "com.microsoft") + number(2, 1)}) +
           each(25, functions);
}

/// y = flag ? (flag ? x + secret_weight : x) : x, with every operand captured from the main graph.
inline std::string nestedBranches()
{
    const auto branch = [](const std::string& only, const std::string& output) {
        return graph({only}, {}, {value(output, 4)});
    };
    const auto choice = [&](const std::string& then, const std::string& output) {
        return node("If", {"flag"}, {output},
                    {graphAttribute("else_branch", branch(node("Identity", {"x"}, {"kept"}), "kept")),
                     graphAttribute("then_branch", then)});
    };
    const std::string inner = choice(branch(node("Add", {"x", "secret_weight"}, {"sum"}), "sum"), "inner");
    return model(graph({node("Neg", {"given"}, {"x"}), choice(branch(inner, "inner"), "y")},
                       {value("given", 4), value("flag", 1, 9)}, {value("y", 4)},
                       {floats("secret_weight", {1, 2, 3, 4}), floats("unused", {9, 9})}));
}

/// Two calls of one function, which hands its "slope" on to a LeakyRelu: 0.5 at the first, and left out at the second.
inline std::string twoCalls()
{
    const std::string reference = nested(1, "alpha") + number(20, 1) + nested(21, "slope");
    const std::string half = nested(1, "slope") + std::string("\x15\0\0\0\x3f", 5) + number(20, 1);
    return model(
        graph({node("MyLeak", {"x"}, {"h"}, {half}), node("MyLeak", {"h"}, {"y"})}, {value("x", 2)}, {value("y", 2)}),
        {function("MyLeak", {node("LeakyRelu", {"in"}, {"out"}, {reference})}),
         function("MyUnused", {node("Neg", {"in"}, {"out"})})});
}

} // namespace layerscope::test::onnx_bytes
