#include "engine/kernels/elementwise/tensor_math.h"

#include "engine/kernels/elementwise/vector_math.h"
#include "engine/kernels/output_stage.h"
#include "model/base/error.h"

#include <limits>
#include <numeric>

namespace layerscope {
namespace {

Tensor widened(const Tensor& tensor)
{
    return convert(tensor, workingType(tensor.type()));
}

Tensor sumFloats(const Tensor& values, const RowLayout& rows, Workers workers)
{
    Tensor sums = Tensor::zeros({ElementType::Float32, rows.reducedShape(true)});
    if (values.count() == 0)
        return sums;
    // Rows with a regular stride are summed where they lie, as the columns of matrices.
    const std::int64_t width = std::max<std::int64_t>(rows.stride(), 1);
    const Tensor source = rows.stride() > 0 ? values : rows.gather(values);
    const RowLayout matrices({rows.count() / width, rows.length() * width}, {1});
    matrices.forEachRow(workers, [&](std::int64_t index, ClipCounts&) {
        sumColumns(matrices.row(source.values<float>(), index), sums.writable<float>().subspan(index * width, width));
    });
    return sums;
}

Tensor reduceWide(const RowFold& fold, const Tensor& values, const Tensor& start, const RowLayout& rows,
                  Workers workers)
{
    if (fold.function == &binary::add && values.type() == ElementType::Float32)
        return sumFloats(values, rows, workers);
    const Tensor source = rows.gather(values);
    Tensor result = Tensor::uninitialized({values.type(), rows.reducedShape(true)});
    visitWorkingType(values.type(), [&]<class T>(T) {
        const std::span<T> results = result.writable<T>();
        std::ranges::fill(results, start.values<T>()[0]);
        rows.forEachRow(workers, [&](std::int64_t index, ClipCounts&) {
            const std::span<const T> row = rows.row(source.values<T>(), index);
            results[index] = std::accumulate(row.begin(), row.end(), results[index], fold.function->on<T>());
        });
    });
    return result;
}

} // namespace

ElementType workingType(ElementType type)
{
    if (type == ElementType::Float64 || type == ElementType::UInt64)
        return type;
    if (isFloat(type))
        return ElementType::Float32;
    require(isInteger(type) || type == ElementType::Bool, "the type is {}, expected real numbers or integers",
            nameOf(type));
    return ElementType::Int64;
}

void requireDefined(const BinaryFunction& function, ElementType type)
{
    const bool defined = visitWorkingType(type, [&]<class T>(T) { return function.on<T>() != nullptr; });
    require(defined, "the type is {}, expected {}", nameOf(type), isFloat(type) ? "integers" : "floats");
}

Tensor combineWide(const BinaryFunction& function, const Tensor& a, const Tensor& b, Workers workers)
{
    requireDefined(function, a.type());
    const ElementType type = workingType(a.type());
    return mapBlocks({convert(a, type), convert(b, type)}, type, workers, [&](const Block& block, ClipCounts&) {
        if (type == ElementType::Float32 && function.fast) {
            applyBinary(*function.fast, block.in<float>(0), block.in<float>(1), block.out<float>());
            return;
        }
        visitWorkingType(type, [&]<class T>(T) {
            for (std::size_t i = 0; i < block.count; ++i)
                block.out<T>()[i] = function.on<T>()(block.in<T>(0)[i], block.in<T>(1)[i]);
        });
    });
}

Tensor combine(const BinaryFunction& function, const Tensor& a, const Tensor& b, Workers workers)
{
    return convert(combineWide(function, a, b, workers), a.type());
}

Tensor scaledAndShifted(const Tensor& values, const Tensor& scale, const Tensor& shift, Workers workers)
{
    constexpr ElementType type = ElementType::Float32;
    if (!shift)
        return combine(binary::multiply, values, scale, workers);
    if (values.type() != type)
        return combine(binary::add, combine(binary::multiply, values, scale, workers), shift, workers);
    return mapBlocks({values, convert(scale, type), convert(shift, type)}, type, workers,
                     [](const Block& block, ClipCounts&) {
                         multiplyAdd(block.in<float>(0), block.in<float>(1), block.in<float>(2), block.out<float>());
                     });
}

Tensor mapReals(const RealFunction& function, const Tensor& values, Workers workers)
{
    const auto fill = [&](const Block& block, ClipCounts&) {
        std::ranges::transform(block.in<double>(0), block.out<double>().begin(), std::cref(function));
    };
    return convert(mapBlocks({convert(values, ElementType::Float64)}, ElementType::Float64, workers, fill),
                   values.type());
}

Tensor mapCurve(Curve curve, const Tensor& values, Workers workers)
{
    if (values.type() != ElementType::Float32)
        return mapReals(curve, values, workers);
    return mapBlocks({values}, ElementType::Float32, workers, [&](const Block& block, ClipCounts&) {
        applyCurve(curve, block.in<float>(0), block.out<float>());
    });
}

Tensor clamped(const Tensor& values, const Tensor& lowest, const Tensor& highest, Workers workers)
{
    const ElementType type = workingType(values.type());
    const Tensor result = visitWorkingType(type, [&]<class T>(T) {
        const T low = convert(lowest, type).values<T>()[0];
        const T high = convert(highest, type).values<T>()[0];
        return mapBlocks({widened(values)}, type, workers, [&](const Block& block, ClipCounts& clipped) {
            if constexpr (std::is_same_v<T, float>) {
                std::ranges::copy(block.in<T>(0), block.out<T>().begin());
                clipped += clampFloats(block.out<T>(), std::min(low, high), high);
            } else {
                for (std::size_t i = 0; i < block.count; ++i) {
                    const T value = block.in<T>(0)[i];
                    clipped += {value<low, value> high};
                    block.out<T>()[i] = std::min(std::max(value, low), high);
                }
            }
        });
    });
    return convert(result, values.type());
}

Tensor selected(const Tensor& condition, const Tensor& a, const Tensor& b, Workers workers)
{
    return mapBlocks({condition, a, b}, a.type(), workers, [size = sizeOf(a.type())](const Block& block, ClipCounts&) {
        const std::span<const std::uint8_t> holds = block.in<std::uint8_t>(0);
        for (std::size_t first = 0, last = 0; first < block.count; first = last) {
            while (last < block.count && holds[last] == holds[first])
                ++last;
            const auto* source = static_cast<const std::byte*>(block.inputs[holds[first] != 0 ? 1 : 2]);
            std::copy(source + first * size, source + last * size,
                      static_cast<std::byte*>(block.output) + first * size);
        }
    });
}

Tensor extremeOf(ElementType type, bool highest)
{
    if (isFloat(type)) {
        constexpr double infinity = std::numeric_limits<double>::infinity();
        return convert(Tensor::of<double>({}, {highest ? infinity : -infinity}), workingType(type));
    }
    if (type == ElementType::UInt64)
        return Tensor::of<std::uint64_t>({}, {highest ? std::numeric_limits<std::uint64_t>::max() : 0});
    const CodeRange range = type == ElementType::Bool ? CodeRange{0, 1} : codeRangeOf(type);
    return Tensor::of<std::int64_t>({}, {highest ? range.highest : range.lowest});
}

Tensor RowFold::startFor(ElementType type) const
{
    if (start == Start::Lowest || start == Start::Highest)
        return extremeOf(type, start == Start::Highest);
    return convert(Tensor::of<std::int64_t>({}, {start == Start::One ? 1 : 0}), workingType(type));
}

Tensor reduce(const RowFold& fold, const Tensor& values, const RowLayout& rows, Workers workers)
{
    return convert(reduceWide(fold, widened(values), fold.startFor(values.type()), rows, workers), values.type());
}

Tensor meanOf(const Tensor& values, const RowLayout& rows, Workers workers)
{
    const std::int64_t count = isFloat(values.type()) ? rows.length() : std::max<std::int64_t>(rows.length(), 1);
    const Tensor sums = reduce(folds::sum, widened(values), rows, workers);
    return convert(combine(binary::divide, sums, Tensor::of<std::int64_t>({}, {count}), workers), values.type());
}

Tensor softmaxOf(const Tensor& values, const RowLayout& rows, float beta, bool logarithmic, Workers workers)
{
    const Tensor source = rows.gather(widened(values));
    Tensor result = Tensor::uninitialized(source.spec());
    rows.forEachRow(workers, [&](std::int64_t index, ClipCounts&) {
        const auto run = [&]<class T>(T) {
            softmax(rows.row(source.values<T>(), index), beta, logarithmic, rows.row(result.writable<T>(), index));
        };
        source.type() == ElementType::Float32 ? run(float{}) : run(double{});
    });
    return convert(rows.scatter(result), values.type());
}

} // namespace layerscope
