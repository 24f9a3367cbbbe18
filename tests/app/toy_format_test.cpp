#include "engine/operators/registry.h"
#include "engine/operators/shared/product.h"
#include "engine/operators/shared/unary.h"
#include "engine/runtime/executor.h"
#include "model/base/json.h"
#include "model/formats/formats.h"
#include "model/formats/read_model.h"
#include "model/graph/model_file.h"
#include "tests/app/run_program.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <sstream>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// After "TOY" come the operators of a chain that works on two floats: "rectify", or "blend" and its four weights.
Model readToy(const ModelFilePtr& file)
{
    const Shape pair{1, 2};
    Graph graph{.tensors = {{.name = "x", .type = ElementType::Float32, .shape = pair, .declaredShape = pair}},
                .inputs = {0},
                .outputs = {0}};
    const auto add = [&](TensorInfo tensor) {
        tensor.name = fmt::format("t{}", graph.tensors.size());
        graph.tensors.push_back(std::move(tensor));
        return static_cast<int>(graph.tensors.size()) - 1;
    };
    std::istringstream text(file->read({3, file->size() - 3}));
    for (std::string op; text >> op;) {
        Node node{.op = op, .inputs = graph.outputs};
        if (op == "blend") {
            std::vector<float> weights(4);
            for (float& weight : weights)
                text >> weight;
            node.inputs.push_back(add({.type = ElementType::Float32,
                                       .shape = Shape{2, 2},
                                       .constant = Constant(Tensor::of({2, 2}, weights))}));
        }
        graph.outputs = node.outputs = {add({})};
        graph.nodes.push_back(std::move(node));
    }
    return {.graphs = {std::move(graph)}};
}

void describeToy(const Graph& /*graph*/, const Node& node, OpFacts& facts)
{
    facts = node.op == "blend" ? OpFacts{.kind = OpKind::MatrixProduct, .weights = 1, .channelAxis = -1}
                               : OpFacts{.kind = OpKind::Clamp, .activation = {.lowest = 0}};
}

Product describeBlend(const NodeView& node)
{
    return matrixProduct(node.input(0), node.input(1));
}

constexpr ModelFormat toyFormat{.name = "Toy",
                                .recognizes = [](std::string_view start) { return start.starts_with("TOY"); },
                                .read = readToy,
                                .describe = describeToy};

constexpr OpDefinition toyOperators[] = {productOperator<describeBlend>("blend", {2}), {"rectify", {1}, prepareRelu}};

class ToyFormat : public testing::Test {
protected:
    ToyFormat()
    {
        modelFormats().push_back(&toyFormat);
        setOperators(&toyFormat, toyOperators);
        writeFile(m_model, "TOY blend 1 -2 0.5 0.25 rectify blend 0.3 0.7 -0.9 1");
    }
    ~ToyFormat() override { modelFormats().pop_back(); }

    ScratchFolder m_folder;
    std::string m_model = pathText(m_folder / "chain.toy");
};

TEST_F(ToyFormat, OpensAndIsDrawn)
{
    const Json info = Json::parse(runProgram({"info", m_model, "--json"}).out);
    EXPECT_EQ(info["format"], "toy");
    EXPECT_EQ(info["graphs"][0]["nodes"][0]["macs"], 4);
    ASSERT_EQ(runProgram({"graph", m_model, "-o", m_folder / "chain.svg"}).status, ExitStatus::Done);
    EXPECT_THAT(readFile(m_folder / "chain.svg"), AllOf(HasSubstr("blend"), HasSubstr("rectify"), HasSubstr("2 ch")));
}

TEST_F(ToyFormat, Runs)
{
    const auto model = std::make_shared<const Model>(readModel(m_model));
    const Tensors values = runModel(model, Tensors{Tensor::of<float>({1, 2}, {2, 4})});
    EXPECT_THAT(toVector<float>(values.back()), ElementsAre(4 * 0.3F, 4 * 0.7F));
    EXPECT_EQ(runProgram({"run", m_model}).status, ExitStatus::Done);
}

TEST_F(ToyFormat, IsComparedWithItsSimulationAndWithATwin)
{
    const auto lastLayer = [&](const std::string& option, const std::string& value) {
        const ProgramOutput compared = runProgram({"compare", m_model, option, value, "--json"});
        EXPECT_EQ(compared.status, ExitStatus::Done) << compared.err;
        return Json::parse(compared.out)["layers"].back();
    };
    const Json simulated = lastLayer("--simulate", "int8");
    EXPECT_EQ(simulated["op"], "blend");
    EXPECT_GT(simulated["total"]["sqnr_db"].get<double>(), 30);

    // The twin's last weights are a tenth larger, so the difference is an eleventh of its output.
    writeFile(m_folder / "twin.toy", "TOY blend 1 -2 0.5 0.25 rectify blend 0.33 0.77 -0.99 1.1");
    EXPECT_NEAR(lastLayer("--reference", m_folder / "twin.toy")["total"]["sqnr_db"].get<double>(), 20.83, 0.01);
}

} // namespace
} // namespace layerscope::test
