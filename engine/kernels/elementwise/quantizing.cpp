#include "engine/kernels/elementwise/quantizing.h"

#include "engine/kernels/elementwise/tensor_math.h"

namespace layerscope {
namespace {

bool isByte(ElementType type)
{
    return isInteger(type) && sizeOf(type) == 1;
}

ByteCodes byteCodes(std::span<const std::uint8_t> bytes, const CodeOperand& operand)
{
    return {bytes, isSignedInteger(operand.codes.type()), operand.zeroPoint};
}

std::int32_t wrapped(std::int64_t value)
{
    return static_cast<std::int32_t>(value);
}

Tensor lookUpBytes(const std::function<std::int64_t(std::int32_t)>& steps, const CodeOperand& input,
                   const CodeOutput& output, Workers workers)
{
    // One number holds both counts, so the loop is two loads and an addition.
    constexpr int countBits = 16;
    static_assert(Block::mostElements < 1 << countBits);
    std::array<std::uint8_t, 256> codes{};
    std::array<std::uint32_t, 256> counts{};
    for (std::size_t entry = 0; entry < codes.size(); ++entry) {
        const auto byte = static_cast<std::uint8_t>(entry);
        ClipCounts clipped;
        codes[entry] = static_cast<std::uint8_t>(output.range.store(steps(byteCodes({&byte, 1}, input)[0]), clipped));
        counts[entry] = static_cast<std::uint32_t>(clipped.below + (clipped.above << countBits));
    }
    return mapBlocks({input.codes}, output.type, workers, [&](const Block& block, ClipCounts& clipped) {
        std::uint32_t count = 0;
        std::uint8_t* target = block.out<std::uint8_t>().data();
        for (const std::uint8_t byte : block.in<std::uint8_t>(0)) {
            *target++ = codes[byte];
            count += counts[byte];
        }
        clipped += {count % (1 << countBits), count >> countBits};
    });
}

} // namespace

ScaleTensors ScaleTensors::of(const Quantization& quantization, const Shape& shape)
{
    const ScaleIndexer indexOf(quantization, shape);
    Shape spread;
    if (!quantization.isPerTensor()) {
        const std::size_t axis = unsignedAxis(shape.size(), quantization.axis);
        spread = quantization.blockSize > 0 ? shape : Shape(shape.size(), 1);
        spread[axis] = shape[axis];
    }
    const TensorSpec spec{ElementType::Float32, spread};
    ScaleTensors result{Tensor::uninitialized(spec), Tensor::uninitialized(spec)};
    const std::span<float> scales = result.scales.writable<float>();
    const std::span<float> zeroPoints = result.zeroPoints.writable<float>();
    for (std::int64_t i = 0; i < result.scales.count(); ++i) {
        const std::size_t index = quantization.blockSize > 0 ? indexOf(i) : static_cast<std::size_t>(i);
        scales[i] = quantization.scales[index];
        zeroPoints[i] = static_cast<float>(quantization.zeroPoints[index]);
    }
    return result;
}

Tensor dequantizeTensor(const Tensor& codes, const ScaleTensors& scaling, Workers workers)
{
    if (!isByte(codes.type())) {
        const Tensor steps =
            combine(binary::subtract, convert(codes, ElementType::Float32), scaling.zeroPoints, workers);
        return combine(binary::multiply, steps, scaling.scales, workers);
    }
    const auto fill = [&](const Block& block, ClipCounts&) {
        dequantizeBytes({block.in<std::uint8_t>(0), isSignedInteger(codes.type())},
                        {block.in<float>(1), block.in<float>(2)}, block.out<float>());
    };
    return mapBlocks({codes, scaling.scales, scaling.zeroPoints}, ElementType::Float32, workers, fill);
}

Tensor quantizeTensor(const Tensor& values, const ScaleTensors& scaling, CodeFormat format, Workers workers)
{
    const Tensors inputs{convert(values, ElementType::Float32), scaling.scales, scaling.zeroPoints};
    if (isFloat(format.type)) {
        const Tensor steps = combine(binary::divide, inputs[0], scaling.scales, workers);
        return convert(combine(binary::add, steps, scaling.zeroPoints, workers), format.type, format.overflow);
    }
    const CodeRange range = codeRangeOf(format.type);
    if (isByte(format.type)) {
        return mapBlocks(inputs, format.type, workers, [&](const Block& block, ClipCounts& clipped) {
            clipped += quantizeBytes(block.in<float>(0), {block.in<float>(1), block.in<float>(2)}, format.ties, range,
                                     block.out<std::uint8_t>());
        });
    }
    const auto fill = [&](const Block& block, ClipCounts& clipped) {
        const std::span<const float> reals = block.in<float>(0);
        const std::span<const float> scales = block.in<float>(1);
        const std::span<const float> zeroPoints = block.in<float>(2);
        const std::span<std::int32_t> codes = block.out<std::int32_t>();
        for (std::size_t i = 0; i < block.count; ++i) {
            const OutputRange output{wholeSteps(zeroPoints[i]), range.lowest, range.highest};
            codes[i] = wrapped(output.store(quantizedSteps(reals[i], scales[i], format.ties), clipped));
        }
    };
    return convert(mapBlocks(inputs, ElementType::Int32, workers, fill), format.type);
}

Tensor CodeOperand::centred(Workers workers) const
{
    return mapBlocks({convert(codes, ElementType::Int32)}, ElementType::Int32, workers,
                     [&](const Block& block, ClipCounts&) {
                         std::ranges::transform(block.in<std::int32_t>(0), block.out<std::int32_t>().begin(),
                                                [&](std::int64_t code) { return wrapped(code - zeroPoint); });
                     });
}

Tensor mapCodes(const std::function<std::int64_t(std::int32_t)>& steps, const CodeOperand& input,
                const CodeOutput& output, Workers workers)
{
    if (isByte(input.codes.type()) && isByte(output.type))
        return lookUpBytes(steps, input, output, workers);
    const CodeOperand unused{Tensor::zeros({ElementType::Int32})};
    return combineCodes([&](std::int32_t x, std::int32_t) { return steps(x); }, input, unused, output, workers);
}

Tensor combineCodes(const std::function<std::int64_t(std::int32_t, std::int32_t)>& steps, const CodeOperand& a,
                    const CodeOperand& b, const CodeOutput& output, Workers workers)
{
    const auto fill = [&](const Block& block, ClipCounts& clipped) {
        for (std::size_t i = 0; i < block.count; ++i) {
            const std::int64_t result = steps(block.in<std::int32_t>(0)[i], block.in<std::int32_t>(1)[i]);
            block.out<std::int32_t>()[i] = wrapped(output.range.store(result, clipped));
        }
    };
    return convert(mapBlocks({a.centred(workers), b.centred(workers)}, ElementType::Int32, workers, fill), output.type);
}

Tensor combineCodes(const CodeFormula& formula, Rounding rounding, const CodeOperand& a, const CodeOperand& b,
                    const CodeOutput& output, Workers workers)
{
    if (!isByte(a.codes.type()) || !isByte(b.codes.type()) || !isByte(output.type)) {
        return combineCodes([&](std::int32_t x, std::int32_t y) { return formula.steps(x, y, rounding); }, a, b, output,
                            workers);
    }
    return mapBlocks({a.codes, b.codes}, output.type, workers, [&](const Block& block, ClipCounts& clipped) {
        clipped += applyFormula(formula, rounding, byteCodes(block.in<std::uint8_t>(0), a),
                                byteCodes(block.in<std::uint8_t>(1), b), output.range, block.out<std::uint8_t>());
    });
}

Tensor sumCodes(const CodeOperand& input, const RowLayout& rows, Workers workers)
{
    const std::int64_t width = rows.stride();
    if (!isByte(input.codes.type()) || width == 0 || input.codes.count() == 0)
        return reduce(folds::sum, input.centred(workers), rows, workers);
    Tensor sums = Tensor::uninitialized({ElementType::Int32, rows.reducedShape(true)});
    const RowLayout matrices({rows.count() / width, rows.length() * width}, {1});
    matrices.forEachRow(workers, [&](std::int64_t index, ClipCounts&) {
        sumColumns(byteCodes(matrices.row(input.codes.values<std::uint8_t>(), index), input),
                   sums.writable<std::int32_t>().subspan(index * width, width));
    });
    return sums;
}

} // namespace layerscope
