#include "app/workspace/report_export.h"
#include "model/base/text.h"
#include "tests/app/run_program.h"
#include "tests/support/onnx_bytes.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class ReportContents : public testing::Test {
protected:
    std::string report(const std::string& name, const Path& model, const Path& input,
                       std::vector<std::string> arguments = {}) const
    {
        arguments.insert(arguments.begin(),
                         {"report", pathText(model), "--input", pathText(input), "-o", pathText(scratch / name)});
        const ProgramOutput output = runProgram(arguments);
        EXPECT_NE(output.status, ExitStatus::BadInput) << output.err;
        return readFile(scratch / name);
    }

    /// Its only branch that runs rounds to this scale, and clips if it is small.
    Path branching(float scale) const
    {
        using namespace onnx_bytes;
        const std::string rounding =
            graph({node("Neg", {"x"}, {"inside"}), node("QuantizeLinear", {"inside", "s"}, {"q"}),
                   node("DequantizeLinear", {"q", "s"}, {"a"})},
                  {}, {value("a", 4)});
        const std::string choice =
            node("If", {"flag"}, {"y"},
                 {graphAttribute("then_branch", rounding),
                  graphAttribute("else_branch", graph({node("Abs", {"x"}, {"b"})}, {}, {value("b", 4)}))});
        const std::string flag = number(2, 9) + nested(8, "flag") + nested(9, "\1");
        writeFile(scratch / "if.onnx",
                  model(graph({choice}, {value("x", 4)}, {value("y", 4)}, {floats("s", {scale}), flag})));
        writeFile(scratch / "x.csv", "-0.11,-0.53,-0.97,-0.71\n");
        return scratch / "if.onnx";
    }

    ScratchFolder scratch;
    Path sample = samplePath("shapes_int8.tflite");
    Path star = samplePath("images/star_1.png");
};

TEST_F(ReportContents, ThePreprocessingIsNearTheTopAndPinnedInTheCommand)
{
    const std::string page = report("r.md", sample, star);
    EXPECT_THAT(page.substr(0, page.find("###")), HasSubstr("normalize unit: inferred"));
    const Json inferred = parseJson(report("r.json", sample, star));
    EXPECT_THAT(inferred["repeat"]["command"].get<std::string>(), HasSubstr(" --normalize unit"));
    EXPECT_EQ(inferred["preprocessing"][0]["std"], Json({255, 255, 255}));
    EXPECT_EQ(inferred["preprocessing"][0]["source"], "inferred");

    const Json given = parseJson(report("r.json", sample, star, {"--normalize", "imagenet", "--colours", "bgr"}));
    EXPECT_EQ(given["preprocessing"][0]["mean"], Json({123.675, 116.28, 103.53}));
    EXPECT_EQ(given["preprocessing"][0]["colours"], "bgr");
    EXPECT_EQ(given["preprocessing"][0]["source"], "given");
}

TEST_F(ReportContents, EverySkippedFileIsNamedWithoutItsPath)
{
    constexpr int broken = 14;
    const Path folder = scratch / "set";
    create_directory(folder);
    copy_file(star, folder / "a.png");
    for (int index = 0; index < broken; ++index)
        writeFile(folder / fmt::format("lost{}x.png", index), "version 1");
    for (const char* name : {"r.md", "r.html", "r.json", "r.csv"}) {
        const std::string text = report(name, sample, folder, {"--omit", "repeat"});
        for (int index = 0; index < broken; ++index)
            EXPECT_THAT(text, HasSubstr(fmt::format("lost{}x", index))) << name;
        EXPECT_THAT(report(name, sample, folder), Not(HasSubstr(pathText(scratch.path().filename())))) << name;
        EXPECT_THAT(report(name, sample, folder, {"--omit", "names"}), Not(HasSubstr("lost1"))) << name;
    }
}

TEST_F(ReportContents, LayersOfSubgraphsHaveTheirOwnRowsAndFigures)
{
    const Path model = branching(0.001F);
    const Json json = parseJson(report("r.json", model, scratch / "x.csv"));
    const int graph = json["findings"][0]["graph"];
    ASSERT_GT(graph, 0);
    EXPECT_THAT(report("r.md", model, scratch / "x.csv"),
                AllOf(HasSubstr(fmt::format("| {}:0 | inside | Neg |", graph)), HasSubstr("| 0 | y | If |")));
    EXPECT_THAT(report("r.html", model, scratch / "x.csv"), HasSubstr(fmt::format("Subgraph {}, in columns", graph)));
    const std::string table = report("r.csv", model, scratch / "x.csv");
    EXPECT_THAT(split(table, '\n'),
                Contains(AllOf(StartsWith("0,Neg,inside,"), EndsWith(fmt::format(",{},,\r", graph)))));
}

TEST_F(ReportContents, ABaselineTellsALayerOfASubgraphFromItsNamesake)
{
    const Path model = branching(0.004F);
    report("before.json", model, scratch / "x.csv");
    branching(0.001F);
    const Json now =
        parseJson(report("r.json", model, scratch / "x.csv", {"--baseline", pathText(scratch / "before.json")}));
    EXPECT_EQ(now["baseline"]["worse"][0]["op"], "Neg");
    EXPECT_EQ(now["baseline"]["worse"][0]["graph"], now["findings"][0]["graph"]);
}

} // namespace
} // namespace layerscope::test
