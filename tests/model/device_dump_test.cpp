#include "model/files/device_dump.h"
#include "model/files/npy.h"
#include "model/files/zip_archive.h"
#include "model/formats/tflite/format.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class DeviceDumpTest : public testing::Test {
protected:
    DeviceDumpTest()
    {
        ModelBuilder builder(&tfLiteFormat, 1);
        for (const char* name : {"block/conv:0", "block/relu", "head"})
            builder.graph().tensors[builder.input(codes.spec())].name = name;
        model = builder.build();
    }

    void write(const Path& name, const Tensor& tensor) const
    {
        writeFile(folder / name, {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()});
    }

    std::string refusal() const
    {
        return refusalOf([&] { readDeviceDump(folder.path(), *model); });
    }

    Tensor codes = Tensor::of<std::int8_t>({1, 1, 3, 2}, {1, 2, 3, 4, 5, 6}, perTensorQuantization(0.5, 1));
    ModelPtr model;
    ScratchFolder folder;
};

TEST_F(DeviceDumpTest, FilesAreMatchedByNameOrIndex)
{
    writeNpy(folder / "block_conv_0.npy", codes);
    write("t1.bin", codes);
    write("head.raw", realValues(codes));
    writeNpy(folder / "stray.npy", codes);
    const DeviceDump dump = readDeviceDump(folder.path(), *model);
    EXPECT_EQ(dump.trace.find(0).spec(), codes.spec());
    EXPECT_EQ(dump.trace.find(1), codes);
    EXPECT_EQ(dump.trace.find(2), realValues(codes));
    EXPECT_THAT(dump.notes, ElementsAre(HasSubstr("stray")));
}

TEST_F(DeviceDumpTest, AnArchiveIsMatchedLikewise)
{
    writeFile(folder / "dump.npz", zipBytes({{"block/relu.npy", npyBytes(codes)}}));
    EXPECT_EQ(readDeviceDump(folder / "dump.npz", *model).trace.find(1), codes);
}

TEST_F(DeviceDumpTest, ALongerFileIsKeptWholeForTheComparisonToFit)
{
    writeFile(folder / "head.bin", "123456789");
    EXPECT_EQ(readDeviceDump(folder.path(), *model).trace.find(2).shape(), Shape{9});
    writeFile(folder / "trace.json", R"({"tensors": [{"index": 1, "file": "head.bin"}]})");
    EXPECT_EQ(readDeviceDump(folder.path(), *model).trace.find(1).shape(), Shape{9});
}

TEST_F(DeviceDumpTest, WhatDoesNotFitIsNamed)
{
    EXPECT_THAT(refusal(), HasSubstr("holds no tensors"));
    writeNpy(folder / "t99.npy", codes);
    EXPECT_THAT(refusal(), HasSubstr("another model's trace"));
    writeFile(folder / "head.bin", "12345");
    EXPECT_THAT(refusal(), HasSubstr("head: it has 5 bytes"));
}

TEST_F(DeviceDumpTest, TidlPlanesGetTheirLayoutScaleAndSign)
{
    const Tensor planes = Tensor::of<std::uint8_t>({6}, {10, 20, 200, 11, 21, 201}, perTensorQuantization(0.25, 8));
    write("tidl_trace_subgraph_0_0004_0001_0001_00001_00002_00003x00001.y", planes);
    write("tidl_trace_subgraph_0_0004_0001_0001_00001_00002_00003x00001_float.bin", realValues(planes));
    write("tidl_trace0005_00001_00002_00003x00001.y", codes);
    write("tidl_trace0006_00001_00002_00003x00001.y", codes);
    EXPECT_THAT(refusal(), HasSubstr("layer_info.txt"));

    writeFile(folder / "subgraph_0_tidl_net.bin.layer_info.txt", "3 4 block/relu \n4 5 head \n5 6 head_netFormat \n");
    const DeviceDump dump = readDeviceDump(folder.path(), *model);
    EXPECT_THAT(toIntegers(dump.trace.find(1)), ElementsAre(10, 11, 20, 21, 200, 201));
    EXPECT_EQ(*dump.trace.find(1).quantization(), *planes.quantization());
    EXPECT_THAT(toIntegers(dump.trace.find(2)), ElementsAre(1, 4, 2, 5, 3, 6));
    EXPECT_THAT(dump.notes, ElementsAre(HasSubstr("Left out 1 layer")));
}

TEST_F(DeviceDumpTest, ATidlTraceThatFitsWholeHasNoNotes)
{
    write("tidl_trace0005_00001_00002_00003x00001.y", codes);
    writeFile(folder / "subgraph_0_tidl_net.bin.layer_info.txt", "4 5 head \n");
    EXPECT_THAT(readDeviceDump(folder.path(), *model).notes, ElementsAre());
}

} // namespace
} // namespace layerscope::test
