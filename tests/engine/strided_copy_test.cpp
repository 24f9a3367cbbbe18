#include "engine/kernels/movement/strided_copy.h"

#include "model/tensor/convert.h"
#include "tests/model/counting.h"
#include "tests/support/model_builder.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

namespace layerscope {
namespace {

using test::counting;
using test::refusalOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// Slices, reverses and permutes the axes at random.
StridedView randomView(const Shape& shape, std::mt19937& random)
{
    StridedView view = StridedView::of(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t step = 1 + random() % 2;
        const std::int64_t count = (shape[axis] + step - 1) / step;
        if (random() % 3 == 0)
            view = random() % 2 == 0 ? view.sliced(axis, 0, count, step)
                                     : view.sliced(axis, shape[axis] - 1, count, -step);
    }
    Shape order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (random() % 3 != 0)
        std::ranges::shuffle(order, random);
    return view.permuted(order);
}

TEST(StridedCopy, EqualsAnElementByElementWalk)
{
    using enum ElementType;
    std::mt19937 random(1);
    for (int draw = 0; draw < 400; ++draw) {
        Shape shape(random() % 5);
        // Sizes over 32 cross the edges of the tiles.
        for (std::int64_t& size : shape)
            size = 1 + static_cast<std::int64_t>(random() % (shape.size() <= 2 ? 80 : 6));
        const Tensor source = counting(shape, std::array{UInt8, Int16, Int32, Int64}[draw % 4]);
        const StridedView view = randomView(shape, random);

        const Shape all = toIntegers(source);
        Shape expected;
        view.forEach([&](std::int64_t offset) { expected.push_back(all[offset]); });
        ASSERT_EQ(toIntegers(copyOfView(source, view)), expected) << "draw " << draw;
    }
}

TEST(StridedCopy, RefusesAViewThatLeavesItsTensor)
{
    const Tensor source = counting({2, 3});
    EXPECT_THAT(refusalOf([&] { copyOfView(source, {{3}, {3}}); }), HasSubstr("elements 0 to 6"));
    EXPECT_THAT(refusalOf([&] { copyOfView(source, {{2}, {-1}}); }), HasSubstr("elements -1 to 0"));
}

TEST(StridedCopy, FillsWithAValueOfSeveralDifferentBytes)
{
    Tensor target = Tensor::zeros({ElementType::Int16, {3}});
    fillWith(target, Tensor::of<std::int16_t>({}, {-300}));
    EXPECT_THAT(toIntegers(target), ElementsAre(-300, -300, -300));
}

TEST(StridedCopy, EachBatchIsTakenByItsOwnIndices)
{
    EXPECT_THAT(toIntegers(takeAlong(counting({2, 2, 3}), 2, Shape{2, 0}, 2)), ElementsAre(3, 6, 7, 10));
}

} // namespace
} // namespace layerscope
