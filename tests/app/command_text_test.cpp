#include "app/commands/command_line.h"
#include "app/commands/commands.h"
#include "app/session/named_files.h"
#include "model/base/text.h"
#include "tests/app/run_program.h"
#include "tests/support/paths.h"

#include <QRegularExpression>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>
#include <sstream>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string faultyModel = pathText(samplePath("shapes_int8.tflite"));
const std::string floatModel = pathText(samplePath("shapes_float.tflite"));
const std::string starPicture = pathText(samplePath("images/star_1.png"));

std::set<std::string> optionsInHelp(std::string_view command)
{
    const QString help = QString::fromStdString(runProgram({std::string(command), "--help"}).out);
    std::set<std::string> names;
    for (const QRegularExpressionMatch& match : QRegularExpression("\n  --?([a-z-]+)").globalMatch(help))
        names.insert(match.captured(1).toStdString());
    return names;
}

TEST(CommandText, CompareLeadsWithTheVerdictAndKeepsTheTable)
{
    const std::string text =
        runProgram({"compare", faultyModel, "--reference", floatModel, "--input", starPicture}).out;
    EXPECT_THAT(text, StartsWith("Verdict: #5 (block2/depthwise) clips"));
    std::size_t at = 0;
    for (const char* part : {"shapes_int8.tflite against shapes_float.tflite", "The answers get worse", "[clipping]",
                             "\nLayer ", "\n#1 CONV_2D", "\nNext: `layerscope repair`"}) {
        at = text.find(part, at);
        ASSERT_NE(at, std::string::npos) << part << " is missing or out of order in\n" << text;
    }
    EXPECT_THAT(runProgram({"compare", floatModel}).out, HasSubstr("Next: give --simulate int8"));
    EXPECT_THAT(runProgram({"compare", faultyModel}).out, HasSubstr("Next: give real inputs"));
}

TEST(CommandText, OtherCommandsAnswerFirst)
{
    EXPECT_THAT(runProgram({"diff", floatModel, faultyModel}).out, testing::ContainsRegex("^[0-9]+ layers? added"));
    EXPECT_THAT(runProgram({"info", faultyModel, "--sram", "1K"}).out, StartsWith("error: "));
    EXPECT_THAT(runProgram({"run", faultyModel, "--break", "node=2"}).out, StartsWith("Stopped after #2"));
}

TEST(CommandText, HelpListsWhatACommandUsesAndTheRestIsStillAccepted)
{
    EXPECT_THAT(optionsInHelp("diff"), testing::ElementsAre("json", "progress"));
    EXPECT_THAT(optionsInHelp("compare"), AllOf(testing::IsSupersetOf({"fail-loss", "reference", "mean", "run-on"}),
                                                Not(testing::Contains("watch")), Not(testing::Contains("fold"))));
    const ProgramOutput output = runProgram({"info", faultyModel, "--watch", "x"});
    EXPECT_EQ(output.status, ExitStatus::Done);
    EXPECT_THAT(output.err, HasSubstr("--watch had no effect"));
}

TEST(CommandText, EverySharedOptionIsInOneGroup)
{
    std::multiset<std::string_view> grouped;
    for (const OptionGroup& each : helpGroups())
        grouped.insert(each.options.begin(), each.options.end());
    std::multiset<std::string_view> shared;
    for (const OptionTable table : sharedOptions())
        shared.insert(table.begin(), table.end());
    EXPECT_EQ(grouped, shared);
}

TEST(CommandText, EveryExampleParsesWithListedOptions)
{
    for (const Command& command : allCommands()) {
        const std::vector<std::string_view> words = split(command.example, ' ');
        std::ostringstream said;
        const Invocation invocation = parseCommandLine({words.begin() + 1, words.end()}, {said, said});
        EXPECT_FALSE(invocation.finished) << command.example << ": " << said.str();
        EXPECT_EQ(invocation.command.value().name, command.name);
        EXPECT_THAT(runProgram({std::string(command.name), "--help"}).out, HasSubstr(command.example));
        for (const std::string_view word : words) {
            if (word.starts_with("--")) {
                EXPECT_THAT(optionsInHelp(command.name), testing::Contains(std::string(word.substr(2))));
            }
        }
    }
}

TEST(Namesakes, AreToldApartByOneFolder)
{
    EXPECT_EQ(nameBeside("/home/ann/a.onnx", "/tmp/b.onnx"), "a.onnx");
    EXPECT_EQ(nameBeside("/home/ann/a.onnx", ""), "a.onnx");
    EXPECT_EQ(nameBeside("a.onnx", "./out/../a.onnx"), "a.onnx");
    EXPECT_EQ(nameBeside("/home/ann/int8/a.onnx", "/home/ann/a.onnx"), "int8/a.onnx");
    EXPECT_EQ(nameBeside("/home/ann/v2/secret/a.onnx", "/home/ann/v1/secret/a.onnx"), "v2/…/a.onnx");
    EXPECT_EQ(nameBeside("/runs/board/trace/", "/runs/pc/trace"), "board/trace");
    EXPECT_EQ(nameBeside("/a.onnx", "/old/a.onnx"), "a.onnx");
    EXPECT_EQ(nameBeside("/float/shapes_qdq.onnx", samplePath("repaired.onnx")), "float/shapes_qdq.onnx");
}

TEST(Namesakes, CommandsAndReportsShowNoMoreThanThat)
{
    const ScratchFolder scratch;
    const auto copyTo = [&](const std::string& source, const Path& folder) {
        makeFolder(scratch / "secret" / folder);
        const Path copy = scratch / "secret" / folder / "net.tflite";
        std::filesystem::copy_file(source, copy);
        return pathText(copy);
    };
    const std::string model = copyTo(faultyModel, "small");
    const std::string twin = copyTo(floatModel, "large");
    EXPECT_THAT(runProgram({"compare", model, "--reference", twin}).out,
                HasSubstr("\nsmall/net.tflite against large/net.tflite"));
    EXPECT_THAT(runProgram({"diff", twin, model}).out, HasSubstr("from large/net.tflite to small/net.tflite"));

    const auto report = [&](const Path& name, const std::string& omitted) {
        const ProgramOutput output = runProgram({"report", model, "--reference", twin, "--input", starPicture, "--omit",
                                                 omitted, "-o", pathText(scratch / name)});
        EXPECT_EQ(output.status, ExitStatus::Done) << output.err;
        return readFile(scratch / name);
    };
    EXPECT_THAT(report("r.md", "notes"), AllOf(HasSubstr("against large/net.tflite"), Not(HasSubstr("secret"))));
    EXPECT_EQ(parseJson(report("r.json", "notes"))["model"], "net.tflite");
    for (const char* name : {"hidden.md", "hidden.json"})
        EXPECT_THAT(report(name, "names"), Not(testing::ContainsRegex("secret|small/|large/|net\\.tflite")));
}

} // namespace
} // namespace layerscope::test
