#include "engine/operators/shared/reduction.h"

#include "engine/operators/shared/elementwise.h"

namespace layerscope {

Kernel reducing(const NodeView& node, const Reduced& reduced, Reducer reducer)
{
    workingType(node.input(0).type);
    return computing({node.input(0).type, reduced.shape}, [reducer, rows = reduced.rows](Frame& frame) {
        return reducer(frame.input(0), rows, workersOf(frame));
    });
}

Kernel findingExtremes(const NodeView& node, const Reduced& reduced, bool largest, bool last)
{
    const RowLayout& rows = reduced.rows;
    require(rows.length() > 0 || rows.count() == 0, "the axis has size 0, expected something to choose from");
    const TensorSpec output{node.indexType(), reduced.shape};
    requireIndexType(output, "the output");
    return computing(output, [=, type = output.type](Frame& frame) {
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

Kernel floatSoftmax(const NodeView& node, const RowLayout& rows, float beta, bool logarithmic)
{
    requireFloat(node.input(0), "the input");
    return computingLikeInput(
        node, [=](Frame& frame) { return softmaxOf(frame.input(0), rows, beta, logarithmic, workersOf(frame)); });
}

Kernel dividingByNorm(const NodeView& node, std::int64_t order, double least)
{
    requireFloat(node.input(0), "the input");
    require(order == 1 || order == 2, "p is {}, expected 1 or 2", order);
    const RowLayout rows(node.input(0).shape, {node.attributes().integer("axis", -1)});
    return computingLikeInput(node, [=](Frame& frame) {
        const Workers workers = workersOf(frame);
        const Tensor& x = frame.input(0);
        const Tensor terms = order == 1 ? mapReals([](double v) { return std::abs(v); }, x, workers)
                                        : mapCurve({Curve::Kind::Square}, x, workers);
        const auto divisorOf = [=](double sum) {
            const double norm = std::max(order == 1 ? sum : std::sqrt(sum), least);
            return norm == 0 ? 1 : norm;
        };
        return combine(binary::divide, x, mapReals(divisorOf, reduce(folds::sum, terms, rows, workers), workers),
                       workers);
    });
}

Kernel normalizingLocally(const NodeView& node, std::int64_t axis, LocalResponse how)
{
    requireFloat(node.input(0), "the input");
    return computingLikeInput(node, [how, rows = RowLayout(node.input(0).shape, {axis})](Frame& frame) {
        const Tensor source = rows.gather(convert(frame.input(0), ElementType::Float64));
        Tensor result = Tensor::uninitialized(source.spec());
        const bool endsEarly = how.referenceEndsEarly && frame.arithmetic().rounding != Rounding::Single;
        const std::int64_t after = how.after - (endsEarly ? 1 : 0);
        rows.forEachRow(workersOf(frame), [&](std::int64_t index, ClipCounts&) {
            const std::span<const double> row = rows.row(source.values<double>(), index);
            const std::span<double> target = rows.row(result.writable<double>(), index);
            for (std::int64_t i = 0; i < rows.length(); ++i) {
                const std::int64_t last = i + std::min(after, rows.length() - 1 - i);
                double squares = 0;
                for (std::int64_t j = i - std::min(how.before, i); j <= last; ++j)
                    squares += row[j] * row[j];
                target[i] = row[i] * std::pow(how.bias + how.alpha * squares, -how.beta);
            }
        });
        return convert(rows.scatter(result), frame.input(0).type());
    });
}

} // namespace layerscope
