#include "engine/input/open_inputs.h"
#include "model/files/npy.h"
#include "model/files/zip_archive.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/onnx_bytes.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using enum ElementType;

ModelPtr modelTaking(const std::vector<TensorSpec>& specs)
{
    ModelBuilder builder(Format::TfLite);
    for (const TensorSpec& spec : specs) {
        const int index = builder.input(spec);
        builder.graph().tensors[index].name = std::string(1, static_cast<char>('a' + index));
        builder.graph().tensors[index].declaredShape = spec.shape;
    }
    return builder.build();
}

class Inputs : public testing::Test {
protected:
    std::string saved(const std::string& name, const std::string& bytes) const
    {
        writeFile(scratch / name, bytes);
        return (scratch / name).string();
    }

    InputSet open(const TensorSpec& spec, const std::string& name, const std::string& bytes) const
    {
        return openInputs(modelTaking({spec}), {.arguments = {saved(name, bytes)}});
    }

    std::vector<double> fed(const TensorSpec& spec, const std::string& name, const std::string& bytes) const
    {
        return toDoubles(open(spec, name, bytes).load(0).tensors[0]);
    }

    ScratchFolder scratch;
    const TensorSpec codes{Int8, {1, 2}, perTensorQuantization(0.5, 1)};
};

TEST_F(Inputs, FloatsAreQuantizedAndKeptForTheReference)
{
    const Sample sample = open(codes, "x.npy", npyBytes(Tensor::of<double>({2}, {0.25, -1}))).load(0);
    EXPECT_EQ(sample.tensors[0], Tensor::of<std::int8_t>({1, 2}, {2, -1}));
    EXPECT_THAT(toDoubles(sample.real[0]), ElementsAre(0.25, -1));
}

TEST_F(Inputs, AMisfitIsRefusedWithBothSides)
{
    EXPECT_THAT(refusalOf([&] { open(codes, "x.npy", npyBytes(Tensor::zeros({Int8, {2, 1}}))); }),
                AllOf(HasSubstr("x.npy"), HasSubstr("2×1"), HasSubstr("input \"a\" (int8 1×2)")));
    EXPECT_THAT(refusalOf([&] { open(codes, "x.npy", npyBytes(Tensor::zeros({UInt8, {1, 2}}))); }),
                HasSubstr("uint8 1×2 does not fit"));
    EXPECT_THAT(refusalOf([&] { open(codes, "x.bin", "abc"); }), AllOf(HasSubstr("3 bytes"), HasSubstr("takes 2")));
    EXPECT_THAT(refusalOf([&] { open({Float32, {2, 3}}, "x.csv", "1,2\n3,4\n5,6\n"); }), HasSubstr("a table of 3×2"));
}

TEST_F(Inputs, ScalarsAndEmptyArraysWork)
{
    EXPECT_THAT(fed({Int32, {}}, "x.npy", npyBytes(Tensor::of<std::int64_t>({}, {7}))), ElementsAre(7));
    EXPECT_THAT(fed({Float32, {0, 3}}, "x.npy", npyBytes(Tensor::zeros({Float32, {0, 3}}))), testing::IsEmpty());
}

TEST_F(Inputs, FilesWithoutATypeTakeTheInputs)
{
    EXPECT_THAT(fed(codes, "x.bin", "\3\4"), ElementsAre(3, 4));
    EXPECT_THAT(fed(codes, "x.csv", "3,4"), ElementsAre(3, 4));
    EXPECT_THAT(fed(codes, "x.csv", "1.5,2"), ElementsAre(4, 5));
    EXPECT_THAT(fed({Float32, {2}}, "x.csv", "value\n0,5\n2\n"), ElementsAre(0.5, 2));
    EXPECT_THAT(fed({Float32, {2}}, "x.pb", onnx_bytes::floats("x", {1, 2})), ElementsAre(1, 2));
    EXPECT_THAT(open(codes, "x.csv", "1,2\n3,4\n").names, ElementsAre("x.csv, row 1", "x.csv, row 2"));
}

TEST_F(Inputs, AreMatchedByNameOrOrder)
{
    const ModelPtr model = modelTaking({{Float32, {}}, {Float32, {}}, {Float32, {}}});
    const auto scalar = [](float value) { return npyBytes(Tensor::of<float>({}, {value})); };
    const std::string archive = saved("two.npz", zipBytes({{"c.npy", scalar(3)}, {"b.npy", scalar(2)}}));
    const Sample sample = openInputs(model, {.arguments = {archive, "a=" + saved("one.npy", scalar(1))}}).load(0);
    for (int position = 0; position < 3; ++position)
        EXPECT_THAT(toDoubles(sample.tensors[position]), ElementsAre(position + 1));
    EXPECT_THAT(openInputs(model, {.arguments = {archive}}).assumptions,
                ElementsAre(HasSubstr("\"a\" (float32 scalar) is seeded noise")));
    EXPECT_THAT(refusalOf([&] { openInputs(model, {.arguments = {"d=one.npy"}}); }),
                HasSubstr("the inputs are a, b, c"));
}

TEST_F(Inputs, AFolderIsADataSetThatMayHaveBadFiles)
{
    saved("frame1.bin", "bad");
    saved("frame10.bin", "\5\6");
    saved("frame9.bin", "\3\4");
    saved("notes.md", "words");
    const InputSet inputs = openInputs(modelTaking({codes}), {.arguments = {scratch.path().string()}});
    EXPECT_THAT(inputs.names, ElementsAre("frame1.bin", "frame9.bin", "frame10.bin"));
    EXPECT_THAT(toDoubles(inputs.load(2).tensors[0]), ElementsAre(5, 6));
    EXPECT_THAT(refusalOf([&] { inputs.load(0); }), HasSubstr("frame1.bin"));
}

TEST_F(Inputs, NoiseFollowsItsSeed)
{
    const auto noise = [](std::uint32_t seed) {
        return openInputs(modelTaking({{Float32, {8}}}), {.seed = seed}).load(0).tensors;
    };
    EXPECT_EQ(noise(0), noise(0));
    EXPECT_NE(noise(0), noise(1));
}

InputSet openPicture(const TensorSpec& spec, const Picture& picture, const ImageChoices& choices = {})
{
    return openInputs(modelTaking({spec}),
                      {.arguments = {"x.png"}, .image = choices, .readPicture = [=](const Path&) { return picture; }});
}

std::vector<double> pixelsFed(const TensorSpec& spec, const Picture& picture, const ImageChoices& choices = {})
{
    return toDoubles(openPicture(spec, picture, choices).load(0).tensors[0]);
}

Picture greyRow(const std::vector<std::uint8_t>& greys)
{
    Picture picture{static_cast<int>(greys.size()), 1};
    for (const std::uint8_t grey : greys)
        picture.pixels.insert(picture.pixels.end(), 3, grey);
    return picture;
}

TEST(Pictures, AreResizedAsPillowAndOpenCvDo)
{
    const Picture row = greyRow({0, 70, 140, 210});
    const TensorSpec two{UInt8, {1, 1, 2, 1}};
    EXPECT_THAT(pixelsFed(two, row), ElementsAre(50, 160));
    EXPECT_THAT(pixelsFed(two, row, {.resampling = Resampling::Bilinear}), ElementsAre(35, 175));
    EXPECT_THAT(pixelsFed(two, row, {.resampling = Resampling::Nearest}), ElementsAre(70, 210));
    EXPECT_THAT(pixelsFed(two, row, {.fit = Fit::Crop}), ElementsAre(70, 140));
    EXPECT_THAT(pixelsFed({UInt8, {1, 3, 2, 1}}, greyRow({1, 2}), {.fit = Fit::Letterbox}),
                ElementsAre(114, 114, 1, 2, 114, 114));
}

TEST(Pictures, FollowTheLayoutAndColourOrder)
{
    const Picture two{2, 1, {10, 20, 30, 40, 50, 60}};
    const Normalization own{{10, 0, 0}, {1, 2, 10}};
    EXPECT_THAT(pixelsFed({UInt8, {1, 3, 1, 2}}, two), ElementsAre(10, 40, 20, 50, 30, 60));
    EXPECT_THAT(pixelsFed({Float32, {1, 1, 2, 3}}, two, {.colours = Colours::Bgr, .normalization = own}),
                ElementsAre(3, 10, 0, 6, 25, 30));
    EXPECT_THAT(pixelsFed({UInt8, {1, 1, 2, 1}}, two), ElementsAre(18, 48));
    EXPECT_THAT(refusalOf([&] { pixelsFed({Float32, {1, 640}}, two); }),
                HasSubstr("does not have the rows and columns"));
}

TEST(Pictures, AreNormalizedToSuitTheQuantizedRange)
{
    const Picture row = greyRow({0, 200});
    EXPECT_THAT(pixelsFed({UInt8, {1, 1, 2, 1}, perTensorQuantization(1.0F / 128, 128)}, row), ElementsAre(0, 200));
    EXPECT_THAT(pixelsFed({Int8, {1, 1, 2, 1}, perTensorQuantization(1.0F / 255, -128)}, row), ElementsAre(-128, 72));
    EXPECT_THAT(openPicture({Int8, {1, 2, 2, 3}, perTensorQuantization(0.0186F, -14)}, row).assumptions,
                Contains(HasSubstr("\"imagenet\" best fits")));
    EXPECT_THAT(
        openPicture({Int8, {1, 2, 2, 3}, perTensorQuantization(0.0186F, -14)}, row, {.normalization = Normalization()})
            .assumptions,
        Contains(HasSubstr("are clipped")));
}

} // namespace
} // namespace layerscope::test
