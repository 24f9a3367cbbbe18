#include "engine/kernels/elementwise/dynamic_quantization.h"
#include "engine/kernels/elementwise/tensor_math.h"
#include "engine/kernels/elementwise/vector_convert.h"
#include "engine/kernels/movement/strided_copy.h"
#include "engine/kernels/products/block_product.h"
#include "engine/kernels/products/matrix.h"
#include "engine/kernels/shared_results.h"
#include "engine/runtime/executor.h"
#include "model/formats/onnx/format.h"
#include "tests/engine/draws.h"
#include "tests/engine/targets.h"
#include "tests/support/model_builder.h"

#include <gmock/gmock.h>

#include <bit>
#include <vector>

namespace layerscope::test {
namespace {

using enum ElementType;
using testing::ElementsAre;

/// [outputs][depth], straight from the definition.
std::vector<float> decoded(const BlockMatrix& matrix)
{
    const std::int64_t perByte = 8 / matrix.bits;
    const auto codeAt = [&](std::span<const std::uint8_t> bytes, std::int64_t index) {
        return static_cast<float>((bytes[index / perByte] >> (index % perByte * matrix.bits)) % (1 << matrix.bits));
    };
    std::vector<float> weights;
    for (std::int64_t output = 0; output < matrix.outputs; ++output) {
        for (std::int64_t k = 0; k < matrix.depth; ++k) {
            const std::int64_t block = output * matrix.blocks() + k / matrix.blockSize;
            auto zero = static_cast<float>(1 << (matrix.bits - 1));
            if (!matrix.zeroPoints.empty())
                zero = matrix.zeroPoints[block];
            if (!matrix.zeroCodes.empty())
                zero = codeAt(matrix.zeroCodes, output * roundUp(matrix.blocks(), perByte) + k / matrix.blockSize);
            const float code = codeAt(matrix.codes, block * matrix.blockSize + k % matrix.blockSize);
            weights.push_back((code - zero) * matrix.scales[block]);
        }
    }
    return weights;
}

class RandomBlockProduct : public testing::TestWithParam<int> {};

TEST_P(RandomBlockProduct, EqualsThatOfTheDecodedWeightsBitForBit)
{
    const int seed = GetParam();
    Draws draw(seed);
    BlockMatrix matrix{draw.between(1, 150), draw.between(1, 90), 2 << (seed % 3), 16 << draw.between(0, 1)};
    const std::int64_t blocks = matrix.outputs * matrix.blocks();
    const Tensor codes = draw.codes(UInt8, {blocks * matrix.blockSize * matrix.bits / 8});
    const Tensor scales = draw.floats({blocks});
    const Tensor zeroCodes = draw.codes(UInt8, {matrix.outputs * divideUp(matrix.blocks() * matrix.bits, 8)});
    const Tensor zeroPoints = draw.floats({blocks}, 0, 4);
    matrix.codes = codes.values<std::uint8_t>();
    matrix.scales = scales.values<float>();
    if (seed / 3 % 3 == 1)
        matrix.zeroCodes = zeroCodes.values<std::uint8_t>();
    if (seed / 3 % 3 == 2)
        matrix.zeroPoints = zeroPoints.values<float>();

    const std::int64_t rows = seed < 9 ? 1 : draw.between(2, 7);
    const Tensor input = draw.floats({rows, matrix.depth});
    const Tensor bias = draw.floats({draw.coin() ? matrix.outputs : 0});
    const ConvOptions options{{.halfAccumulators = seed % 7 == 6}, 2};
    const WeightMatrix plain(decoded(matrix), matrix.depth, matrix.outputs, WeightMatrix::Order::OutputsFirst);
    onEveryTarget([&] {
        std::vector<float> expected(rows * matrix.outputs);
        std::vector<float> found(expected.size());
        plain.multiply(input.values<float>(), expected, bias.values<float>(), options);
        multiplyByBlocks(matrix, input.values<float>(), found, bias.values<float>(), options);
        EXPECT_EQ(found, expected);
    });
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomBlockProduct, testing::Range(0, 18));

TEST(FastPaths, ATransposeOfAnySizeMovesEveryElement)
{
    Draws draw(1);
    for (const Shape& shape : {Shape{2, 3}, Shape{16, 4}, Shape{17, 5}, Shape{35, 66}, Shape{9, 131}}) {
        const Tensor matrix = draw.floats(shape);
        std::vector<float> expected;
        for (std::int64_t i = 0; i < matrix.count(); ++i)
            expected.push_back(matrix.values<float>()[i % shape[0] * shape[1] + i / shape[0]]);
        onEveryTarget([&] { EXPECT_EQ(toVector<float>(transposed(matrix, {1, 0})), expected); });
    }
}

TEST(FastPaths, ConversionsGiveThePlainOnesBits)
{
    // Some of every exponent's float16, and the float32 at and beside the ties between them.
    std::vector<std::uint16_t> halves{0x7BFF, 0x7C00, 0xFC00, 0x7C01, 0x8000, 1};
    for (int bits = 0; bits < 0x10000; bits += 131)
        halves.push_back(static_cast<std::uint16_t>(bits));
    std::vector<float> floats{1e9F, -1e-12F, 0x1p-25F, 0x1.8p-24F};
    for (const std::uint16_t half : halves) {
        for (const std::uint32_t more : {0U, 0xFFFU, 0x1000U, 0x1001U})
            floats.push_back(
                std::bit_cast<float>(std::bit_cast<std::uint32_t>(decodeSmallFloat(Float16, half)) + more));
    }
    const Tensor narrow = Tensor::copyOf({Float16, {std::ssize(halves)}}, std::as_bytes(std::span(halves)));
    const Tensor wide = Tensor::of({std::ssize(floats)}, floats);
    const Tensor integers = Draws(1).codes(Int32, {37});
    onEveryTarget([&] {
        EXPECT_EQ(convertQuickly(narrow, Float32), convert(narrow, Float32));
        EXPECT_EQ(convertQuickly(wide, Float16), convert(wide, Float16));
        EXPECT_EQ(convertQuickly(integers, Float32), convert(integers, Float32));
    });
}

TEST(FastPaths, BlocksAreRoundedWithHalvesToEven)
{
    const Tensor values = Tensor::of<float>({6}, {1, 3, -5, 0.99999994F, 300, -300});
    onEveryTarget([&] {
        EXPECT_THAT(toDoubles(roundedInBlocks(values, 6, 6, Int8, [](float) { return 2.0F; })),
                    ElementsAre(0, 4, -4, 0, 254, -256));
    });
}

TEST(FastPaths, WhatIsBroadcastLinesUpInEveryBlock)
{
    Draws draw(1);
    const Tensor zeros = Tensor::zeros({Float32, {3, 47, 31}});
    for (const Shape& shape : {Shape{31}, Shape{47, 31}, Shape{47, 1}, Shape{3, 1, 31}}) {
        const Tensor addend = draw.floats(shape);
        ClipCounts clipped;
        EXPECT_EQ(combine(binary::add, zeros, addend, {1, clipped}),
                  copyOfView(addend, StridedView::of(shape).broadcastTo(zeros.shape())));
    }
}

TEST(SharedResults, AreMadeOnceForAsLongAsTheyAreHeld)
{
    int made = 0;
    const auto ask = [&](const Tensor& source, std::int64_t recipe) {
        return sharedResult({source}, {recipe}, [&] { return ++made; });
    };
    const Tensor source = Tensor::zeros({Float32});
    auto held = ask(source, 0);
    EXPECT_EQ(*ask(source, 0), 1);
    EXPECT_EQ(*ask(source, 1), 2);
    EXPECT_EQ(*ask(source.clone(), 0), 3);
    held.reset();
    EXPECT_EQ(*ask(source, 0), 4);
}

TEST(SharedResults, NodesThatReadOneMatrixInTwoOrdersDoNotShareItsPacking)
{
    ModelBuilder builder(&onnxFormat);
    const int input = builder.input({Float32, {1, 2}});
    const int weights = builder.constant(Tensor::of<float>({2, 2}, {1, 2, 3, 4}));
    const int plain = builder.apply("Gemm", {input, weights});
    const int swapped = builder.apply("Gemm", {input, weights}, {{"transB", 1}});
    builder.output(plain);
    builder.output(swapped);
    const Tensors values = runModel(builder.build(), Tensors{Tensor::of<float>({1, 2}, {1, 10})});
    EXPECT_THAT(toDoubles(values[plain]), ElementsAre(31, 42));
    EXPECT_THAT(toDoubles(values[swapped]), ElementsAre(21, 43));
}

TEST(FastPaths, ANodeOfConstantsRunsAgainOnlyIfOneIsReplaced)
{
    ModelBuilder builder(&onnxFormat);
    const Tensor table = Tensor::of<float>({2, 2}, {1, 2, 3, 4});
    builder.output(builder.apply("Transpose", {builder.constant(table)}));
    Executor executor(builder.build());
    RecurrentState state;
    const auto run = [&](const Tensor& operand) { return executor.run({0, 0}, Tensors{operand}, state).outputs[0]; };
    const Tensor first = run(table);
    EXPECT_TRUE(run(table).sharesValuesWith(first));
    EXPECT_THAT(toDoubles(run(Tensor::of<float>({2, 2}, {5, 6, 7, 8}))), ElementsAre(5, 7, 6, 8));
}

} // namespace
} // namespace layerscope::test
