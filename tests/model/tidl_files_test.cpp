#include "model/files/tidl_trace.h"
#include "model/formats/onnx/format.h"
#include "model/tidl/tidl_artifacts.h"
#include "model/tidl/tidl_io_file.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope {
namespace {

using test::refusalOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view drawing = R"(<svg><g class="graph"><!-- Layer 9: TIDL_Comment "no" -->
<g class="node"><title>Layer 3: TIDL_ConvolutionLayer &quot;cut&quot;
 &#160;kernelH/W=[3,3] padH/W=[7,7]
 &#160;Space: MSMC
 &#160;Outputs:
 &#160;[5] numDim=6 dims=[1,1,1,512,20,20] &#160;dynDimMask=[0,0,0,0,1,1] &#160;elementType=TIDL_SignedShort
 &#160;padH/W=[1,0] batchPadH/W=[0,0] numBatchH/W=[1,1] pitch=[245760,245760,245760,480,20]
 &#160;dataQ=0 roundBits=&#45;1
 &#160;min/maxValue=(0,0) min/maxTensorValue=(&#45;1.000000,3.000000)
 &#160;tensorScale=64.000000
 &#160;tensorZeroPoint=&#45;64
</title></g><g class="edge"><title>Layer 3: TIDL_ConvolutionLayer "edge"</title></g></g></svg>)";

TEST(TidlFiles, ReadsADrawingWithItsNames)
{
    const test::ScratchFolder folder;
    makeFolder(folder / "tempDir");
    writeFile(folder / "tempDir/subgraph_0_tidl_net.bin.svg", drawing);
    writeFile(folder / "tempDir/subgraph_0_tidl_net.bin.layer_info.txt", "\xEF\xBB\xBF"
                                                                         "3 5 block/cut \r\n4 5 again \r\n");
    writeFile(folder / "subgraph_0_tidl_io_1.bin", "short");
    ASSERT_TRUE(isTidlArtifacts(folder.path()));

    const TidlArtifacts artifacts = readTidlArtifacts(folder.path());
    EXPECT_EQ(artifacts.layers, 1);
    EXPECT_THAT(artifacts.notes, ElementsAre(HasSubstr("5 bytes, expected 37272")));
    const TidlBuffer* buffer = artifacts.find("block/cut");
    ASSERT_NE(buffer, nullptr);
    EXPECT_EQ(buffer->space, "MSMC");
    EXPECT_EQ(BufferMap(*buffer->layout).summary(), "planar, pad 0×1 · line pitch 20 · channel pitch 480");
    EXPECT_EQ(*buffer->params.quantization(), *perTensorQuantization(1.0F / 64, -64));
    EXPECT_EQ(buffer->params[TidlField::RoundBits].integer(), -1);
    EXPECT_EQ(buffer->params[TidlField::DynDimMask].integer(), 0x30);
    EXPECT_EQ(buffer->params.sourceText(TidlField::DataQ), "file, retired");
    EXPECT_THAT(refusalOf([&] { readTidlArtifacts(folder / "subgraph_0_tidl_io_1.bin"); }),
                HasSubstr("tidl_io_1.bin: 5 bytes"));
    writeFile(folder / "cut_tidl_net.bin.svg", drawing.substr(0, 200));
    EXPECT_THAT(refusalOf([&] { readTidlArtifacts(folder / "cut_tidl_net.bin.svg"); }), HasSubstr("not valid SVG"));
}

TEST(TidlFiles, FindsTheNamesInTheIoFileOfEachRelease)
{
    const test::ScratchFolder folder;
    for (const auto& [size, input, output] : {std::tuple(37272, 2584, 20504),
                                              {93976, 2840, 26392},
                                              {187928, 5656, 52760},
                                              {375832, 11288, 105496},
                                              {94616, 2840, 26520},
                                              {189208, 5656, 53016},
                                              {378392, 11288, 106008}}) {
        std::string bytes(size, '\0');
        bytes[0] = bytes[4] = 1;
        bytes.replace(input, 2, "in").replace(output, 3, "out");
        writeFile(folder / "a_tidl_io_1.bin", bytes);
        const TidlArtifacts artifacts = readTidlArtifacts(folder / "a_tidl_io_1.bin");
        ASSERT_EQ(artifacts.buffers.size(), 2);
        EXPECT_EQ(artifacts.buffers[0].name + " " + artifacts.buffers[1].name, "in out");
    }
}

TEST(TidlFiles, AnOutputMayBeBooleanOrOfAnUnknownType)
{
    constexpr std::size_t outputTypes = 26520 - 2 * 128 * 4;
    std::string bytes(94616, '\0');
    bytes[4] = 2;
    bytes[outputTypes] = 9;
    bytes[outputTypes + 4] = 77;
    const std::vector<TidlBuffer> buffers = decodeTidlIoFile(bytes);
    EXPECT_EQ(buffers.at(0).layout.value().type, ElementType::Bool);
    EXPECT_EQ(buffers.at(0).params.text(TidlField::ElementType), "9 (TIDL_Bool)");
    EXPECT_FALSE(buffers.at(1).layout);
}

TEST(TidlFiles, ASizeInATracesNameMayHaveMoreDigits)
{
    const test::ScratchFolder folder;
    writeFile(folder / "a_tidl_net.bin.layer_info.txt", "1 12345 scores \n");
    test::ModelBuilder builder(&onnxFormat);
    const int scores = builder.input({ElementType::Float32, {1, 100001}});
    builder.graph().tensors[scores].name = "scores";
    for (const char* sizes : {"00001_00001_100001x00001", "0001_0001_00001_100001_00001x00001"}) {
        const Path file = folder / fmt::format("tidl_trace12345_{}_float.bin", sizes);
        writeFile(file, std::string(400004, '\0'));
        EXPECT_EQ(readTidlTrace({&file, 1}, *builder.build(), folder.path()).trace.find(scores).count(), 100001);
    }
}

TEST(TidlFiles, MidasOpensWithItsKnownFigures)
{
    SKIP_WITHOUT_CORPUS();
    const TidlArtifacts artifacts = readTidlArtifacts(test::corpusPath("evidence/tidl/midas-9.0"));
    EXPECT_EQ(artifacts.summary(), "196 nodes · 1 subgraph · 140 layers, 139 with parameters, 90 with a border · "
                                   "4.6149 GMACs · io file of 37272 bytes");
    EXPECT_THAT(artifacts.notes, IsEmpty());
    const TidlBuffer& sixth = *artifacts.find("552");
    EXPECT_EQ(BufferMap(*sixth.layout).offsetOf({0, 2, 3, 5}), 8837);
    EXPECT_FLOAT_EQ(sixth.params.quantization()->scale(), 0.0234375F);
    const TidlBuffer& input = artifacts.buffers[139];
    const TidlBuffer& output = artifacts.buffers[140];
    EXPECT_EQ(fmt::format("{} {} {}", input.name, nameOf(input.layout->type), shapeText(input.layout->shape)),
              "TIDL_cast_in uint8 1×3×256×256");
    EXPECT_EQ(fmt::format("{} {} {}", output.name, nameOf(output.layout->type), shapeText(output.layout->shape)),
              "983 float32 1×1×256×256");
    EXPECT_EQ(output.params[TidlField::DataId].integer(), 138);
    EXPECT_EQ(output.layout->channelPadding, 4);
}

} // namespace
} // namespace layerscope
