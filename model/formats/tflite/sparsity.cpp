#include "model/formats/tflite/sparsity.h"

#include "model/base/error.h"

#include <algorithm>

namespace layerscope {
namespace {

struct LevelStep {
    std::int64_t extent = 0;
    std::int64_t stride = 0;
};

/// How many coordinates each level has, and how far apart they lie in the dense tensor.
std::vector<LevelStep> stepsOf(const Sparsity& sparsity, const Shape& shape)
{
    const std::int64_t rank = std::ssize(shape);
    const std::size_t levels = sparsity.levels.size();
    require(levels == sparsity.traversalOrder.size() && levels == shape.size() + sparsity.blockMap.size() &&
                sparsity.blockMap.size() <= shape.size(),
            "its sparse layout has {} levels, which do not fit rank {}", levels, rank);

    const Shape strides = denseStrides(shape);
    Shape blockSizes(shape.size(), 1);
    std::vector<LevelStep> steps(levels);
    for (std::size_t level = 0; level < levels; ++level) {
        const std::int64_t dimension = sparsity.traversalOrder[level];
        require(dimension >= 0 && std::cmp_less(dimension, levels), "its sparse layout walks dimension {}", dimension);
        if (dimension < rank)
            continue;
        const std::size_t divided = unsignedAxis(shape.size(), sparsity.blockMap[dimension - rank]);
        const std::int64_t size = sparsity.levels[level].denseSize;
        require(size > 0 && size <= shape[divided], "a sparse block of {} in a dimension of {}", size, shape[divided]);
        blockSizes[divided] = size;
        steps[level] = {size, strides[divided]};
    }
    for (std::size_t level = 0; level < levels; ++level) {
        if (const std::int64_t dimension = sparsity.traversalOrder[level]; dimension < rank)
            steps[level] = {shape[dimension] / blockSizes[dimension], strides[dimension] * blockSizes[dimension]};
    }
    return steps;
}

/// From the dense offsets of one level's positions to those of the next.
std::vector<std::int64_t> descend(const std::vector<std::int64_t>& parents, const SparseLevel& level, LevelStep step,
                                  std::int64_t mostPositions)
{
    std::vector<std::int64_t> children;
    if (level.isDense) {
        require(checkedProduct(std::ssize(parents), step.extent) <= mostPositions, "its sparse layout is too large");
        for (const std::int64_t parent : parents) {
            for (std::int64_t coordinate = 0; coordinate < step.extent; ++coordinate)
                children.push_back(parent + coordinate * step.stride);
        }
        return children;
    }

    require(level.segments.size() > parents.size() && level.segments.front() == 0 &&
                std::ranges::is_sorted(level.segments) && level.segments.back() <= std::ssize(level.indices),
            "the segments of its sparse layout do not fit its {} indices", level.indices.size());
    for (std::size_t parent = 0; parent < parents.size(); ++parent) {
        for (std::int64_t position = level.segments[parent]; position < level.segments[parent + 1]; ++position) {
            const std::int64_t coordinate = level.indices[position];
            require(coordinate >= 0 && coordinate < step.extent, "a sparse index is {}, expected below {}", coordinate,
                    step.extent);
            children.push_back(parents[parent] + coordinate * step.stride);
        }
    }
    return children;
}

} // namespace

Tensor densify(const Tensor& stored, const Sparsity& sparsity, const Shape& shape)
{
    Tensor dense = Tensor::zeros({stored.type(), shape});
    const std::vector<LevelStep> steps = stepsOf(sparsity, shape);
    std::vector<std::int64_t> offsets{0};
    for (std::size_t level = 0; level < steps.size(); ++level)
        offsets = descend(offsets, sparsity.levels[level], steps[level], dense.count());
    require(std::ssize(offsets) <= stored.count(), "its sparse layout places {} values, but {} are stored",
            offsets.size(), stored.count());

    const std::size_t size = sizeOf(stored.type());
    for (std::size_t position = 0; position < offsets.size(); ++position) {
        require(offsets[position] < dense.count(), "its sparse layout leads outside the tensor");
        std::copy_n(&stored.bytes()[position * size], size, &dense.writableBytes()[offsets[position] * size]);
    }
    return dense;
}

} // namespace layerscope
