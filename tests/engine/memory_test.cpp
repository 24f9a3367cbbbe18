#include "engine/delegation/estimates/compiler_estimates.h"
#include "engine/delegation/estimates/vela_output.h"
#include "engine/delegation/estimates/vela_tables.h"
#include "engine/memory/memory_use.h"
#include "engine/runtime/shape_inference.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/zip_archive.h"
#include "model/formats/read_model.h"
#include "model/graph/model_file.h"
#include "tests/support/paths.h"
#include "tests/support/samples.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <fmt/format.h>
#include <utility>

namespace layerscope::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

Path microData(const Path& name)
{
    return sourcePath("tests/data/microcontrollers") / name;
}

ModelPtr sharedWithShapes(Model model)
{
    return shared(withShapes(std::move(model)));
}

const ModelPtr& sample()
{
    static const ModelPtr model = sharedWithShapes(readModel(samplePath("shapes_int8.tflite")));
    return model;
}

std::string refusalOfEvidence(const Model& model, const Path& evidence)
{
    const Result<Delegation> record = attempt([&] { return readEvidenceAndEstimates(model, evidence); });
    return record ? "" : record.error().message();
}

TEST(Arena, IsWhatTheRuntimePlansForEachOperator)
{
    ZipReader cases(sourcePath("tests/data/tflite_op_cases.zip"));
    const std::string table = readFile(microData("arena_heads.csv"));
    const std::vector<std::string_view> lines = split(trimmed(table), '\n');
    ASSERT_GT(lines.size(), 400);
    for (const std::string_view line : lines) {
        const std::string name = std::string(split(line, ',')[0]) + "/model.tflite";
        const ModelPtr model = sharedWithShapes(readModel(std::make_shared<const ModelFile>(name, cases.read(name))));
        const MemoryUse use = memoryUseOf(model, nullptr, {});
        ASSERT_TRUE(use.plan) << name << ": " << use.whyNoPlan;
        EXPECT_EQ(use.plan->plannedBytes, parseInteger(split(line, ',')[1])) << name;
    }
}

TEST(Arena, KeepsLiveBlocksApart)
{
    const MemoryPlan plan = *memoryUseOf(sample(), nullptr, {}).plan;
    EXPECT_EQ(plan.plannedBytes, 20736);
    // The package's 9632 are with pointers of 64 bits.
    EXPECT_LT(plan.persistentBytes, 9632);
    EXPECT_GT(plan.persistentBytes, 7000);
    for (const MemoryBlock& one : plan.blocks) {
        const auto meets = [&](const MemoryBlock& other) {
            return one.first <= other.last && other.first <= one.last && one.offset < other.end() &&
                   other.offset < one.end();
        };
        EXPECT_EQ(std::ranges::count_if(plan.blocks, meets), 1);
    }
}

TEST(Arena, TellsWhatThePeakRestsOn)
{
    MemoryPlan plan{.steps = {{0, 0}, {0, 1}, {0, 2}},
                    .blocks = {{{0, 0}, openOffset, 27, 0, 0},
                               {{0, 1}, openOffset, 18, 0, 1},
                               {{0, 2}, openOffset, 18, 1, 2},
                               {{0, 3}, openOffset, 36, 2, 2}}};
    // No more than 54 are ever live.
    EXPECT_EQ(placeBlocks(plan.blocks), 72);
    const MemoryPeak peak = peakOf(plan);
    EXPECT_THAT(peak.blocks, testing::ElementsAre(0, 1));
    EXPECT_THAT(blocksBeneath(plan, peak), testing::ElementsAre(2, 3));

    plan.plannedBytes = 72;
    const MemoryUse use{.model = sample(), .shipped = sample(), .plan = plan, .peak = peak};
    EXPECT_THAT(peakText(use), testing::AllOf(testing::StartsWith("Shrink #2 "), HasSubstr("most at once, 54 B"),
                                              HasSubstr("which holds 45 B"), HasSubstr("It reaches 72 B")));
    EXPECT_THAT(peakText(memoryUseOf(sample(), nullptr, {})), HasSubstr("The peak is at #1 "));
}

TEST(Arena, HonoursThePlanInACompiledModel)
{
    const MemoryUse use =
        memoryUseOf(sharedWithShapes(readModel(microData("vela/shapes_int8_vela.tflite"))), nullptr, {});
    EXPECT_TRUE(use.plan->isStored);
    // Vela's 28.16 KiB hold the input and the output too. The driver's two tables of addresses come on top.
    EXPECT_EQ(use.plan->plannedBytes, 28832 + 48 + 32);
    EXPECT_EQ(use.peak.liveBytes, use.plan->plannedBytes);
}

TEST(MemoryLimits, NameTheTensorsAtThePeak)
{
    const std::int64_t needed = memoryUseOf(sample(), nullptr, {}).plan->totalBytes();
    EXPECT_THAT(exceededLimits(memoryFindings(memoryUseOf(sample(), nullptr, {needed, sample()->fileSize}))),
                testing::IsEmpty());
    MemoryUse use = memoryUseOf(sample(), nullptr, {needed - 1, sample()->fileSize - 1});
    const Findings findings = memoryFindings(use);
    ASSERT_EQ(exceededLimits(findings).size(), 2);
    EXPECT_EQ(findings[0].node, 1);
    EXPECT_THAT(findings[0].message, HasSubstr("13.5 KiB for \"block1/expand\" from #1 CONV_2D, int8 1×24×24×24"));
    EXPECT_THAT(findings[0].message, HasSubstr("\"stem\""));
    EXPECT_THAT(findings[0].remedy, HasSubstr("check the compiled model"));
    EXPECT_EQ(findings[1].kind, "flash");
    use.showsNames = false;
    EXPECT_THAT(memoryFindings(use)[0].message, testing::Not(HasSubstr("expand")));
    EXPECT_THROW(memoryFindings(memoryUseOf(sharedWithShapes(readModel(samplePath("shapes_qdq.onnx"))), nullptr, {1})),
                 Error);
}

TEST(VelaOutput, GivesItsOwnTotalsAndEachLayersShare)
{
    for (const char* evidence : {"vela", "shapes_int8.vela.log", "vela/shapes_int8_per-layer.csv"}) {
        const Delegation record = readEvidenceAndEstimates(*sample(), microData(evidence));
        const CompilerEstimates& estimates = *record.estimates;
        EXPECT_EQ(record.graphs[0].partitions.size(), 1) << evidence;
        EXPECT_EQ(estimates.cycles, 61270) << evidence;
        EXPECT_EQ(estimates.otherCycles, 0) << evidence;
        EXPECT_EQ(estimates.layers.size(), sample()->main().nodes.size()) << evidence;
        EXPECT_EQ(estimates.layers.at({0, 1}).cycles, 7732) << evidence;
        EXPECT_EQ(estimates.layers.at({0, 1}).sramBytes, 28288) << evidence;
        EXPECT_NEAR(estimates.layers.at({0, 1}).utilization(), 0.1676, 1e-4) << evidence;
    }
    const std::string totals = "Vela estimates for Ethos_U55_128, Shared_Sram: 28.16 KiB of SRAM, 21.39 KiB of flash, "
                               "61270 cycles (0.12 ms at 500 MHz).";
    for (const char* evidence :
         {"vela", "shapes_int8.vela.log", "vela/shapes_int8_summary_Ethos_U55_High_End_Embedded.csv"})
        EXPECT_THAT(readEvidenceAndEstimates(*sample(), microData(evidence)).notes, Contains(totals)) << evidence;
}

TEST(VelaOutput, PutsTheCompiledModelsArenaOnTheOriginal)
{
    const auto estimates = readEvidenceAndEstimates(*sample(), microData("vela")).estimates;
    const MemoryUse use = memoryUseOf(sample(), estimates, {28 << 10, 28176});
    EXPECT_TRUE(use.plan->isStored);
    EXPECT_EQ(tensorOf(use, use.plan->blocks.at(1)).tensor, sample()->main().inputs[0]);
    EXPECT_THAT(exceededLimits(memoryFindings(use)),
                testing::ElementsAre(HasSubstr("the most SRAM, 27.6 KiB, in #1 CONV_2D")));
}

TEST(VelaOutput, TracesRowsWithNamesOfVelasOwn)
{
    const Model branchy = readModel(sourcePath("tests/data/delegation/branchy_int8.tflite"));
    const Path table = microData("branchy_int8_older_per-layer.csv");
    const auto estimates = readEvidenceAndEstimates(branchy, table).estimates;
    EXPECT_EQ(estimates->otherCycles, 0);
    EXPECT_EQ(estimates->layers.at({0, 4}).cycles, 446 + 76 + 76 + 108 + 108 + 640);
    EXPECT_EQ(estimates->layers.at({0, 6}).cycles, 331 + 256);
    EXPECT_THAT(refusalOfEvidence(*sample(), table), HasSubstr("from another model"));
}

TEST(VelaOutput, KeepsItsTableOutOfTheLastRefusal)
{
    const ScratchFolder scratch;
    std::string log =
        "Warning (supported operators) operator: SOFTMAX, ofm: probabilities\nReason: Unsupported opType\n";
    log += readFile(microData("shapes_int8.vela.log"));
    // Its count of the operators on the CPU would overrule the warning.
    writeFile(scratch / "vela.log", log.substr(0, log.find("CPU operators")));
    const Delegation record = readEvidenceAndEstimates(*sample(), scratch / "vela.log");
    EXPECT_EQ(record.graphs[0].reasons.at(sample()->main().nodes.size() - 1), "Unsupported opType");
}

TEST(VelaOutput, ALogFromAWebPageKeepsItsCycles)
{
    const ScratchFolder scratch;
    const std::string log = readFile(microData("shapes_int8.vela.log"));
    writeFile(scratch / "vela.log", fmt::to_string(fmt::join(split(log, ' '), "\u00A0")));
    const Delegation record = readEvidenceAndEstimates(*sample(), scratch / "vela.log");
    ASSERT_TRUE(record.estimates);
    EXPECT_EQ(record.estimates->cycles, 61270);
    EXPECT_EQ(record.estimates->layers.at({0, 1}).cycles, 7732);
}

TEST(VelaOutput, GoesByTheOrderInAChainWithoutNames)
{
    Model chain = *sample();
    Graph& graph = chain.graphs[0];
    graph.nodes.resize(4);
    for (TensorInfo& tensor : graph.tensors)
        tensor.name.clear();
    std::vector<vela::Row> rows;
    for (const char* op : {"Conv2D", "Conv2D", "DepthwiseConv2D", "Conv2D"})
        rows.push_back({.op = op, .name = "<unnamed>", .cost = {1}});
    EXPECT_THAT(vela::nodesOfRows(chain, rows),
                testing::ElementsAre(NodeId{0, 0}, NodeId{0, 1}, NodeId{0, 2}, NodeId{0, 3}));
}

TEST(VelaOutput, ReadsATableThatASpreadsheetSaved)
{
    const ScratchFolder scratch;
    std::string table = readFile(microData("vela/shapes_int8_per-layer.csv"));
    std::ranges::replace(table, ',', ';');
    writeFile(scratch / "saved.csv", "sep=;\r\n" + table + "Total;;;;;61270;;;;;;;;;;\r\n");
    EXPECT_EQ(readEvidenceAndEstimates(*sample(), scratch / "saved.csv").estimates->cycles, 61270);
}

TEST(VelaOutput, RefusesARowThatIsCutOff)
{
    const ScratchFolder scratch;
    const std::string table = readFile(microData("vela/shapes_int8_per-layer.csv"));
    writeFile(scratch / "cut.csv", table.substr(0, table.find(",8587")));
    EXPECT_THAT(refusalOfEvidence(*sample(), scratch / "cut.csv"), HasSubstr("line 2: found 5 columns, expected 16"));
    writeFile(scratch / "cut.csv", table.substr(0, table.find("AvgPool")));
    const Delegation half = readEvidenceAndEstimates(*sample(), scratch / "cut.csv");
    EXPECT_FALSE(half.estimates->cycles);
    EXPECT_EQ(half.graphs[0].causes.back(), Cause::Unknown);
}

} // namespace
} // namespace layerscope::test
