#include "engine/operators/elementwise.h"
#include "engine/operators/families.h"

#include <bit>

namespace layerscope {
namespace {

using Reducer = Tensor (*)(const Tensor&, const RowLayout&, Workers);

/// TFLite reduces nothing for an empty list of axes; ONNX reduces everything, unless told otherwise.
RowLayout reducedRows(const NodeView& node)
{
    const Shape& shape = node.input(0).shape;
    if (node.hasInput(1))
        requireIndexType(node.input(1), "the axes");
    const Shape axes = inputOrAttribute(node, 1, "axes");
    if (node.isTfLite())
        return {shape, shape.empty() ? Shape() : axes};
    return {shape, axes.empty() && !node.attributes().flag("noop_with_empty_axes") ? countingUpTo(shape.size()) : axes};
}

Shape reducedShape(const NodeView& node, const RowLayout& rows)
{
    return rows.reducedShape(node.isTfLite() ? node.attributes().flag("keep_dims")
                                             : node.attributes().flag("keepdims", true));
}

Kernel reducing(const NodeView& node, Reducer reducer)
{
    const RowLayout rows = reducedRows(node);
    workingType(node.input(0).type);
    return computing({node.input(0).type, reducedShape(node, rows)},
                     [=](Frame& frame) { return reducer(frame.input(0), rows, workersOf(frame)); });
}

template <Reducer reducer>
Kernel prepareReduction(const NodeView& node)
{
    return reducing(node, reducer);
}

template <const RowFold& fold>
Tensor folded(const Tensor& values, const RowLayout& rows, Workers workers)
{
    return reduce(fold, values, rows, workers);
}

Tensor sumOfSizes(const Tensor& values, const RowLayout& rows, Workers workers)
{
    return reduce(folds::sum, combine(binary::prelu, values, scalarOf(ElementType::Int64, -1), workers), rows, workers);
}

Tensor sumOfSquares(const Tensor& values, const RowLayout& rows, Workers workers)
{
    return reduce(folds::sum, combine(binary::multiply, values, values, workers), rows, workers);
}

Tensor euclideanNorm(const Tensor& values, const RowLayout& rows, Workers workers)
{
    const Tensor reals = isFloat(values.type()) ? values : convert(values, ElementType::Float64);
    return convert(mapCurve({Curve::Kind::Sqrt}, sumOfSquares(reals, rows, workers), workers), values.type());
}

Tensor logOfSum(const Tensor& values, const RowLayout& rows, Workers workers)
{
    return mapReals([](double x) { return std::log(x); }, reduce(folds::sum, values, rows, workers), workers);
}

Tensor logOfSumOfExponentials(const Tensor& values, const RowLayout& rows, Workers workers)
{
    const Tensor reals = convert(values, ElementType::Float64);
    const Tensor peaks = mapReals([](double x) { return std::isfinite(x) ? x : 0; },
                                  reduce(folds::maximum, reals, rows, workers), workers);
    const Tensor terms = mapCurve({Curve::Kind::Exp}, combine(binary::subtract, reals, peaks, workers), workers);
    return convert(combine(binary::add, logOfSum(terms, rows, workers), peaks, workers), values.type());
}

/// TFLite folds the division of a mean into the multiplier.
Multiplier dividedBy(Multiplier factor, std::int64_t count)
{
    const auto countBits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count)));
    const int shift = std::min({countBits - 1, 32, 31 + factor.exponent});
    return {static_cast<std::int32_t>((std::int64_t{factor.mantissa} << shift) / count), factor.exponent - shift};
}

template <bool isMean>
Kernel prepareSumOrMean(const NodeView& node)
{
    if (!worksOnCodes(node))
        return reducing(node, isMean ? meanOf : folded<folds::sum>);
    const RowLayout rows = reducedRows(node);
    const CodeScales scales(node);
    const Multiplier factor = dividedBy(Multiplier::of(double{scales.input.scale} / scales.output.scale),
                                        isMean ? std::max<std::int64_t>(rows.length(), 1) : 1);
    return computing(declaredSpec(node, reducedShape(node, rows)), [=](Frame& frame) {
        const Rounding rounding = frame.arithmetic().rounding;
        return mapCodes([&](std::int32_t sum) { return factor.apply(sum, rounding); },
                        {sumCodes(scales.operand(frame), rows, workersOf(frame))}, scales.codes, workersOf(frame));
    });
}

Kernel prepareProduct(const NodeView& node)
{
    if (!worksOnCodes(node))
        return reducing(node, folded<folds::product>);
    const RowLayout rows = reducedRows(node);
    require(rows.length() > 0 || rows.count() == 0, "it multiplies no codes at all, expected at least one");
    const CodeScales scales(node);
    // Each factor takes its share of the output's scale, which keeps the running product in range.
    const double share = 1 / static_cast<double>(std::max<std::int64_t>(rows.length(), 1));
    const Multiplier factor = Multiplier::of(scales.input.scale / std::pow(double{scales.output.scale}, share));
    return computing(declaredSpec(node, reducedShape(node, rows)), [=](Frame& frame) {
        const Tensor source = rows.gather(scales.operand(frame).centred(workersOf(frame)));
        Tensor products = Tensor::uninitialized({ElementType::Int32, {rows.count()}});
        rows.forEachRow(workersOf(frame), [&](std::int64_t index, ClipCounts&) {
            const std::span<const std::int32_t> row = rows.row(source.values<std::int32_t>(), index);
            std::int32_t product = row[0];
            for (const std::int64_t code : row.subspan(1))
                product = static_cast<std::int32_t>(factor.applyWide(product * code));
            products.writable<std::int32_t>()[index] = product;
        });
        return mapCodes([&](std::int32_t product) { return static_cast<std::int32_t>(factor.applyWide(product)); },
                        {products}, scales.codes, workersOf(frame));
    });
}

template <bool largest>
Kernel prepareArgExtreme(const NodeView& node)
{
    const RowLayout rows(node.input(0).shape, {node.isTfLite() ? node.integer(1) : node.attributes().integer("axis")});
    require(rows.length() > 0 || rows.count() == 0, "the axis has size 0, expected something to choose from");
    const TensorSpec output{node.isTfLite() ? node.declaredOutput().type : ElementType::Int64,
                            reducedShape(node, rows)};
    requireIndexType(output, "the output");
    return computing(
        output, [rows, type = output.type, last = node.attributes().flag("select_last_index")](Frame& frame) {
            return convert(positionsOfExtremes(frame.input(0), rows, largest, last, workersOf(frame)), type);
        });
}

Kernel accumulating(const NodeView& node, const RowFold& fold)
{
    requireUnquantized(node);
    const RowLayout rows(node.input(0).shape, {node.integer(1)});
    const bool exclusive = node.attributes().flag("exclusive");
    const bool reverse = node.attributes().flag("reverse");
    return computingLikeInput(node, [=](Frame& frame) {
        const ElementType type = frame.input(0).type();
        const Tensor start = fold.startFor(type);
        Tensor values = rows.gather(convert(frame.input(0), start.type())).clone();
        visitWorkingType(type, [&]<class T>(T) {
            rows.forEachRow(workersOf(frame), [&](std::int64_t index, ClipCounts&) {
                const std::span<T> row = rows.row(values.writable<T>(), index);
                T total = start.values<T>()[0];
                for (std::size_t i = 0; i < row.size(); ++i) {
                    T& value = row[reverse ? row.size() - 1 - i : i];
                    const T before = std::exchange(total, fold.function->on<T>()(total, value));
                    value = exclusive ? before : total;
                }
            });
        });
        return convert(rows.scatter(values), type);
    });
}

template <const RowFold& fold>
Kernel prepareCumulative(const NodeView& node)
{
    return accumulating(node, fold);
}

/// Folds the slices that have one segment number into one. Slices with a negative number are left out.
Kernel foldingSegments(const NodeView& node, const RowFold& fold, std::int64_t segments)
{
    const TensorSpec& data = node.input(0);
    const TensorSpec& numbers = node.input(1);
    requireType(data, {ElementType::Float32, ElementType::Int32}, "the data");
    requireIndexType(numbers, "the segment numbers");
    requireLeastRank(data, numbers.rank(), "the data");
    requireDimensions(numbers, axesBetween(data.shape, 0, numbers.rank()), "the segment numbers");
    const Shape shape = joinedShapes({segments}, axesBetween(data.shape, numbers.rank(), data.rank()));
    const std::int64_t width = elementsAfter(shape, 0);
    // An empty segment holds the largest finite value, not infinity.
    constexpr double largest = std::numeric_limits<float>::max();
    const double start = std::clamp(storedValueAt(fold.startFor(data.type), 0), -largest, largest);
    return computing({data.type, shape}, [=, type = data.type](Frame& frame) {
        const Tensor source = convert(frame.input(0), workingType(type));
        const std::vector<std::int64_t> targets = toIntegers(frame.input(1));
        Tensor result = Tensor::uninitialized({source.type(), shape});
        fillWith(result, scalarOf(source.type(), start));
        visitWorkingType(type, [&]<class T>(T) {
            const T* slice = source.values<T>().data();
            T* totals = result.writable<T>().data();
            for (const std::int64_t target : targets) {
                require(target < segments, "a segment number is {}, expected one below {}", target, segments);
                for (std::int64_t i = 0; i < width && target >= 0; ++i)
                    totals[target * width + i] = fold.function->on<T>()(totals[target * width + i], slice[i]);
                slice += width;
            }
        });
        return convert(result, type);
    });
}

template <const RowFold& fold>
Kernel prepareUnsortedSegments(const NodeView& node)
{
    return foldingSegments(node, fold, node.integer(2));
}

Kernel prepareSegmentSum(const NodeView& node)
{
    const std::vector<std::int64_t> numbers = node.integers(1);
    require(std::ranges::is_sorted(numbers), "the segment numbers are out of order, expected them sorted");
    return foldingSegments(node, folds::sum, numbers.empty() ? 0 : checkedSum(numbers.back(), 1));
}

constexpr OpDefinition definitions[] = {
    {Format::TfLite, "ARG_MAX", {2}, prepareArgExtreme<true>},
    {Format::TfLite, "ARG_MIN", {2}, prepareArgExtreme<false>},
    {Format::TfLite, "CUMSUM", {2}, prepareCumulative<folds::sum>},
    {Format::TfLite, "MEAN", {2}, prepareSumOrMean<true>},
    {Format::TfLite, "REDUCE_ALL", {2}, prepareReduction<folded<folds::minimum>>},
    {Format::TfLite, "REDUCE_ANY", {2}, prepareReduction<folded<folds::maximum>>},
    {Format::TfLite, "REDUCE_MAX", {2}, prepareReduction<folded<folds::maximum>>},
    {Format::TfLite, "REDUCE_MIN", {2}, prepareReduction<folded<folds::minimum>>},
    {Format::TfLite, "REDUCE_PROD", {2}, prepareProduct},
    {Format::TfLite, "SEGMENT_SUM", {2}, prepareSegmentSum},
    {Format::TfLite, "SUM", {2}, prepareSumOrMean<false>},
    {Format::TfLite, "UNSORTED_SEGMENT_MAX", {3}, prepareUnsortedSegments<folds::maximum>},
    {Format::TfLite, "UNSORTED_SEGMENT_MIN", {3}, prepareUnsortedSegments<folds::minimum>},
    {Format::TfLite, "UNSORTED_SEGMENT_PROD", {3}, prepareUnsortedSegments<folds::product>},
    {Format::TfLite, "UNSORTED_SEGMENT_SUM", {3}, prepareUnsortedSegments<folds::sum>},
    {Format::Onnx, "ArgMax", {1}, prepareArgExtreme<true>},
    {Format::Onnx, "ArgMin", {1}, prepareArgExtreme<false>},
    {Format::Onnx, "CumProd", {2}, prepareCumulative<folds::product>},
    {Format::Onnx, "CumSum", {2}, prepareCumulative<folds::sum>},
    {Format::Onnx, "ReduceL1", {1, 2}, prepareReduction<sumOfSizes>},
    {Format::Onnx, "ReduceL2", {1, 2}, prepareReduction<euclideanNorm>},
    {Format::Onnx, "ReduceLogSum", {1, 2}, prepareReduction<logOfSum>},
    {Format::Onnx, "ReduceLogSumExp", {1, 2}, prepareReduction<logOfSumOfExponentials>},
    {Format::Onnx, "ReduceMax", {1, 2}, prepareReduction<folded<folds::maximum>>},
    {Format::Onnx, "ReduceMean", {1, 2}, prepareReduction<meanOf>},
    {Format::Onnx, "ReduceMin", {1, 2}, prepareReduction<folded<folds::minimum>>},
    {Format::Onnx, "ReduceProd", {1, 2}, prepareReduction<folded<folds::product>>},
    {Format::Onnx, "ReduceSum", {1, 2}, prepareReduction<folded<folds::sum>>},
    {Format::Onnx, "ReduceSumSquare", {1, 2}, prepareReduction<sumOfSquares>},
};

} // namespace

OpTable reductionOperators()
{
    return definitions;
}

} // namespace layerscope
