#include "engine/runtime/executor.h"
#include "model/formats/onnx/format.h"
#include "model/formats/tflite/format.h"
#include "tests/engine/draws.h"
#include "tests/support/model_builder.h"
#include "tests/support/samples.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using enum ElementType;
using testing::ElementsAre;
using testing::HasSubstr;

Tensor zeros(Shape shape, ElementType type = Float32)
{
    return Tensor::zeros({type, std::move(shape)});
}

Tensor onnxProduct(const std::string& op, const Tensors& inputs, Attributes attributes = {})
{
    return runNode(&onnxFormat, op, inputs, std::move(attributes)).front();
}

Tensor tfLiteProduct(const std::string& op, const Tensors& inputs, Attributes attributes = {})
{
    return runNode(&tfLiteFormat, op, inputs, std::move(attributes)).front();
}

Attributes strides(std::int64_t stride, const std::string& padding = "VALID")
{
    return {{"stride_h", stride}, {"stride_w", stride}, {"padding", padding}};
}

/// One int8 FULLY_CONNECTED whose scales give the multiplier `factor`.
NodeResult fullyConnected(const std::vector<std::int8_t>& input, const std::vector<std::int8_t>& weights, float factor,
                          Arithmetic arithmetic)
{
    const std::int64_t depth = std::ssize(input);
    const Tensors operands{Tensor::of({1, depth}, input, perTensorQuantization(1, 0)),
                           Tensor::of({std::ssize(weights) / depth, depth}, weights, perTensorQuantization(factor, 0))};
    ModelBuilder builder(&tfLiteFormat);
    builder.apply("FULLY_CONNECTED", {builder.input(operands[0].spec()), builder.input(operands[1].spec())});
    RecurrentState state;
    return Executor(builder.build(), {arithmetic}).run({0, 0}, operands, state);
}

TEST(ProductOperators, DoubleRoundingTakesAQuarterUpTwice)
{
    EXPECT_THAT(toIntegers(fullyConnected({1}, {1, 5}, 0.25, {}).outputs[0]), ElementsAre(1, 2));
    EXPECT_THAT(toIntegers(fullyConnected({1}, {1, 5}, 0.25, {Rounding::Single}).outputs[0]), ElementsAre(0, 1));
}

TEST(ProductOperators, LiteRtsDenseLayerRoundsOnceAndAwayFromZero)
{
    // What LiteRT 2.4's reference kernel gives.
    EXPECT_THAT(toIntegers(fullyConnected({1}, {1, 5, 2, -2, -6, -5}, 0.25, {Rounding::LiteRt}).outputs[0]),
                ElementsAre(0, 1, 1, -1, -2, -1));
}

TEST(ProductOperators, PairsSaturateOnlyWhenAskedTo)
{
    // 2 × 255 × 127 stops at 32767, and then 2 × 128 × 127 is taken off.
    EXPECT_THAT(toIntegers(fullyConnected({127, 127}, {127, 127}, 1.0F / 256, {}).outputs[0]), ElementsAre(126));
    EXPECT_THAT(toIntegers(fullyConnected({127, 127}, {127, 127}, 1.0F / 256, {.saturatePairs = true}).outputs[0]),
                ElementsAre(1));
}

TEST(ProductOperators, PairsSaturateBetweenConversionsToo)
{
    ModelBuilder builder(&onnxFormat);
    const auto dequantized = [&](int codes, ElementType type) {
        builder.graph().tensors[codes].quantization = perTensorQuantization(1, 0);
        const int real = builder.tensor();
        builder.node("DequantizeLinear",
                     {codes, builder.constant(floatTensor({}, {1})), builder.constant(Tensor::zeros({type, {}}))},
                     {real});
        return real;
    };
    const int data = dequantized(builder.input({UInt8, {1, 2}}), UInt8);
    const int weights = dequantized(builder.constant(convert(floatTensor({2, 1}, {127, 127}), Int8)), Int8);
    const int sum = builder.apply("MatMul", {data, weights});
    const Tensors inputs{convert(floatTensor({1, 2}, {255, 255}), UInt8)};
    EXPECT_THAT(toDoubles(runModel(builder.build(), inputs)[sum]), ElementsAre(2 * 255 * 127));
    EXPECT_THAT(toDoubles(runModel(builder.build(), inputs, {{.saturatePairs = true}})[sum]), ElementsAre(32767));
}

TEST(ProductOperators, CountWhatTheyClip)
{
    EXPECT_EQ(fullyConnected({100}, {100, -100, -90, 1}, 0.125, {}).clipped, (ClipCounts{2, 1}));
}

TEST(ProductOperators, PackAgainWhenTheWeightsChange)
{
    ModelBuilder builder(&onnxFormat);
    builder.apply("MatMul", {builder.input({Float32, {1}}), builder.input({Float32, {1}})});
    Executor executor(builder.build());
    RecurrentState state;
    for (const float weight : {2.0F, 2.0F, 5.0F}) {
        const Tensors operands{floatTensor({1}, {3}), floatTensor({1}, {weight})};
        EXPECT_THAT(toDoubles(executor.run({0, 0}, operands, state).outputs[0]), ElementsAre(3 * weight));
    }
}

TEST(ProductOperators, BothFormatsGiveOneConvolution)
{
    Draws draw(1);
    const Tensor image = draw.floats({25});
    const Tensor weights = draw.floats({9});
    EXPECT_EQ(toDoubles(tfLiteProduct("CONV_2D", {image.reshaped({1, 5, 5, 1}), weights.reshaped({1, 3, 3, 1})},
                                      strides(2, "SAME"))),
              toDoubles(onnxProduct("Conv", {image.reshaped({1, 1, 5, 5}), weights.reshaped({1, 1, 3, 3})},
                                    {{"strides", Shape{2, 2}}, {"auto_pad", "SAME_UPPER"}})));
}

TEST(ProductOperators, MediaPipesTransposedConvolutionEqualsTheBuiltIn)
{
    Draws draw(2);
    const Tensor image = draw.floats({1, 3, 4, 5});
    const Tensor weights = draw.floats({2, 2, 2, 5});
    const Tensor bias = draw.floats({2});
    EXPECT_EQ(tfLiteProduct("Convolution2DTransposeBias", {image, weights, bias}, strides(2)),
              tfLiteProduct("TRANSPOSE_CONV", {Tensor::of<std::int32_t>({4}, {1, 6, 8, 2}), weights, image, bias},
                            strides(2)));
}

TEST(ProductOperators, BlockwiseWeightsHaveAScaleForEachBlock)
{
    const auto blocks = std::make_shared<const Quantization>(Quantization{{1, 10, 100, 1000}, {0, 0, 0, 0}, 1, 2});
    const Tensor weights =
        convert(Tensor::of<std::int8_t>({2, 4}, {1, 2, 3, 4, -8, 7, 0, 1}), Int4).withQuantization(blocks);
    EXPECT_THAT(toDoubles(tfLiteProduct("FULLY_CONNECTED", {floatTensor({1, 4}, {127, 127, 127, 126.9}), weights})),
                ElementsAre(73 * 127, 900 * 127));
}

TEST(ProductOperators, MatMulNBitsUnpacksLowNibblesFirst)
{
    std::vector<std::uint8_t> codes(16, 0x88);
    codes[0] = 0xA9;
    codes[8] = 0x83;
    std::vector<float> input(17, 1);
    input[1] = 10;
    const Attributes attributes{{"K", 17}, {"N", 1}, {"block_size", 16}};
    Tensors inputs{floatTensor({1, 17}, input), Tensor::of({1, 2, 8}, codes), floatTensor({2}, {1, 100})};
    EXPECT_THAT(toDoubles(onnxProduct("com.microsoft.MatMulNBits", inputs, attributes)), ElementsAre(21 - 500));
    inputs.push_back(Tensor::of<std::uint8_t>({1}, {0x28}));
    EXPECT_THAT(toDoubles(onnxProduct("com.microsoft.MatMulNBits", inputs, attributes)), ElementsAre(21 + 100));

    // At accuracy level 4 the first block of the input has a step of 1, so its 0.6 counts as 1.
    input[0] = 0.6F;
    input[1] = input[16] = 127;
    inputs[0] = floatTensor({1, 17}, input);
    Attributes rounding = attributes;
    rounding.set("accuracy_level", 4);
    EXPECT_THAT(toDoubles(onnxProduct("com.microsoft.MatMulNBits", inputs, rounding)), ElementsAre(1 + 254 + 12700));
}

TEST(ProductOperators, MatMulIntegerTakesZeroPointsByRowAndColumn)
{
    const auto bytes = [](const Shape& shape, const std::vector<std::uint8_t>& values) {
        return Tensor::of(shape, values);
    };
    EXPECT_THAT(toIntegers(onnxProduct("MatMulInteger", {bytes({2, 1}, {5, 7}), bytes({1, 2}, {10, 20}),
                                                         bytes({2}, {4, 5}), bytes({2}, {9, 10})})),
                ElementsAre(1, 10, 2, 20));
}

TEST(ProductOperators, ATransposedInputHasAScaleForEachOfItsColumns)
{
    const Tensors inputs{zeros({0, 2}, UInt8), zeros({0}),           zeros({0, 1, 1}, UInt8),
                         zeros({0, 1}, UInt8), floatTensor({}, {1}), zeros({}, UInt8)};
    EXPECT_THAT(refusalOf([&] { onnxProduct("com.microsoft.QGemm", inputs, {{"transA", 1}}); }),
                HasSubstr("the scale of the input has 0 values, expected 1 or 2"));
}

TEST(ProductOperators, WholeNumbersStayExact)
{
    const std::int64_t large = (std::int64_t{1} << 60) + 1;
    EXPECT_THAT(toIntegers(onnxProduct(
                    "MatMul", {Tensor::of<std::int64_t>({2}, {large, 2}), Tensor::of<std::int64_t>({2}, {1, -3})})),
                ElementsAre(large - 6));
}

TEST(ProductOperators, TakeEmptyMatrices)
{
    EXPECT_THAT(toDoubles(onnxProduct("Gemm", {zeros({1, 0}), zeros({0, 2}), floatTensor({2}, {3, 4})})),
                ElementsAre(3, 4));
    EXPECT_EQ(onnxProduct("MatMul", {zeros({0, 3}), zeros({3, 2})}).shape(), (Shape{0, 2}));
}

TEST(ProductOperators, EinsumContractsTracesAndTransposes)
{
    const Tensor a = floatTensor({2, 2}, {1, 2, 3, 4});
    const auto einsum = [](const std::string& equation, const Tensors& inputs) {
        return toDoubles(onnxProduct("Einsum", inputs, {{"equation", equation}}));
    };
    EXPECT_THAT(einsum("ii", {a}), ElementsAre(5));
    EXPECT_THAT(einsum("ji", {a}), ElementsAre(1, 3, 2, 4));
    EXPECT_THAT(einsum("ij,jk,kl -> li", {a, a, a}), ElementsAre(37, 81, 54, 118));
    EXPECT_THAT(einsum("...j,...j->...", {a, floatTensor({1, 2}, {1, 10})}), ElementsAre(21, 43));
    EXPECT_THAT(refusalOf([&] { einsum("ij->ik", {a}); }), HasSubstr("letter k is repeated, or in no input"));
    EXPECT_THAT(refusalOf([&] { einsum("ijk", {a}); }), HasSubstr("does not fit an input of shape 2×2"));
}

TEST(ProductOperators, RefuseWhatDoesNotFit)
{
    const auto conv = [](const Tensors& inputs, const Attributes& attributes) {
        return refusalOf([&] { tfLiteProduct("CONV_2D", inputs, attributes); });
    };
    const Tensor image = zeros({1, 4, 4, 3});
    const Tensor weights = zeros({2, 3, 3, 3});
    EXPECT_THAT(conv({image, weights}, strides(0)), HasSubstr("#0 CONV_2D: a stride is 0, expected 1 to"));
    EXPECT_THAT(conv({image, zeros({2, 3, 3, 2})}, strides(1)),
                HasSubstr("3 channels, expected a multiple of the weights' 2"));
    EXPECT_THAT(conv({image, zeros({2, 5, 5, 3})}, strides(1)), HasSubstr("spans 5 pixels, but the input has 4"));
    EXPECT_THAT(conv({image, weights, zeros({3})}, strides(1)), HasSubstr("shape 3, expected 2 values"));
    EXPECT_THAT(conv({image, zeros({2, 3, 3, 3}, Int8)}, strides(1)), HasSubstr("int8 without a scale"));
    EXPECT_THAT(refusalOf([] { onnxProduct("MatMul", {zeros({2, 3}), zeros({4, 2})}); }),
                HasSubstr("rows of 3 do not fit columns of 4"));
    EXPECT_THAT(refusalOf([] {
                    onnxProduct("Conv", {zeros({1, 1, 2, 2}), zeros({1, 1, 1, 1})}, {{"pads", Shape(4, 1 << 29)}});
                }),
                HasSubstr("over the limit"));
}

TEST(PoolOperators, TfLiteAveragesRawCodesAwayFromZero)
{
    const QuantizationPtr quantization = perTensorQuantization(0.5, 7);
    Attributes attributes = strides(2, "SAME");
    attributes.set("filter_height", 1);
    attributes.set("filter_width", 2);
    const Tensor input = Tensor::of<std::int8_t>({1, 1, 5, 1}, {1, 2, -1, -2, 9}, quantization);
    EXPECT_THAT(toIntegers(runNode(&tfLiteFormat, "AVERAGE_POOL_2D", {input}, attributes, {input.spec()})[0]),
                ElementsAre(2, -2, 9));
}

TEST(PoolOperators, OnnxCountsPaddingButNotTheOverhangOfCeilMode)
{
    Attributes attributes{{"kernel_shape", Shape{3}}, {"strides", Shape{3}}, {"pads", Shape{1, 0}}, {"ceil_mode", 1}};
    const Tensor input = floatTensor({1, 1, 4}, {2, 4, 6, 8});
    EXPECT_THAT(toDoubles(onnxProduct("AveragePool", {input}, attributes)), ElementsAre(3, 7));
    attributes.set("count_include_pad", 1);
    EXPECT_THAT(toDoubles(onnxProduct("AveragePool", {input}, attributes)), ElementsAre(2, 7));
}

TEST(PoolOperators, MaxUnpoolPutsBackWhatMaxPoolFound)
{
    const Attributes attributes{{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}};
    const Tensors found = runNode(&onnxFormat, "MaxPool", {floatTensor({1, 2, 2, 2}, {1, 9, 3, 4, 5, 6, 8, 7})},
                                  attributes, {{Float32}, {Int64}});
    EXPECT_THAT(toIntegers(found[1]), ElementsAre(1, 6));
    EXPECT_THAT(toDoubles(onnxProduct("MaxUnpool", found, attributes)), ElementsAre(0, 9, 0, 0, 0, 0, 8, 0));
    EXPECT_THAT(refusalOf([&] {
                    onnxProduct("MaxUnpool", {found[0], Tensor::of<std::int64_t>({1, 2, 1, 1}, {0, 8})}, attributes);
                }),
                HasSubstr("an index is 8, expected 0 to 7"));
}

TEST(PoolOperators, AWindowFarLargerThanTheImageCostsNothing)
{
    Attributes attributes = strides(1, "SAME");
    attributes.set("filter_height", 2'000'000'000);
    attributes.set("filter_width", 2'000'000'000);
    EXPECT_THAT(toDoubles(tfLiteProduct("MAX_POOL_2D", {floatTensor({1, 1, 2, 1}, {1, 2})}, attributes)),
                ElementsAre(2, 2));
}

} // namespace
} // namespace layerscope::test
