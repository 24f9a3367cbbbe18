#include "model/tensor/axes.h"
#include "model/tensor/convert.h"
#include "model/tensor/packed.h"
#include "tests/support/model_builder.h"

#include <gmock/gmock.h>

#include <cmath>

namespace layerscope {
namespace {

using enum ElementType;
using test::refusalOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr float infinity = std::numeric_limits<float>::infinity();

TensorSpec perAxisSpec(int axis, std::size_t scales)
{
    return {Int8,
            {2, 3, 4, 5},
            std::make_shared<Quantization>(Quantization{std::vector<float>(scales, 0.5F), Shape(scales, 1), axis})};
}

// The cases of this suite are those measured on Arm NN's TensorUtils.
TEST(ShapeHelpers, ImageShapeTakesItsSizesInOneOrder)
{
    EXPECT_THAT(imageShape({1, 3, 224, 200}, AxisOrder::Nchw), ElementsAre(1, 3, 224, 200));
    EXPECT_THAT(imageShape({1, 3, 224, 200}, AxisOrder::Nhwc), ElementsAre(1, 224, 200, 3));
    EXPECT_EQ(elementCount(imageShape({1, 0, 2, 2}, AxisOrder::Nhwc)), 0);
    EXPECT_EQ(imageSizeOf({1, 224, 200, 3}, AxisOrder::Nhwc), (ImageSize{1, 3, 224, 200}));
    EXPECT_EQ(imageSizeOf({1000}, AxisOrder::Nchw), (ImageSize{1, 1, 1, 1000}));
    EXPECT_THAT(refusalOf([] { axisOrderNamed("7"); }), HasSubstr("expected nchw or nhwc"));
}

TEST(ShapeHelpers, ImageSpecHasATypeAndNoQuantization)
{
    const TensorSpec spec = imageSpec({2, 3, 4, 5}, AxisOrder::Nhwc, UInt8);
    EXPECT_EQ(spec, (TensorSpec{UInt8, {2, 4, 5, 3}}));
    EXPECT_EQ(byteSizeOf(spec), 120);
    EXPECT_EQ(byteSizeOf(imageSpec({2, 3, 4, 5}, AxisOrder::Nchw, BFloat16)), 240);
    EXPECT_THAT(refusalOf([] { imageSpec({1 << 20, 1 << 20, 4, 5}, AxisOrder::Nchw, UInt8); }),
                HasSubstr("over the limit"));
}

TEST(ShapeHelpers, ExpandDimsCountsFromEitherEnd)
{
    const Shape expected[] = {{1, 2, 3, 4}, {2, 1, 3, 4}, {2, 3, 1, 4}, {2, 3, 4, 1}};
    for (int axis = 0; axis < 4; ++axis) {
        EXPECT_EQ(expandDims({2, 3, 4}, axis), expected[axis]);
        EXPECT_EQ(expandDims({2, 3, 4}, axis - 4), expected[axis]);
    }
    EXPECT_THROW(expandDims({2, 3, 4}, 4), Error);
    EXPECT_THROW(expandDims({2, 3, 4}, -5), Error);
    EXPECT_THAT(expandDims({}, 0), ElementsAre(1));
}

TEST(ShapeHelpers, ProductsNeitherWrapNorAbort)
{
    const Shape q{2, 3, 4, 5};
    EXPECT_EQ(elementsBetween(q, 0, 4), 120);
    EXPECT_EQ(elementsBetween(q, 1, 3), 12);
    EXPECT_EQ(elementsBetween(q, 2, 2), 1);
    EXPECT_EQ(elementsBetween({2, 0, 4}, 0, 3), 0);
    EXPECT_EQ(elementsBetween({65536, 65537}, 0, 2), 4295032832);
    EXPECT_THROW(elementsBetween({1LL << 32, 1LL << 32}, 0, 2), Error);
    EXPECT_THROW(elementsBetween(q, 3, 1), Error);
    EXPECT_THROW(elementsBetween(q, 0, 5), Error);
    EXPECT_THAT((Shape{elementsFrom(q, 0), elementsFrom(q, 1), elementsFrom(q, 2), elementsFrom(q, 3)}),
                ElementsAre(120, 60, 20, 5));
    EXPECT_THAT((Shape{elementsAfter(q, 0), elementsAfter(q, 1), elementsAfter(q, 2), elementsAfter(q, 3)}),
                ElementsAre(60, 20, 5, 1));
    EXPECT_THROW(elementsFrom(q, 4), Error);
    EXPECT_THROW(elementsAfter(q, 4), Error);
}

TEST(ShapeHelpers, UnsignedAxisRefusesWhatIsOutside)
{
    EXPECT_THAT((std::vector{unsignedAxis(4, 0), unsignedAxis(4, 3), unsignedAxis(4, -1), unsignedAxis(4, -4)}),
                ElementsAre(0, 3, 3, 0));
    EXPECT_THAT(refusalOf([] { unsignedAxis(4, 4); }), HasSubstr("the axis is 4, expected -4 to 3"));
    EXPECT_THROW(unsignedAxis(4, -5), Error);
}

TEST(ShapeHelpers, PerAxisParamsChecksTheNumberOfScales)
{
    EXPECT_EQ(perAxisParams(perAxisSpec(0, 2)).period, 120);
    EXPECT_EQ(perAxisParams(perAxisSpec(3, 5)).period, 5);
    const TensorSpec spec = perAxisSpec(1, 3);
    EXPECT_EQ(perAxisParams(spec).period, 60);
    EXPECT_THAT(perAxisParams(spec).scales, ElementsAre(0.5F, 0.5F, 0.5F));
    EXPECT_EQ(ScaleIndexer(*spec.quantization, spec.shape)(47), 2);
    EXPECT_THAT(refusalOf([] { perAxisParams(perAxisSpec(2, 2)); }), HasSubstr("2 scales along axis 2, expected 4"));
    EXPECT_THAT(refusalOf([] { perAxisParams(perAxisSpec(0, 1)); }), HasSubstr("no scales along an axis"));
}

TEST(ShapeHelpers, PositionsGoBothWays)
{
    EXPECT_EQ(elementAt({2, 3, 4, 5}, parseIntegers("[0, 2, 1, 2]")), 47);
    EXPECT_EQ(positionText(positionOf({2, 3, 4, 5}, 47)), "[0, 2, 1, 2]");
    EXPECT_THAT(parseIntegers("1×3x8"), ElementsAre(1, 3, 8));
    EXPECT_THAT(refusalOf([] { elementAt({2, 3}, {1, 3}); }), HasSubstr("index 3 on axis 1, expected 0 to 2"));
    EXPECT_THROW(parseIntegers("1,two"), Error);
}

TEST(SmallFloats, BFloat16IsWrittenBothWays)
{
    constexpr std::uint32_t vectors[][3] = {
        {0x3F800000, 0x3F80, 0x3F80}, {0x3F807FFF, 0x3F80, 0x3F80}, {0x3F808000, 0x3F80, 0x3F80},
        {0x3F808001, 0x3F80, 0x3F81}, {0x3F818000, 0x3F81, 0x3F82}, {0x3DCCCCCD, 0x3DCC, 0x3DCD},
        {0x40490FDB, 0x4049, 0x4049}, {0xBF80FFFF, 0xBF80, 0xBF81}, {0x3FFFFFFF, 0x3FFF, 0x4000},
        {0x7F7F7FFF, 0x7F7F, 0x7F7F}, {0x7F7FFFFF, 0x7F7F, 0x7F80}, {0x7F800000, 0x7F80, 0x7F80},
        {0x80000000, 0x8000, 0x8000}, {0x00008000, 0x0000, 0x0000}, {0x00008001, 0x0000, 0x0001},
        {0x000116C2, 0x0001, 0x0001}, {0x007FFFFF, 0x007F, 0x0080}, {0x7FC00000, 0x7FC0, 0x7FC0},
        {0x7FA00000, 0x7FC0, 0x7FC0}, {0x7F800001, 0x7FC0, 0x7FC0}, {0xFFFFFFFF, 0x7FC0, 0xFFC0}};
    for (const auto& [bits, truncated, nearest] : vectors) {
        EXPECT_EQ(toBFloat16Truncated(std::bit_cast<float>(bits)), truncated) << std::hex << bits;
        EXPECT_EQ(toBFloat16Nearest(std::bit_cast<float>(bits)), nearest) << std::hex << bits;
    }
}

TEST(SmallFloats, EveryBFloat16PatternSurvivesAndRoundsAtItsMidpoint)
{
    for (std::uint32_t bits = 0; bits < 0x10000; ++bits) {
        const float value = fromBFloat16(bits);
        const bool isNan = (bits & 0x7FFF) > 0x7F80;
        ASSERT_EQ(std::isnan(value), isNan) << bits;
        ASSERT_EQ(toBFloat16Truncated(value), isNan ? 0x7FC0 : bits);
        ASSERT_EQ(toBFloat16Nearest(value), isNan ? (bits & 0x8000) | 0x7FC0 : bits);
        if (!std::isfinite(value))
            continue;
        const auto between = [bits](std::uint32_t low) { return std::bit_cast<float>(bits << 16 | low); };
        ASSERT_EQ(toBFloat16Truncated(between(0xFFFF)), bits);
        ASSERT_EQ(toBFloat16Nearest(between(0x7FFF)), bits);
        ASSERT_EQ(toBFloat16Nearest(between(0x8000)), bits + bits % 2);
        ASSERT_EQ(toBFloat16Nearest(between(0x8001)), bits + 1);
    }
}

TEST(SmallFloats, EveryPatternOfTheOtherTypesSurvivesAndTiesGoToEven)
{
    for (const ElementType type :
         {Float16, Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ, Float4E2M1, Float8E8M0}) {
        for (int bits = 0; bits < 1 << bitsOf(type); ++bits) {
            const float value = decodeSmallFloat(type, bits);
            const std::uint16_t again = encodeSmallFloat(type, value, Overflow::NonFinite);
            ASSERT_TRUE(std::isnan(value) ? std::isnan(decodeSmallFloat(type, again)) : again == bits)
                << nameOf(type) << ' ' << bits;
            const float next =
                bits + 1 < 1 << (bitsOf(type) - 1) && type != Float8E8M0 ? decodeSmallFloat(type, bits + 1) : infinity;
            if (std::isfinite(next)) {
                ASSERT_EQ(encodeSmallFloat(type, (value + next) / 2), bits + bits % 2) << nameOf(type) << ' ' << bits;
            }
        }
    }
}

TEST(SmallFloats, EachTypeEndsAtItsPublishedLargestValue)
{
    const auto through = [](ElementType type, float value, Overflow overflow) {
        return decodeSmallFloat(type, encodeSmallFloat(type, value, overflow));
    };
    EXPECT_EQ(through(Float8E4M3FN, 1e9F, Overflow::Saturate), 448);
    EXPECT_EQ(through(Float8E4M3FNUZ, -1e9F, Overflow::Saturate), -240);
    EXPECT_EQ(through(Float8E5M2, infinity, Overflow::Saturate), 57344);
    EXPECT_EQ(through(Float8E5M2FNUZ, 1e9F, Overflow::Saturate), 57344);
    EXPECT_EQ(through(Float4E2M1, 1e9F, Overflow::NonFinite), 6);
    EXPECT_EQ(through(Float8E5M2, 1e9F, Overflow::NonFinite), infinity);
    EXPECT_TRUE(std::isnan(through(Float8E4M3FN, 1e9F, Overflow::NonFinite)));
    EXPECT_EQ(decodeSmallFloat(Float16, 0x7BFF), 65504);
    EXPECT_EQ(decodeSmallFloat(Float8E4M3FN, 1), 0x1p-9F);
    EXPECT_EQ(encodeSmallFloat(Float8E4M3FNUZ, -0.0F), 0);
}

TEST(Converting, CastsCutTowardZeroAndWrap)
{
    EXPECT_THAT(toIntegers(convert(Tensor::of<float>({5}, {1.9F, -1.9F, 200, NAN, infinity}), Int8)),
                ElementsAre(1, -1, -56, 0, 127));
    EXPECT_THAT(toIntegers(convert(Tensor::of<std::int32_t>({4}, {7, 8, -9, 16}), Int4)), ElementsAre(7, -8, 7, 0));
    EXPECT_THAT(toIntegers(convert(Tensor::of<float>({3}, {0, 0.25F, NAN}), Bool)), ElementsAre(0, 1, 1));
    EXPECT_THAT(toDoubles(convert(Tensor::of<float>({1}, {0.1F}), BFloat16)), ElementsAre(0.10009765625));
    EXPECT_THROW(convert(Tensor::zeros({Complex64, {1}}), Float32), Error);
}

TEST(Converting, FourBitCodesArePackedLowBitsFirst)
{
    const Tensor codes = convert(Tensor::of<std::int8_t>({3}, {1, -2, -8}), Int4);
    EXPECT_EQ(packedBytes(codes), "\xE1\x08");
    EXPECT_EQ(fromPackedBytes(codes.spec(), "\xE1\x08"), codes);
}

TEST(Converting, QuantizingRoundsTiesAsEachFormatDoes)
{
    const Tensor real = Tensor::of<float>({6}, {0.25F, 0.75F, -0.25F, 1000, -infinity, NAN});
    const QuantizationPtr half = perTensorQuantization(0.5F, 3);
    EXPECT_THAT(toIntegers(quantize(real, Int8, half, Ties::AwayFromZero)), ElementsAre(4, 5, 2, 127, -128, 3));
    EXPECT_THAT(toIntegers(quantize(real, UInt4, half, Ties::ToEven)), ElementsAre(3, 5, 3, 15, 0, 3));
    EXPECT_EQ(storeAs(real, {Float16}, Ties::ToEven).type(), Float16);
}

TEST(Converting, RealValuesFollowScalesAlongAnAxisAndInBlocks)
{
    const auto codesWith = [](Quantization quantization) {
        return Tensor::of<std::int8_t>({2, 3}, {1, 2, 3, 4, 5, 6},
                                       std::make_shared<Quantization>(std::move(quantization)));
    };
    const Tensor perColumn = codesWith({{1, 10, 100}, {0, 1, 2}, 1});
    EXPECT_THAT(toDoubles(realValues(perColumn)), ElementsAre(1, 10, 100, 4, 40, 400));
    EXPECT_EQ(storedValueAt(perColumn, 4), 5);
    EXPECT_EQ(realValueAt(perColumn, 4), 40);
    EXPECT_EQ(quantize(realValues(perColumn), Int8, perColumn.quantization(), Ties::ToEven), perColumn);
    EXPECT_THAT(toDoubles(realValues(codesWith({{1, 2, 3, 4}, {0, 0, 0, 0}, 1, 2}))), ElementsAre(1, 2, 6, 12, 15, 24));
    EXPECT_THROW(realValueAt(perColumn, 6), Error);
}

} // namespace
} // namespace layerscope
