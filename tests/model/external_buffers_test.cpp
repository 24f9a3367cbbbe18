#include "model/formats/read_model.h"
#include "model/formats/write_model.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <flatbuffers/flatbuffers.h>
#include <gmock/gmock.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace layerscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A model whose one tensor, of two bytes, is in external buffer 7.
struct ExternalFile {
    std::string location = "weights.bin";
    std::uint32_t id = 7;
    std::uint32_t group = 1;
    std::uint64_t offset = 1;
    std::string packing = "unpacked";

    Model writtenIn(const ScratchFolder& folder) const
    {
        using Offset = flatbuffers::Offset<void>;
        flatbuffers::FlatBufferBuilder out;
        // Fields go by their number in the schema. A narrower field reads the low bytes of its number.
        const auto table = [&](const std::map<int, Offset>& offsets, const std::map<int, std::uint64_t>& numbers = {}) {
            const auto start = out.StartTable();
            for (const auto& [field, value] : offsets)
                out.AddOffset(4 + 2 * field, value);
            for (const auto& [field, value] : numbers)
                out.AddElement<std::uint64_t>(4 + 2 * field, value, 0);
            return Offset(out.EndTable(start));
        };
        const auto list = [&](const std::vector<Offset>& tables) { return out.CreateVector(tables).Union(); };
        const auto single = [&](int number) { return out.CreateVector(std::vector{number}).Union(); };
        const auto text = [&](const std::string& words) { return out.CreateString(words).Union(); };
        constexpr int int8 = 9;
        const Offset tensor = table({{0, single(2)}}, {{1, int8}, {10, 7}});
        const Offset graph = table({{0, list({tensor})}, {2, single(0)}});
        const Offset groups = list({table({}), table({{0, text(location)}})});
        const Offset place = table({{4, text(packing)}}, {{0, id}, {1, group}, {2, offset}, {3, 2}});
        out.Finish(table({{2, list({graph})}, {4, list({table({})})}, {8, groups}, {9, list({place})}}, {{0, 3}}),
                   "TFL3");
        writeFile(folder / "weights.bin", "\1\2\3");
        writeFile(folder / "model.tflite", std::string(out.GetBufferPointer(), out.GetBufferPointer() + out.GetSize()));
        return readModel(folder / "model.tflite");
    }
};

TEST(ExternalBuffers, AreReadFromBesideTheModelAndSavedInsideIt)
{
    const ScratchFolder scratch;
    const Model model = ExternalFile().writtenIn(scratch);
    EXPECT_THAT(toIntegers(model.main().tensors[0].constant.value()), ElementsAre(2, 3));
    EXPECT_THAT(weightFilesOf(model.file), ElementsAre(scratch / "weights.bin"));

    const ScratchFolder other;
    saveModel(model, other / "saved.tflite", 0);
    EXPECT_THAT(toIntegers(readModel(other / "saved.tflite").main().tensors[0].constant.value()), ElementsAre(2, 3));
    EXPECT_FALSE(std::filesystem::exists(other / "saved.tflite.data"));
}

TEST(ExternalBuffers, ABadOneIsRefusedWhenItIsRead)
{
    const ScratchFolder scratch;
    const ScratchFolder outside;
    writeFile(outside / "weights.bin", "\4\5\6");
    std::filesystem::create_symlink(outside / "weights.bin", scratch / "link");
    const auto refusal = [&](const ExternalFile& file) {
        const Model model = file.writtenIn(scratch);
        return refusalOf([&] { model.main().tensors[0].constant.value(); });
    };
    EXPECT_THAT(refusal({.location = "../weights.bin"}), HasSubstr("leads out"));
    EXPECT_THAT(refusal({.location = pathText(outside / "weights.bin")}), HasSubstr("leads out"));
    EXPECT_THAT(refusal({.location = "link"}), HasSubstr("leads out"));
    EXPECT_THAT(refusal({.location = "absent.bin"}), HasSubstr("no such file"));
    EXPECT_THAT(refusal({.id = 8}), HasSubstr("external buffer 7"));
    EXPECT_THAT(refusal({.group = 2}), HasSubstr("names no file"));
    EXPECT_THAT(refusal({.offset = 2}), HasSubstr("truncated"));
    EXPECT_THAT(refusal({.packing = "tiled"}), HasSubstr("\"tiled\""));
}

} // namespace
} // namespace layerscope::test
