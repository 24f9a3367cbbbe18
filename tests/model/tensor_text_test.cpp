#include "engine/input/open_inputs.h"
#include "engine/runtime/executor.h"
#include "model/files/device_dump.h"
#include "model/formats/read_model.h"
#include "model/formats/tflite/format.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;
using enum ElementType;

class TensorTextTest : public testing::Test {
protected:
    static ModelPtr modelOf(const TensorSpec& spec)
    {
        ModelBuilder builder(&tfLiteFormat);
        const int input = builder.input(spec);
        builder.graph().tensors[input].name = "audio in";
        builder.graph().tensors[input].declaredShape = spec.shape;
        builder.graph().tensors[builder.constant(Tensor::zeros({Float32, {2}}))].name = "head/scores";
        return builder.build();
    }

    Path saved(const std::string& text, const char* name) const
    {
        writeFile(scratch / name, text);
        return scratch / name;
    }

    std::vector<double> fed(const std::string& text, const char* name = "x.txt") const
    {
        return toDoubles(openInputs(modelOf(spec), {.arguments = {pathText(saved(text, name))}}).load(0).tensors[0]);
    }

    std::string refusal(const std::string& text) const
    {
        return refusalOf([&] { fed(text); });
    }

    DeviceDump traced(const std::string& text) const
    {
        return readDeviceDump(saved(text, "serial.log"), *modelOf(spec));
    }

    std::string traceRefusal(const std::string& text) const
    {
        return refusalOf([&] { traced(text); });
    }

    ScratchFolder scratch;
    TensorSpec spec{Int8, {1, 5}, perTensorQuantization(0.5, 0)};
    const std::vector<double> codes{-128, 65, 98, -1, 7};
};

TEST_F(TensorTextTest, EveryWayToPrintCodesGivesTheSame)
{
    for (const char* text : {
             "const int8_t x[5] = {-128, 65, 98, -1, 7};",
             "const int8_t x[] = {0x80, 'A', 0x62, 0xff, 7};\nconst int other[] = {1, 2};",
             "unsigned char x_bin[] = {\n  0x80, 0x41, 0x62, 0xff, 0x07\n};\nunsigned int x_bin_len = 5;",
             "static const float x[] = {-64.f, 32.5f, 49, -0.5, 3.5};",
             "00000000: 8041 62ff  .Ab.\n00000004: 07         .\n",
             "00000000: ff624180  .Ab.\n00000004:       07  .\n",
             "00000000  80 41  62 ff 07   |.Ab..|\n00000005\n",
             "0000000 4180 ff62 0007\n0000005\n",
             "0000000 80 41 62\n0000003 ff 07\n0000005\n",
             "804162ff07\n",
             "(gdb) x/5xb x\n0x20000010 <x>:\t0x80\t0x41\t0x62\n0x20000013 <x+3>:\t0xff\t0x07\n",
             "\x1B[0;32mI (312) main: 80 41 62 \x1B[0m\r\n\x1B[0;32mI (313) main: ff 07 \x1B[0m\r\n",
             "0xffffff80 0x41 0x62 0xffffffff 0x7",
             "-128, 65,\n98, -1,\n7\n",
             "size: 5\nInput:\n-128 65 98\n-1 7\nDone\n",
             "array([[-128,   65,   98,\n   -1,    7]], dtype=int8)",
             "12:00:01.250 -> -128 65 98\n12:00:01.283 -> -1 7\n",
             "boot\n@tensor #0 int8 0/5: -128 65 98 -1 7;\n",
         })
        EXPECT_THAT(fed(text), ElementsAreArray(codes)) << text;
    EXPECT_THAT(fed("-128,65\n98,-1\n7\n", "x.csv"), ElementsAreArray(codes));
}

TEST_F(TensorTextTest, BytesAreTheMemoryOfTheInputsType)
{
    spec = {Float32, {2}};
    EXPECT_THAT(fed("00000000: 0000 803f 0000 20c0"), ElementsAre(1, -2.5));
    EXPECT_THAT(fed("3f800000 c0200000"), ElementsAre(1, -2.5));
    EXPECT_THAT(fed("uint8_t x[] = {0, 0, 0x80, 0x3f, 0, 0, 0x20, 0xc0};", "x.h"), ElementsAre(1, -2.5));
    EXPECT_THAT(fed("uint8_t x[] = {3, 200};", "x.cc"), ElementsAre(3, 200));
    EXPECT_THAT(fed("10 20"), ElementsAre(10, 20));
    spec = {Int16, {7}};
    EXPECT_THAT(fed("00000000  01 00 02 00\n*\n0000000c  fe ff\n0000000e\n", "x.hex"),
                ElementsAre(1, 2, 1, 2, 1, 2, -2));
}

TEST_F(TensorTextTest, TheRowsOfAnArrayAreSamples)
{
    const Path file = saved("int8_t x[2][5] = {{1, 2, 3, 4, 5}, {6, 7, 8, 9, 10}};", "x.h");
    EXPECT_THAT(toDoubles(openInputs(modelOf(spec), {.arguments = {pathText(file)}}).load(1).tensors[0]),
                ElementsAre(6, 7, 8, 9, 10));
}

TEST_F(TensorTextTest, AMisfitNamesTheLineAndBothCounts)
{
    EXPECT_THAT(refusal("1 2 3\n4\n"),
                HasSubstr("line 2: the list has 4 values, but \"audio in\" of shape 1×5 takes 5"));
    EXPECT_THAT(refusal("80 41\n62 f"), HasSubstr("line 2: the hex dump has 3 bytes, but \"audio in\" takes 5"));
    EXPECT_THAT(refusal("0000: 80 41\n0003: ff 07\n"),
                HasSubstr("line 2 starts at byte 3, but the lines before it hold 2"));
    EXPECT_THAT(refusal("\nint8_t x[] = {1, 2, 3};"),
                AllOf(HasSubstr("line 2"), HasSubstr("3 values"), HasSubstr("takes 5")));
    EXPECT_THAT(refusal("int8_t x[5] = {1, 2,\n3,"), AllOf(HasSubstr("line"), HasSubstr("3"), HasSubstr("5")));
    EXPECT_THAT(refusal("1 2 3 4 5\n6 7 eight 9 10\n"), HasSubstr("line 2"));
    EXPECT_THAT(refusal("int a[] = {1, 2, 3, 4, 5}; int b[] = {1, 2, 3, 4, 6};"), HasSubstr("2 of its tensors fit"));
}

TEST_F(TensorTextTest, ASerialLogIsATrace)
{
    const DeviceDump dump = traced("[00:00:01.2] @tensor audio in int8 0/5: hex 804162;\r\n"
                                   "wifi: connected\r\n"
                                   "@tensor head/scores float32 0/2: 0.25, -1e2;\r\n"
                                   "I (7) app: @tensor audio in int8 3/5: -1 7; ok\r\n");
    EXPECT_THAT(toDoubles(dump.trace.find(0)), ElementsAreArray(codes));
    EXPECT_EQ(dump.trace.find(0).spec(), spec);
    EXPECT_THAT(toDoubles(dump.trace.find(1)), ElementsAre(0.25, -100));
    EXPECT_TRUE(isCertainlyDeviceDump(scratch / "serial.log"));

    const DeviceDump plain = traced("boot\ntensor 0: -128 65 98\n-1 7\nheap: 1024\nhead/scores = [0.25, -100]\n");
    EXPECT_EQ(plain.trace.tensors, dump.trace.tensors);
}

TEST_F(TensorTextTest, TheFirstWholeRunOfALogIsUsed)
{
    const DeviceDump dump = traced("@tensor #1 float32 0/2: 1 1;\n"
                                   "@run\n@tensor #0 int8 0/5: 1 2 3 4 5;\n@tensor #1 float32 0/2: 2 2;\n"
                                   "@run\n@tensor #0 int8 0/5: 6 7");
    EXPECT_THAT(toDoubles(dump.trace.find(1)), ElementsAre(2, 2));
    EXPECT_THAT(dump.notes, Contains(HasSubstr("lines 3 to 4")));
}

TEST_F(TensorTextTest, ADamagedLogNamesTheLineAndBothCounts)
{
    EXPECT_THAT(traceRefusal("boot\n@tensor #0 int8 0/5: 1 2 3 4 12"),
                HasSubstr("line 2: it is cut off before its semicolon, after 5 of the 5 values"));
    EXPECT_THAT(traceRefusal("@tensor #0 int8 0/5: 1 2;\n@tensor #0 int8 4/5: 5;"),
                HasSubstr("line 2: \"#0\" goes on from value 4, but the lines before hold 2"));
    EXPECT_THAT(traceRefusal("@tensor #0 int8 0/5: 1 2;\n@tensor #0 in"),
                AllOf(HasSubstr("line 2 is cut off"), HasSubstr("2 of the 5 values")));
    EXPECT_THAT(traceRefusal("@tensor #0 int8 0/5: 1 2;"), HasSubstr("ends on line 1 after 2 of its 5 values"));
    EXPECT_THAT(traceRefusal("@tensor #0 int8 0/2: 1 2;"),
                AllOf(HasSubstr("line 1"), HasSubstr("2 values"), HasSubstr("takes 5")));
    EXPECT_THAT(traceRefusal("@tensor #0 int8 0/5: 1 2 3 4 500;"),
                HasSubstr("line 1: it has a number that is no int8"));
}

TEST_F(TensorTextTest, AFolderMayHoldTensorsAsText)
{
    saved("804162ff07\n", "t0.hex");
    saved("float scores[] = {0.25, -100};", "head_scores.h");
    saved("What was captured", "README.txt");
    const DeviceDump dump = readDeviceDump(scratch.path(), *modelOf(spec));
    EXPECT_THAT(toDoubles(dump.trace.find(0)), ElementsAreArray(codes));
    EXPECT_THAT(toDoubles(dump.trace.find(1)), ElementsAre(0.25, -100));
    EXPECT_THAT(dump.notes, ElementsAre());
}

/// The log is what a build of TFLite Micro printed through resources/layerscope_trace.h.
TEST(SerialLog, TheHeadersOutputIsWhatTheEngineComputes)
{
    const auto model = std::make_shared<const Model>(readModel(samplePath("shapes_int8.tflite")));
    const Trace trace = readDeviceDump(sourcePath("tests/data/text/shapes_serial.log"), *model).trace;
    const Tensors values = runModel(model, Tensors{trace.find(model->main().inputs[0])});
    EXPECT_EQ(trace.tensors.size(), 5);
    for (const auto& [key, tensor] : trace.tensors)
        EXPECT_EQ(tensor, values[key.tensor]) << key.tensor;
}

} // namespace
} // namespace layerscope::test
