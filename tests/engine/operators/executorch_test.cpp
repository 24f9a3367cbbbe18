#include "engine/delegation/stored/delegate_calls.h"
#include "engine/delegation/summary.h"
#include "engine/explain/explanation.h"
#include "engine/input/feed.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/shape_inference.h"
#include "engine/tensors/error_sums.h"
#include "model/base/json.h"
#include "model/files/npy.h"
#include "model/formats/executorch/format.h"
#include "model/formats/read_model.h"
#include "model/formats/write_model.h"
#include "model/graph/memory_plan.h"
#include "model/graph/model_file.h"
#include "tests/fuzz/readers.h"
#include "tests/support/paths.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <map>
#include <random>
#include <set>

namespace layerscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Path casePath(const Path& relative)
{
    return sourcePath("tests/data/executorch") / relative;
}

ModelPtr programIn(const Path& folder)
{
    Model model = readModel(folder / "model.pte");
    inferShapes(model);
    return std::make_shared<const Model>(std::move(model));
}

Model programOf(std::string bytes)
{
    return readModel(std::make_shared<const ModelFile>("model.pte", std::move(bytes)));
}

Tensors runCase(const ModelPtr& model, const Path& folder)
{
    return runModel(model, Tensors{readNpy(folder / "input_0.npy")});
}

template <class Work>
std::string refusalOf(Work work)
{
    const auto result = attempt(work);
    return result ? "accepted" : result.error().message();
}

std::vector<std::string> operatorsIn(const Graph& graph)
{
    std::vector<std::string> names;
    for (const Node& node : graph.nodes)
        names.push_back(node.op);
    return names;
}

TEST(ExecuTorch, GivesTheRuntimesResultsAndPartitions)
{
    int cases = 0;
    for (const auto& entry : std::filesystem::directory_iterator(casePath(""))) {
        const Path& folder = entry.path();
        if (!exists(folder / "case.json"))
            continue;
        SCOPED_TRACE(pathText(folder.filename()));
        ++cases;
        const ModelPtr model = programIn(folder);
        const Tensors values = runCase(model, folder);
        const std::vector<int>& outputs = model->main().outputs;
        for (std::size_t position = 0; position < outputs.size(); ++position) {
            const Tensor expected = readNpy(folder / fmt::format("output_{}.npy", position));
            const Tensor& actual = values[outputs[position]];
            ASSERT_EQ(actual.spec(), expected.spec()) << position;
            EXPECT_GE(errorBetween(realValues(expected), realValues(actual)).sqnrDb(), 100) << position;
        }
        EXPECT_FALSE(exists(folder / fmt::format("output_{}.npy", outputs.size())));
        EXPECT_EQ(summarize(*model, delegateCallsOf(*model)).partitions,
                  parseJson(readFile(folder / "case.json"))["partitions"].get<std::int64_t>());
    }
    EXPECT_GE(cases, 16);
}

TEST(ExecuTorch, ShowsTheNodesAndScalesOfAnXnnpackPayload)
{
    const ModelPtr model = programIn(casePath("residual-xnnpack-int8"));
    const Graph& graph = model->main();
    const Node& stem = *std::ranges::find(graph.nodes, "XNNConv2d", &Node::op);
    EXPECT_EQ(stem.facts.activation.fusedName, "RELU");
    EXPECT_THAT(stem.facts.window.pads, ElementsAre(1, 1, 1, 1));
    EXPECT_EQ(graph.tensors[stem.input(1)].quantization->scales.size(), 8);

    // Nothing in this shape says where the channels are.
    const TensorInfo& image = graph.tensors[stem.output()];
    EXPECT_THAT(*image.shape, ElementsAre(1, 8, 8, 8));
    EXPECT_EQ(image.quantization->zeroPoint(), -128);
    EXPECT_EQ(axisOrderOf(model->format, image, *image.shape), AxisOrder::Nhwc);
    EXPECT_EQ(axisOrderOf(model->format, graph.tensors[graph.inputs[0]], {1, 3, 8, 8}), AxisOrder::Nchw);

    const Delegation record = delegateCallsOf(*model);
    EXPECT_EQ(record.provenance, Provenance::Recorded);
    EXPECT_EQ(record.graphs[0].partitions.at(0).delegateName, "XnnpackBackend");
    EXPECT_EQ(record.graphs[0].partitions.at(0).nodes.size(), graph.nodes.size());
}

TEST(ExecuTorch, ExplainsProductsAndSumsOfCodes)
{
    for (const char* name : {"residual-xnnpack-int8", "residual-fused-int8"}) {
        const ModelPtr model = programIn(casePath(name));
        const Tensors values = runCase(model, casePath(name));
        const auto valueOf = [&](int tensor) { return valueOrConstant(model->main(), values, tensor); };
        for (const Node& node : model->main().nodes) {
            const int tensor = node.output();
            if ((!node.facts.isProduct() && node.facts.kind != OpKind::Add) || !values[tensor].quantization())
                continue;
            for (std::int64_t element = 0; element < values[tensor].count(); element += 7)
                EXPECT_TRUE(explainValue(*model, {0, tensor}, element, valueOf, {}).arrives()) << node.op << element;
        }
    }
}

TEST(ExecuTorch, DrawsOtherBackEndsAsCompiledNodes)
{
    const ModelPtr model = programIn(casePath("other-backend"));
    const Graph& graph = model->main();
    const std::string backend = "BackendWithCompilerDemo";
    ASSERT_THAT(operatorsIn(graph), testing::Contains(backend));
    for (const Node& node : graph.nodes) {
        for (const int input : node.inputs)
            EXPECT_TRUE(graph.tensors[input].producer != noIndex || input == graph.inputs[0]) << node.op;
        EXPECT_FALSE(node.outputs.empty()) << node.op;
    }
    const Delegation record = delegateCallsOf(*model);
    EXPECT_TRUE(record.isOpaque);
    EXPECT_EQ(std::ssize(record.graphs[0].partitions), std::ranges::count(operatorsIn(graph), backend));
    EXPECT_THAT(refusalOf([&] { runModel(model, Tensors{Tensor::zeros({ElementType::Float32, {4, 4}})}); }),
                HasSubstr("supply its outputs"));

    // The file lists this method first.
    ASSERT_EQ(model->signatures.size(), 2);
    EXPECT_EQ(model->signatures[0].key, "forward");
    const Graph& classes = model->graphs[model->signatures[1].graph];
    EXPECT_EQ(storedValueAt(classes.tensors[classes.outputs.at(0)].constantValue(), 0), 5);
}

TEST(ExecuTorch, APayloadOfAnUnknownVersionIsACompiledNode)
{
    std::string bytes = readFile(casePath("residual-xnnpack-int8/model.pte"));
    const Model model = programOf(bytes.replace(bytes.find("XN01"), 4, "XN77"));
    ASSERT_THAT(operatorsIn(model.main()), ElementsAre("XnnpackBackend"));
    EXPECT_EQ(model.main().nodes[0].inputs, model.main().inputs);
    EXPECT_EQ(model.main().nodes[0].outputs, model.main().outputs);
    EXPECT_THAT(model.main().nodes[0].notUnderstood, HasSubstr("version"));
}

TEST(ExecuTorch, KeepsWhatAMethodStoresInABuffer)
{
    const ModelPtr model = programIn(casePath("buffer"));
    const Graph& graph = model->main();
    const auto copy = std::ranges::find(graph.nodes, "aten::copy_", &Node::op);
    const Tensor value = readNpy(casePath("buffer/input_0.npy"));
    RecurrentState state;
    Executor(model, {}).run({0, static_cast<int>(copy - graph.nodes.begin())},
                            Tensors{Tensor::zeros(value.spec()), value}, state, {});
    EXPECT_EQ(storedValue(*model, {0, copy->input(0)}, state), value);
}

TEST(ExecuTorch, DoesNotRunBothSidesOfABranch)
{
    const auto model = std::make_shared<const Model>(readModel(casePath("branching.pte")));
    for (const char* op : {"aten::exp.out", "aten::tanh.out"}) {
        const auto node = std::ranges::find(model->main().nodes, op, &Node::op);
        ASSERT_NE(node, model->main().nodes.end());
        EXPECT_THAT(node->notUnderstood, HasSubstr("after a jump"));
    }
    EXPECT_THAT(refusalOf([&] { runCase(model, casePath("codes")); }), HasSubstr("JumpFalseCall"));
}

TEST(ExecuTorch, ThePlanHoldsEachTensorWhileItIsNeededAndNoTwoCollide)
{
    for (const char* name : {"assorted-portable", "assorted-xnnpack", "residual-portable-int8", "other-backend"}) {
        SCOPED_TRACE(name);
        const ModelPtr model = programIn(casePath(name));
        const MemoryPlan plan = model->format->planMemory(*model);
        EXPECT_TRUE(plan.isStored);
        std::int64_t end = 0;
        for (const MemoryBlock& block : plan.blocks) {
            end = std::max(end, block.end());
            const TensorInfo& tensor = model->main().tensors[block.tensor.tensor];
            EXPECT_EQ(block.size, tensor.byteSize());
            EXPECT_TRUE(block.isLiveAt(tensor.producer + 1));
            EXPECT_TRUE(std::ranges::all_of(tensor.consumers, [&](int node) { return block.isLiveAt(node + 1); }));
            const auto collides = [&](const MemoryBlock& other) {
                return other.isLiveAt(block.first) && other.offset < block.end() && block.offset < other.end();
            };
            EXPECT_EQ(std::ranges::count_if(plan.blocks, collides), 1) << tensor.name;
        }
        // The export adds 64 bytes for XNNPACK, whose kernels read past the end of a tensor.
        EXPECT_EQ(roundUp(end, 16) + (plan.persistentBytes ? 64 : 0), plan.plannedBytes);
    }
}

TEST(ExecuTorch, EstimatesWhatXnnpackAllocatesForItself)
{
    const ModelPtr model = programIn(casePath("residual-xnnpack-int8"));
    const int weights = 8 * 27 + 8 * 9 + 5 * 8 + (8 + 8 + 5) * 4;
    // The stem's input and output.
    const int workspace = 8 * 8 * 3 + 8 * 8 * 8;
    EXPECT_EQ(model->format->planMemory(*model).persistentBytes, weights + workspace);
}

TEST(ExecuTorch, MakesUpADynamicInputInItsLargestShapeUnlessOneIsGiven)
{
    Model model = *programIn(casePath("dynamic-batch"));
    const int input = model.main().inputs.at(0);
    findRunnableShapes(model, 0);
    EXPECT_THAT(noiseFor(model.main().tensors[input], 1).shape(), ElementsAre(4, 3, 8, 8));

    const std::map<TensorId, Shape> given{{{0, input}, {2, 3, 8, 8}}};
    inferShapes(model, given);
    findRunnableShapes(model, 0, given);
    EXPECT_THAT(noiseFor(model.main().tensors[input], 1).shape(), ElementsAre(2, 3, 8, 8));
}

TEST(ExecuTorch, OpensWithoutItsDataFileAndSaysWhatIsMissing)
{
    const Path source = casePath("weights-apart");
    const Path weights = source / "_default_external_constant.ptd";
    EXPECT_THAT(weightFilesOf(programIn(source)->file), ElementsAre(weights));

    const ScratchFolder folder;
    std::filesystem::copy(source / "model.pte", folder.path());
    const auto run = [&] { runCase(programIn(folder.path()), source); };
    EXPECT_THAT(refusalOf(run), HasSubstr("is kept in a .ptd file, and none beside the model has it"));
    std::filesystem::copy(weights, folder / "one.ptd");
    std::filesystem::copy(weights, folder / "other.ptd");
    EXPECT_THAT(refusalOf(run), HasSubstr("name the right one model.ptd"));
    std::filesystem::copy(weights, folder / "model.ptd");
    EXPECT_EQ(refusalOf(run), "accepted");
    EXPECT_THAT(refusalOf([&] { readModel(weights); }), HasSubstr("open the .pte file"));
}

TEST(ExecuTorch, RefusesWhatItCannotDoWithTheCause)
{
    const std::string bytes = readFile(casePath("residual-xnnpack-int8/model.pte"));
    EXPECT_THAT(refusalOf([&] { writeModel(programOf(bytes)); }), HasSubstr("ExecuTorch models cannot be written"));
    EXPECT_THAT(refusalOf([&] { programOf(std::string(bytes).replace(4, 4, "ET13")); }), HasSubstr("version ET13"));
    for (const std::size_t length : {std::size_t{12}, std::size_t{200}, bytes.size() - 1})
        EXPECT_THAT(refusalOf([&] { programOf(bytes.substr(0, length)); }), HasSubstr("truncated")) << length;
    std::string damaged = bytes;
    damaged.replace(damaged.find("XN01") - 4, 4, "\xF0\xFF\xFF\x0F");
    EXPECT_THAT(refusalOf([&] { programOf(damaged); }), HasSubstr("an XNNPACK payload that is truncated or damaged"));
}

/// Sanitizers watch these runs.
TEST(ExecuTorch, DamagedProgramsAreReadOrRefused)
{
    const auto readers = fuzzedReaders();
    const auto reader =
        std::ranges::find_if(readers, [](auto entry) { return std::string_view(entry.name) == "executorch"; });
    std::mt19937 random(1);
    std::set<bool> outcomes;
    for (const char* name : {"residual-xnnpack-int8", "residual-portable-int8", "other-backend"}) {
        const std::string bytes = readFile(casePath(name) / "model.pte");
        for (int trial = 0; trial < 30; ++trial) {
            std::string damaged = bytes;
            damaged[random() % damaged.size() / 4 * 4] = static_cast<char>(random() % 16);
            outcomes.insert(attempt([&] { reader->read(damaged); }).has_value());
        }
    }
    EXPECT_THAT(outcomes, ElementsAre(false, true));
}

} // namespace
} // namespace layerscope::test
