#include "engine/input/open_inputs.h"
#include "model/files/npy.h"
#include "model/files/zip_archive.h"
#include "model/formats/tflite/format.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/onnx_bytes.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

#include <cmath>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using enum ElementType;

ModelPtr modelTaking(const std::vector<TensorSpec>& specs)
{
    ModelBuilder builder(&tfLiteFormat);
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
    EXPECT_THAT(inputs.names, ElementsAre("frame9.bin", "frame10.bin"));
    EXPECT_THAT(toDoubles(inputs.load(1).tensors[0]), ElementsAre(5, 6));
    EXPECT_THAT(inputs.files[1], ElementsAre(scratch / "frame10.bin"));
    ASSERT_EQ(inputs.unreadable.size(), 1);
    EXPECT_EQ(inputs.unreadable[0].file, scratch / "frame1.bin");
    EXPECT_THAT(inputs.assumptions, Contains(HasSubstr("skipped frame1.bin: 3 bytes")));
}

TEST_F(Inputs, PairedFoldersStayPairedPastABadFile)
{
    for (const char* folder : {"a", "b"}) {
        makeFolder(scratch / folder);
        for (const char index : {'1', '2', '3'})
            saved(fmt::format("{}/{}.bin", folder, index), {index, index});
    }
    saved("b/2.bin", "bad");
    const InputSet inputs =
        openInputs(modelTaking({codes, codes}), {.arguments = {pathText(scratch / "a"), pathText(scratch / "b")}});
    EXPECT_THAT(inputs.names, ElementsAre("1.bin", "3.bin"));
    EXPECT_EQ(inputs.load(1).tensors[0], inputs.load(1).tensors[1]);
}

TEST_F(Inputs, ResultsArePassedOverOnlyInATestCaseOrACapture)
{
    for (const char* name :
         {"plain/device_cam1.bin", "plain/expected_rain.bin", "plain/output_0001.bin", "case/input_0.bin",
          "case/output_0.bin", "case/expected_0.bin", "capture/input_0.bin", "capture/t3.bin", "capture/trace.json"}) {
        makeFolder((scratch / name).parent_path());
        saved(name, "\1\2");
    }
    EXPECT_THAT(openInputs(modelTaking({codes}), {.arguments = {pathText(scratch.path())}}).names,
                ElementsAre("capture/input_0.bin", "case/input_0.bin", "plain/device_cam1.bin",
                            "plain/expected_rain.bin", "plain/output_0001.bin"));
}

TEST_F(Inputs, LinksAreFollowedButNotInCircles)
{
    makeFolder(scratch / "set");
    makeFolder(scratch / "cats");
    saved("cats/caf\xE9.bin", "\1\2");
    saved("neighbour.bin", "\1\2");
    create_directory_symlink(scratch / "cats", scratch / "set/cat");
    create_directory_symlink(scratch / "set", scratch / "cats/back");
    create_directory_symlink(scratch.path(), scratch / "set/up");
    create_symlink(scratch / "nothing", scratch / "set/gone.bin");
    const InputSet inputs = openInputs(modelTaking({codes}), {.arguments = {pathText(scratch / "set")}});
    EXPECT_THAT(inputs.names, ElementsAre("cat/caf\xE9.bin"));
    EXPECT_THAT(inputs.assumptions, Contains("skipped gone.bin: no such file"));
}

TEST_F(Inputs, AStackedArrayIsADataSet)
{
    const std::string stack = npyBytes(Tensor::of<float>({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8}));
    const InputSet rows = open({Float32, {1, 2}}, "x.npy", stack);
    EXPECT_THAT(rows.names, ElementsAre("x.npy, row 1", "x.npy, row 2", "x.npy, row 3", "x.npy, row 4"));
    EXPECT_EQ(rows.load(2).tensors[0], Tensor::of<float>({1, 2}, {5, 6}));
    EXPECT_THAT(toDoubles(open({Float32, {2, 2}}, "x.npy", stack).load(1).tensors[0]), ElementsAre(5, 6, 7, 8));
    saved("y.npy", stack);
    EXPECT_EQ(openInputs(modelTaking({{Float32, {2}}}), {.arguments = {pathText(scratch.path())}}).names.size(), 8);
    EXPECT_EQ(open({UInt8, {1, 4, 4, 1}}, "digits.npy", npyBytes(Tensor::zeros({UInt8, {5, 4, 4}}))).names.size(), 5);
}

TEST_F(Inputs, AnOpenBatchTakesAFewRowsButNotADataSet)
{
    const auto model = std::make_shared<Model>(*modelTaking({{Float32, {1, 2}}}));
    model->graphs[0].tensors[0].declaredShape = Shape{openDimension, 2};
    const auto samplesIn = [&](std::int64_t rows) {
        return openInputs(model, {.arguments = {saved("x.npy", npyBytes(Tensor::zeros({Float32, {rows, 2}})))}})
            .names.size();
    };
    EXPECT_EQ(samplesIn(32), 1);
    EXPECT_EQ(samplesIn(33), 33);
}

TEST_F(Inputs, AnArchiveMayHoldOtherThings)
{
    std::string text = npyBytes(Tensor::zeros({Int32, {3}}));
    text.replace(text.find("<i4"), 3, "<U1");
    const std::string stack = npyBytes(Tensor::zeros({Float32, {3, 2}}));
    const ArchiveFile answers{"y_test.npy", npyBytes(Tensor::zeros({Int64, {3}}))};
    const TensorSpec row{Float32, {1, 2}};
    EXPECT_EQ(open(row, "x.npz", zipBytes({{"names.npy", text}, {"x_test.npy", stack}, answers})).names.size(), 3);
    EXPECT_THAT(refusalOf([&] { open(row, "x.npz", zipBytes({{"x_train.npy", stack}, {"x_test.npy", stack}})); }),
                HasSubstr("2 of them fit the input; it has x_train (3×2), x_test (3×2)"));
    EXPECT_THAT(refusalOf([&] { open(row, "x.npz", zipBytes({{"a.npy", text}, {"x.npy", stack}})); }),
                HasSubstr("<U1"));
}

TEST_F(Inputs, ARowOfColumnNumbersIsDataOnlyWhereItMustBe)
{
    EXPECT_THAT(fed({Float32, {1, 2}}, "x.csv", "0,1\n0.5,0.25\n"), ElementsAre(0.5, 0.25));
    EXPECT_THAT(fed({Float32, {2, 2}}, "x.csv", "0,1\n0.5,0.25\n"), ElementsAre(0, 1, 0.5, 0.25));
}

TEST_F(Inputs, NanIsReportedWhereverItIs)
{
    EXPECT_THAT(open(codes, "x.npy", npyBytes(Tensor::of<float>({3, 2}, {1, 2, 3, NAN, NAN, INFINITY}))).assumptions,
                Contains(HasSubstr("x.npy holds 2 NaN values and 1 infinite value, the first in row 2")));
}

TEST_F(Inputs, NoiseFollowsItsSeed)
{
    const auto noise = [](std::uint32_t seed) {
        return openInputs(modelTaking({{Float32, {8}}}), {.seed = seed}).load(0).tensors;
    };
    EXPECT_EQ(noise(0), noise(0));
    EXPECT_NE(noise(0), noise(1));
}

TEST_F(Inputs, APictureKeepsAllItsSixteenBits)
{
    const ImageChoices unit{.normalization = Normalization{{0}, {255}}};
    const InputSet inputs = openInputs(modelTaking({{Float32, {1, 1, 2, 1}}}),
                                       {.arguments = {saved("depth.pgm", "P2 2 1 65535\n100 40000\n")}, .image = unit});
    EXPECT_THAT(toDoubles(inputs.load(0).tensors[0]),
                ElementsAre(testing::DoubleNear(100 / 65535.0, 1e-7), testing::DoubleNear(40000 / 65535.0, 1e-7)));
}

InputSet openPicture(const TensorSpec& spec, const Picture& picture, const ImageChoices& choices = {})
{
    const ScratchFolder scratch;
    writeFile(scratch / "x.ppm", fmt::format("P6 {} {} 255\n", picture.width, picture.height) +
                                     std::string(picture.pixels.begin(), picture.pixels.end()));
    return openInputs(modelTaking({spec}), {.arguments = {pathText(scratch / "x.ppm")}, .image = choices});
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

TEST(Pictures, ThatTheInputClipsAreNoted)
{
    const Picture row = greyRow({0, 200});
    EXPECT_THAT(
        openPicture({Int8, {1, 2, 2, 3}, perTensorQuantization(0.0186F, -14)}, row, {.normalization = Normalization()})
            .assumptions,
        Contains(HasSubstr("are clipped")));
}

} // namespace
} // namespace layerscope::test
