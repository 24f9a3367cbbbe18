#include "engine/operators/shared/elementwise.h"

#include "model/graph/model_format.h"

namespace layerscope {

Workers workersOf(Frame& frame)
{
    return {frame.threads(), frame.clipped()};
}

Kernel computing(TensorSpec output, std::function<Tensor(Frame&)> compute)
{
    return {{std::move(output)}, [compute = std::move(compute)](Frame& frame) { frame.setOutput(0, compute(frame)); }};
}

Kernel computingLikeInput(const NodeView& node, std::function<Tensor(Frame&)> compute)
{
    workingType(node.input(0).type);
    return computing({node.input(0).type, node.input(0).shape}, std::move(compute));
}

Shape broadcastInputs(const NodeView& node)
{
    Shape shape;
    for (std::size_t position = 0; position < node.inputCount(); ++position)
        shape = commonShape(shape, node.input(position).shape);
    return shape;
}

ElementType sharedInputType(const NodeView& node, std::size_t first)
{
    const ElementType type = node.input(first).type;
    for (std::size_t position = first + 1; position < node.inputCount(); ++position) {
        const ElementType other = node.hasInput(position) ? node.input(position).type : type;
        require(other == type, "the type of input {} is {}, expected {} like input {}", position, nameOf(other),
                nameOf(type), first);
    }
    return type;
}

bool worksOnCodes(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    return node.format().declaresTensors && input.quantization && isInteger(input.type) && bitsOf(input.type) <= 16;
}

void requireUnquantized(const NodeView& node)
{
    require(!worksOnCodes(node), "the input is quantized {}, expected floats or plain integers",
            nameOf(node.input(0).type));
}

CodeScales::CodeScales(const NodeView& node, FloatRange activation)
{
    const TensorSpec result = declaredSpec(node, {});
    using enum ElementType;
    requireType(node.input(0), {Int4, Int8, UInt8, Int16, Int32}, "the quantized input");
    requireType(result, {Int8, UInt8, Int16, Int32}, "the output");
    input = affineOf(node.input(0), "the input");
    output = affineOf(result, "the output");
    codes = {result.type, outputRange(result, activation)};
}

Tensor positionsOfExtremes(const Tensor& values, const RowLayout& rows, bool largest, bool last, Workers workers)
{
    const Tensor source = rows.gather(convert(values, workingType(values.type())));
    Tensor positions = Tensor::zeros({ElementType::Int64, rows.reducedShape(true)});
    visitWorkingType(source.type(), [&]<class T>(T) {
        rows.forEachRow(workers, [&](std::int64_t index, ClipCounts&) {
            const std::span<const T> row = rows.row(source.values<T>(), index);
            std::int64_t best = 0;
            for (std::int64_t i = 1; i < rows.length(); ++i) {
                if ((largest ? row[i] > row[best] : row[i] < row[best]) || (last && row[i] == row[best]))
                    best = i;
            }
            positions.writable<std::int64_t>()[index] = best;
        });
    });
    return positions;
}

Kernel mappingCodeRows(const NodeView& node, const CodeScales& scales, RowSteps steps)
{
    const RowLayout rows(node.input(0).shape, {-1});
    return computing(declaredSpec(node, node.input(0).shape), [scales, rows, steps = std::move(steps)](Frame& frame) {
        const Tensor source = scales.operand(frame).centred(workersOf(frame));
        Tensor result = Tensor::uninitialized(source.spec());
        rows.forEachRow(workersOf(frame), [&](std::int64_t index, ClipCounts& clipped) {
            const std::span<std::int32_t> row = rows.row(result.writable<std::int32_t>(), index);
            steps(rows.row(source.values<std::int32_t>(), index), frame.arithmetic().rounding, row);
            for (std::int32_t& value : row)
                value = static_cast<std::int32_t>(scales.codes.range.store(value, clipped));
        });
        return convert(result, scales.codes.type);
    });
}

} // namespace layerscope
