#include "model/files/csv.h"
#include "model/files/npy.h"
#include "model/files/trace_folder.h"
#include "model/files/zip_archive.h"
#include "model/formats/read_model.h"
#include "model/formats/tflite/format.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string npyVersion2(const std::string& header, const std::string& data)
{
    return "\x93NUMPY\2\0"s + static_cast<char>(header.size()) + "\0\0\0"s + header + data;
}

TEST(Npy, ReadsBigEndianFortranOrder)
{
    const Tensor array = parseNpy(
        npyVersion2("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", "\0\1\0\4\0\2\0\5\0\3\1\0"s));
    EXPECT_EQ(array, Tensor::of<std::int16_t>({2, 3}, {1, 2, 3, 4, 5, 256}));
}

TEST(Npy, WritesWhatItReads)
{
    for (const Tensor& tensor : {Tensor::of<float>({}, {1.5}), Tensor::of<std::int64_t>({2}, {-1, 7}),
                                 Tensor::zeros({ElementType::Bool, {3, 0}})})
        EXPECT_EQ(parseNpy(npyBytes(tensor)), tensor);
    const Tensor reals = Tensor::of<float>({2}, {1.5, -2});
    EXPECT_EQ(parseNpy(npyBytes(convert(reals, ElementType::BFloat16))), reals);
}

TEST(Npy, RefusesWhatIsNotAnArrayOfNumbers)
{
    const auto refusal = [](const std::string& type, const std::string& shape) {
        return refusalOf([&] {
            parseNpy(npyVersion2("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + "}", "1234"));
        });
    };
    EXPECT_THAT(refusal("'|O'", "(1,)"), HasSubstr("|O"));
    EXPECT_THAT(refusal("[('a', '<f4')]", "(1,)"), HasSubstr("records"));
    EXPECT_THAT(refusal("'<f4'", "(2,)"), AllOf(HasSubstr("4 bytes"), HasSubstr("needs 8")));
    EXPECT_NE(refusal("'<f4'", "(9999999999, 9999999999)"), "");
}

TEST(Zip, HoldsArraysAndBoundsWhatIsUnpacked)
{
    const ScratchFolder scratch;
    const Tensor zeros = Tensor::zeros({ElementType::Int8, {100'000}});
    writeFile(scratch / "a.npz", zipBytes({{"first.npy", npyBytes(zeros)}, {"notes.txt", "words"}}));
    const std::vector<NamedTensor> arrays = readNpz(scratch / "a.npz");
    ASSERT_EQ(arrays.size(), 1);
    EXPECT_EQ(arrays[0].name, "first");
    EXPECT_EQ(arrays[0].value, zeros);
    EXPECT_THAT(refusalOf([&] { ZipReader(scratch / "a.npz", 1000).read("first.npy"); }),
                HasSubstr("more than the limit"));
    resize_file(scratch / "a.npz", 100);
    EXPECT_THAT(refusalOf([&] { readNpz(scratch / "a.npz"); }), HasSubstr("a.npz: not a zip archive"));
}

TEST(Zip, KeepsNamesInAnyEncoding)
{
    const ScratchFolder scratch;
    writeFile(scratch / "a.zip", zipBytes({{"caf\xE9", "Latin-1"}, {"café", "UTF-8"}}));
    ZipReader archive(scratch / "a.zip");
    EXPECT_THAT(archive.names(), ElementsAre("caf\xE9", "café"));
    EXPECT_EQ(archive.read("caf\xE9"), "Latin-1");
    EXPECT_EQ(archive.read("café"), "UTF-8");
}

TEST(Csv, ReadsATableHoweverItWasSaved)
{
    const Tensor expected = Tensor::of<double>({2, 3}, {0.5, -1, 2, 3, 4.25, 1e-3});
    for (const char* text : {"0.5,-1,2\n3,4.25,1e-3", "\uFEFF0.5, -1, 2,\r\n\r\n3, 4.25, 0.001,\r\n",
                             "Run 7, Monday\na;b;c\n0,5;-1;2\n;;\n3;4,25;0,001\n",
                             "# by numpy\n0.5 -1  2\n3 4.25 1e-3\n", "x,y,z\n\"0,5\",\"−1\",2\n3,\"4,25\",\"0,001\"\n",
                             ",0,1,2\n0,0.5,-1,2\n1,3,4.25,0.001\n", "0.5\t-1\t+2\r3\t4.25\t1E-03\r"})
        EXPECT_EQ(parseCsv(text).numbers, expected) << text;
}

TEST(Csv, NamesTheLineThatItCannotRead)
{
    EXPECT_THAT(refusalOf([] { parseCsv("1,2,3\n4,x,6\n"); }), HasSubstr("line 2, column 2: \"x\""));
    EXPECT_THAT(refusalOf([] { parseCsv("1,2,3\n4,5\n"); }), HasSubstr("line 2 has 2 values"));
    EXPECT_THAT(refusalOf([] { parseCsv("0.5;1,234\n"); }), HasSubstr("ambiguous"));
}

TEST(Csv, PassesOverTheNumbersThatPandasHeadsColumnsWith)
{
    EXPECT_EQ(parseCsv("0,1\n0.5,0.25\n").numbers, Tensor::of<double>({1, 2}, {0.5, 0.25}));
    EXPECT_EQ(parseCsv("0,1,2\n0,1,2\n7,8,9\n").numbers, Tensor::of<double>({2, 3}, {0, 1, 2, 7, 8, 9}));
    EXPECT_EQ(parseCsv("0\n0.0\n1.5\n").numbers, Tensor::of<double>({2, 1}, {0, 1.5}));
    EXPECT_EQ(parseCsv(",0\n0,4\n1,5\n").numbers, Tensor::of<double>({2, 1}, {4, 5}));
    EXPECT_EQ(parseCsv("0\n1\n").numbers, Tensor::of<double>({2, 1}, {0, 1}));
    EXPECT_EQ(parseCsv("a,b\n0,1\n2,3\n").numbers, Tensor::of<double>({2, 2}, {0, 1, 2, 3}));
}

TEST(Npy, ReadsTheTypesThatMlDtypesLeavesUnnamed)
{
    const auto saved = [](const std::string& type, const std::string& data) {
        return npyVersion2("{'descr': '" + type + "', 'fortran_order': False, 'shape': (1,)}", data);
    };
    EXPECT_THAT(toDoubles(parseNpy(saved("<V2", "\xC0\x3F"))), ElementsAre(1.5));
    EXPECT_THAT(toDoubles(parseNpy(saved("<V1", "\x3C"), ElementType::Float8E4M3FN)), ElementsAre(1.5));
    EXPECT_THAT(refusalOf([&] { parseNpy(saved("<V1", "\x3C")); }), HasSubstr("V1"));
}

class TraceFolder : public testing::Test {
protected:
    TraceFolder()
    {
        ModelBuilder builder(&tfLiteFormat);
        builder.input({ElementType::Int4, {2}, perTensorQuantization(0.5, 0)});
        builder.input({ElementType::BFloat16, {2}});
        model = builder.build();
    }

    std::string refusalOfEntry(const std::string& entry)
    {
        writeFile(scratch / "trace.json", R"({"format": 1, "tensors": [)" + entry + "]}");
        return refusalOf([&] { readTraceFolder(scratch.path(), *model); });
    }

    ScratchFolder scratch;
    ModelPtr model;
};

TEST_F(TraceFolder, NarrowsWidenedTypesAndKeepsOwnScales)
{
    const Tensor values = Tensor::of<float>({2}, {-3, 7});
    Trace written;
    written.tensors[{.tensor = 0}] = convert(values, ElementType::Int4).withQuantization(perTensorQuantization(0.5, 0));
    written.tensors[{.tensor = 1}] = convert(values, ElementType::BFloat16);
    written.tensors[{0, 1, {4, 2}, 3}] = Tensor::of<std::int8_t>({2}, {1, 2}, perTensorQuantization(0.1F, 3));
    TraceWriter writer(scratch.path(), *model);
    for (const auto& [key, tensor] : written.tensors)
        writer.add(key, tensor);
    writer.finish();

    const Trace read = readTraceFolder(scratch.path(), *model);
    EXPECT_EQ(read.tensors, written.tensors);
    for (const auto& [key, tensor] : written.tensors)
        EXPECT_EQ(read.find(key).spec(), tensor.spec());
}

TEST_F(TraceFolder, RefusesEntriesThatDoNotFit)
{
    writeNpy(scratch / "wide.npy", Tensor::of<std::int8_t>({2}, {100, 0}));
    EXPECT_THAT(refusalOfEntry(R"({"index": 2, "file": "wide.npy"})"), HasSubstr("another model's trace"));
    EXPECT_THAT(refusalOfEntry(R"({"index": 0, "file": "wide.npy"})"), HasSubstr("do not fit the model's int4"));
    EXPECT_THAT(refusalOfEntry(R"({"index": 0, "file": "../wide.npy"})"), HasSubstr("leads out"));
    EXPECT_THAT(refusalOfEntry(R"({"index": 0})"), HasSubstr("tensors[0]: \"file\" is missing"));
    writeFile(scratch / "trace.json", R"({"format": 2, "tensors": []})");
    EXPECT_THAT(refusalOf([&] { readTraceFolder(scratch.path(), *model); }), HasSubstr("its format is 2"));
}

/// Every later release must read this folder as it is.
TEST_F(TraceFolder, ReadsFormat1)
{
    const Trace trace = readTraceFolder(sourcePath("tests/data/trace_format_1"), *model);
    EXPECT_THAT(toDoubles(realValues(trace.find(0))), ElementsAre(-1.5, 3.5));
    EXPECT_EQ(trace.find(1).type(), ElementType::BFloat16);
    EXPECT_THAT(toDoubles(realValues(trace.find({0, 1, {2}, 1}))), ElementsAre(0, 0.25, 0.5, 0.75));
}

} // namespace
} // namespace layerscope::test
