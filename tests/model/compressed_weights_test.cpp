#include "model/formats/tflite/format.h"
#include "model/formats/tflite/micro/compressed_weights.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace layerscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Bytes = std::vector<std::uint8_t>;
using enum ElementType;

/// `fields` are the header's bytes 5 and 6.
std::vector<double> decoded(const TensorSpec& spec, std::uint8_t method, const Bytes& fields, const Bytes& table,
                            const Bytes& encoded)
{
    Bytes description{method, 1, 0, 0, 1, fields[0], fields[1]};
    description.resize(16 + table.size());
    std::copy(table.begin(), table.end(), description.begin() + 16);
    ModelBuilder builder(&tfLiteFormat);
    const int output = builder.tensor(spec.type, spec.quantization);
    builder.graph().tensors[output].shape = spec.shape;
    builder.node("TFLM_DECODE",
                 {builder.constant(Tensor::of({std::ssize(encoded)}, encoded)),
                  builder.constant(Tensor::of({std::ssize(description)}, description))},
                 {output});
    tfl::addDecodedWeights(builder.graph());
    return toDoubles(builder.graph().tensors[output].constantValue());
}

QuantizationPtr twoChannels(int axis)
{
    return std::make_shared<const Quantization>(Quantization{{1, 1}, {5, 6}, axis});
}

TEST(CompressedWeights, EachChannelHasItsOwnTable)
{
    const Bytes table{10, 11, 12, 20, 21, 22};
    EXPECT_THAT(decoded({Int8, {2, 2}, twoChannels(0)}, 0, {3, 3}, table, {0b000'010'00, 0b1'000'0000}),
                ElementsAre(10, 12, 21, 20));
    EXPECT_THAT(decoded({Int8, {2, 2}, twoChannels(1)}, 0, {2, 3}, table, {0b00'10'01'00}),
                ElementsAre(10, 22, 11, 20));
    EXPECT_THAT(decoded({Int16, {2}}, 0, {1, 2}, {1, 1, 0xFF, 0xFF}, {0b1'0'000000}), ElementsAre(-1, 257));
}

TEST(CompressedWeights, PrunedValuesAreTheZeroPoint)
{
    EXPECT_THAT(decoded({Int8, {2, 2}, twoChannels(0)}, 2, {0, 0}, {9, 0xFE}, {0b0110'0000}), ElementsAre(5, 9, -2, 6));
}

TEST(CompressedWeights, HuffmanCodesLeadThroughTables)
{
    // 0 is 7, 10 is 8, 110 is 9 and 111 is -1. The first table takes two bits, and its last entry leads to one more.
    const Bytes table{7, 0x88, 7, 0x88, 8, 0x90, 1, 0x00, 9, 0x88, 0xFF, 0x88};
    EXPECT_THAT(decoded({Int8, {5}}, 1, {0x10, 0}, table, {0b0'111'10'11, 0b0'0'000000}), ElementsAre(7, -1, 8, 9, 7));
}

TEST(CompressedWeights, DamageIsNamed)
{
    EXPECT_THAT(refusalOf([] { decoded({Int8, {1}}, 0, {2, 4}, {1, 2}, {0xC0}); }),
                HasSubstr("entry 3 of a table of 2"));
    EXPECT_THAT(refusalOf([] { decoded({Int8, {3}}, 0, {4, 1}, {1}, {0}); }), HasSubstr("end before its last value"));
    EXPECT_THAT(refusalOf([] { decoded({Int8, {1}}, 127, {0, 0}, {}, {0}); }), HasSubstr("its method is 127"));
}

} // namespace
} // namespace layerscope::test
