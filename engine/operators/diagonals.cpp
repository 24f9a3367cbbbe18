#include "engine/operators/families.h"
#include "engine/operators/moving.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// Diagonal `above` of each matrix in the last two axes.
StridedView diagonalOf(const Shape& matrices, std::int64_t above)
{
    const std::int64_t rows = matrices[matrices.size() - 2];
    const std::int64_t columns = matrices.back();
    above = std::clamp(above, -rows, columns);
    StridedView view = StridedView::of(matrices);
    view.shape.pop_back();
    view.strides.pop_back();
    view.shape.back() = above < 0 ? std::min(rows + above, columns) : std::min(rows, columns - above);
    view.strides.back() = columns + 1;
    view.offset = above < 0 ? -above * columns : above;
    return view;
}

Kernel prepareMatrixDiag(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    requireLeastRank(input, 1, "the input");
    const TensorSpec output{input.type, joinedShapes(input.shape, {input.shape.back()})};
    return producing(output, [output](Frame& frame) {
        Tensor result = Tensor::zeros(output);
        copyStrided(frame.input(0), StridedView::of(frame.input(0).shape()), result, diagonalOf(output.shape, 0));
        frame.setOutput(0, result);
    });
}

Kernel prepareMatrixSetDiag(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    requireLeastRank(input, 2, "the input");
    const StridedView diagonal = diagonalOf(input.shape, 0);
    requireDimensions(node.input(1), diagonal.shape, "the diagonal");
    return producing({input.type, input.shape}, [diagonal](Frame& frame) {
        Tensor result = frame.input(0).clone();
        copyStrided(frame.input(1), StridedView::of(diagonal.shape), result, diagonal);
        frame.setOutput(0, result);
    });
}

Kernel prepareEyeLike(const NodeView& node)
{
    requireRank(node.input(0), 2, "the input");
    const TensorSpec output{typeAttribute(node, "dtype", node.input(0).type), node.input(0).shape};
    return producing(output, [output, above = node.attributes().integer("k")](Frame& frame) {
        Tensor result = Tensor::zeros(output);
        fillWith(result, diagonalOf(output.shape, above), scalarOf(output.type, 1));
        frame.setOutput(0, result);
    });
}

Kernel prepareTrilu(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    requireLeastRank(input, 2, "the input");
    const std::int64_t rows = input.shape[input.rank() - 2];
    const std::int64_t columns = input.shape.back();
    const std::int64_t above = std::clamp(node.hasInput(1) ? node.integer(1) : 0, -rows, columns);
    return producing({input.type, input.shape}, [=, upper = node.attributes().flag("upper", true)](Frame& frame) {
        Tensor result = frame.input(0).clone();
        const std::size_t size = sizeOf(result.type());
        for (std::int64_t row = 0; row < result.count() / columns; ++row) {
            const std::span<std::byte> bytes = result.writableBytes().subspan(row * columns * size, columns * size);
            const std::size_t border =
                std::clamp<std::int64_t>(row % rows + above + (upper ? 0 : 1), 0, columns) * size;
            std::ranges::fill(upper ? bytes.first(border) : bytes.subspan(border), std::byte{});
        }
        frame.setOutput(0, result);
    });
}

/// By elimination with partial pivoting, which overwrites the matrix.
double determinantOf(std::span<double> matrix, std::int64_t side)
{
    const auto rowOf = [&](std::int64_t row) { return matrix.subspan(row * side, side); };
    double product = 1;
    for (std::int64_t step = 0; step < side && product != 0; ++step) {
        std::int64_t pivot = step;
        for (std::int64_t row = step + 1; row < side; ++row)
            pivot = std::abs(rowOf(row)[step]) > std::abs(rowOf(pivot)[step]) ? row : pivot;
        if (pivot != step)
            std::ranges::swap_ranges(rowOf(pivot), rowOf(step));
        product *= pivot == step ? rowOf(step)[step] : -rowOf(step)[step];
        for (std::int64_t row = step + 1; row < side; ++row) {
            const double factor = rowOf(row)[step] / rowOf(step)[step];
            for (std::int64_t column = step; column < side; ++column)
                rowOf(row)[column] -= factor * rowOf(step)[column];
        }
    }
    return product;
}

Kernel prepareDet(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    requireLeastRank(input, 2, "the input");
    const std::int64_t side = input.shape.back();
    const Shape shape = axesBetween(input.shape, 0, input.rank() - 2);
    requireDimensions(input, joinedShapes(shape, {side, side}), "the input");
    return producing({input.type, shape}, [=](Frame& frame) {
        std::vector<double> matrices = toDoubles(frame.input(0));
        std::vector<double> determinants(elementCount(shape));
        for (std::size_t i = 0; i < determinants.size(); ++i)
            determinants[i] = determinantOf(std::span(matrices).subspan(i * side * side), side);
        frame.setOutput(0, convert(Tensor::of(shape, determinants), input.type));
    });
}

constexpr OpDefinition definitions[] = {
    {Format::TfLite, "MATRIX_DIAG", {1}, prepareMatrixDiag, Halves::Native},
    {Format::TfLite, "MATRIX_SET_DIAG", {2}, prepareMatrixSetDiag, Halves::Native},
    {Format::Onnx, "Det", {1}, prepareDet},
    {Format::Onnx, "EyeLike", {1}, prepareEyeLike, Halves::Native},
    {Format::Onnx, "Trilu", {1, 2}, prepareTrilu, Halves::Native},
};

} // namespace

OpTable diagonalOperators()
{
    return definitions;
}

} // namespace layerscope
