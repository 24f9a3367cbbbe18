#include "app/session/open_model.h"
#include "app/workspace/debugger.h"
#include "engine/explain/unpacked_weights.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/named_shapes.h"
#include "model/base/json.h"
#include "model/formats/onnx/format.h"
#include "model/formats/write_model.h"
#include "model/tensor/convert.h"
#include "tests/app/run_program.h"
#include "tests/app/window_fixture.h"
#include "tests/support/model_builder.h"
#include "tests/support/onnx_bytes.h"
#include "tests/support/paths.h"
#include "views/graph/scene.h"
#include "views/panels/layer_list.h"
#include "views/tensor/inspector_panel.h"

#include <QLabel>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <span>
#include <string>
#include <vector>

namespace layerscope::test {
namespace {

using namespace onnx_bytes;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pointwise;

/// The nodes of `decoder`.
enum DecoderNode : std::uint8_t { Embed, Size, Sized, FirstBlock, Fused = 9, Turn, Scores, Weights, Mix, Head };

constexpr int width = 16;
constexpr int vocabulary = 4;

/// Sizes are numbers or names.
std::string tensorValue(const std::string& name, int type, const Names& sizes)
{
    Names dimensions;
    for (const std::string& size : sizes)
        dimensions.push_back(std::isdigit(size.front()) != 0 ? number(1, std::stoi(size)) : nested(2, size));
    return nested(1, name) + nested(2, nested(1, number(1, type) + nested(2, each(1, dimensions))));
}

std::string integer(const std::string& name, std::int64_t value)
{
    return nested(1, name) + number(3, value) + number(20, 2);
}

std::string matrix(const std::string& name, int rows)
{
    std::vector<float> values(static_cast<std::size_t>(rows) * width);
    for (std::size_t at = 0; at < values.size(); ++at)
        values[at] = std::sin(static_cast<float>(at * at + name.size())) / 2;
    return number(1, rows) + number(1, width) + number(2, 1) + nested(8, name) +
           nested(9, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
}

/// Three blocks as PyTorch's dynamo exporter marks them, a fused attention with a cache, a spelled-out one, and scores
/// from 4-bit weights. In those, each byte of output n holds the codes n and 15 − n.
std::string decoder()
{
    const std::string runtimes = nested(7, "com.microsoft");
    Names nodes{node("Gather", {"table", "input_ids"}, {"embedded"}), node("Shape", {"embedded"}, {"size"}),
                node("Reshape", {"embedded", "size"}, {"x0"})};
    for (int block = 0; block < 3; ++block) {
        const std::string scopes = fmt::format("['', 'body', 'body.layer.{}', 'linear']", block);
        const std::string metadata = nested(9, nested(1, "pkg.torch.onnx.name_scopes") + nested(2, scopes));
        const std::string product = fmt::format("product{}", block);
        nodes.push_back(node("MatMul", {fmt::format("x{}", block), "square"}, {product}) + metadata);
        nodes.push_back(node("Tanh", {product}, {fmt::format("x{}", block + 1)}) + metadata);
    }
    const std::string turn = nested(1, "perm") + number(8, 0) + number(8, 2) + number(8, 1) + number(20, 7);
    nodes.insert(
        nodes.end(),
        {node("MultiHeadAttention", {"x3", "x3", "x3", "", "", "", "past.key", "past.value"},
              {"attended", "present.key", "present.value"}, {integer("num_heads", 2), integer("unidirectional", 1)}) +
             runtimes,
         node("Transpose", {"x3"}, {"turned"}, {turn}), node("MatMul", {"x3", "turned"}, {"scores"}),
         node("Softmax", {"scores"}, {"weights"}), node("MatMul", {"weights", "x3"}, {"mixed"}),
         node("MatMulNBits", {"attended", "packed", "scales"}, {"logits"},
              {integer("K", width), integer("N", vocabulary), integer("bits", 4), integer("block_size", 16)}) +
             runtimes});
    std::string codes;
    for (int output = 0; output < vocabulary; ++output)
        codes.append(width / 2, static_cast<char>(output | (15 - output) << 4));
    const std::string packed = number(1, vocabulary) + number(1, 1) + number(1, width / 2) + number(2, 2) +
                               nested(8, "packed") + nested(9, codes);
    Names outputs;
    for (const char* name : {"logits", "present.key", "present.value", "mixed"})
        outputs.push_back(nested(1, name));
    const Names cache{"batch", "2", "past", "8"};
    return model(graph(nodes,
                       {tensorValue("input_ids", 7, {"batch", "sequence"}), tensorValue("past.key", 1, cache),
                        tensorValue("past.value", 1, cache)},
                       outputs,
                       {matrix("table", vocabulary), matrix("square", width), packed, floats("scales", {1, 2, 3, 4})}));
}

class TransformerWindow : public WindowTest {
protected:
    TransformerWindow()
    {
        writeFile(modelFile, decoder());
        writeFile(promptFile, "a b c\n");
        writeFile(scratch / "tokenizer.json", R"({"pre_tokenizer": {"type": "BertPreTokenizer"},
            "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                      "max_input_chars_per_word": 20, "vocab": {"[UNK]": 0, "a": 1, "b": 2, "c": 3}}})");
    }

    Settings settings() const { return {{"model", {modelFile}}, {"input", {promptFile}}}; }
    std::string status() { return child<QLabel>("runStatus").text().toStdString(); }

    const TensorSubject& subjectOf(int node)
    {
        workspace.selectNode({0, node});
        settle();
        return *child<InspectorPanel>().state().subject;
    }

    ScratchFolder scratch;
    std::string modelFile = pathText(scratch / "model.onnx");
    std::string promptFile = pathText(scratch / "prompts.txt");
};

TEST_F(TransformerWindow, RepeatedModulesFoldIntoOneCardAndUnfoldIntoBlocks)
{
    const ModelPtr opened = openModel(settings());
    const ScenePtr folded = buildScene({opened, 0, {}, {{.scopes = true}}});
    const int card = folded->cardOfNode(FirstBlock);
    EXPECT_EQ(folded->folds.all[card].nodes.size(), 6);
    EXPECT_EQ(folded->cards[card].title, "layer.0…2");
    EXPECT_THAT(folded->cards[card].summary, HasSubstr("3 blocks alike"));

    const ScenePtr blocks = buildScene({opened, 0, {}, {{.scopes = true}, {}, {"body/layer.0…2"}}});
    EXPECT_EQ(blocks->cards[blocks->cardOfNode(FirstBlock + 2)].title, "layer.1");
    EXPECT_EQ(scopeAround(opened->main(), blocks->folds, blocks->cardOfNode(FirstBlock)), "body/layer.0…2");
}

TEST(Repeats, ShareOneCardForTheirOwnInputsAndEndWhereTheWeightsDiffer)
{
    ModelBuilder builder(&onnxFormat);
    int last = builder.input({ElementType::Float32, {1, 2}});
    for (const int block : {0, 1, 2, 3}) {
        const Tensor weights = Tensor::zeros({ElementType::Float32, {2, block == 3 ? 1 : 2}});
        last = builder.apply("MatMul", {builder.apply("Relu", {last}), builder.constant(weights)});
        const int cache = builder.input({ElementType::Float32, {1}});
        builder.graph().tensors[cache].name = fmt::format("past.{}", block);
        last = builder.apply("Add", {last, cache});
        for (Node& added : std::span(builder.graph().nodes).last(3))
            added.name = fmt::format("/block{}/{}", block, added.op);
    }
    builder.output(last);
    const ScenePtr scene = buildScene({builder.build(), 0, {}, {{.scopes = true}}});
    EXPECT_EQ(scene->cards[0].title, "block0…2");
    EXPECT_EQ(scene->cards[1].title, "block3");
    EXPECT_EQ(scene->cards[0].incoming.size(), 2);
    EXPECT_THAT(scene->cards, testing::Contains(testing::Field(&Card::summary, "and 2 more inputs")));
}

TEST(PackedWeights, ATableAndLevelsAreShownAsTheirOperatorsReadThem)
{
    ModelBuilder builder(&onnxFormat, 1);
    std::vector<std::uint8_t> bytes(32);
    for (std::size_t at = 0; at < bytes.size(); ++at)
        bytes[at] = static_cast<std::uint8_t>(37 * at);
    const int table = builder.constant(Tensor::of({2, 16}, bytes));
    const int levels = builder.constant(Tensor::of({32}, bytes));
    const int scales = builder.constant(Tensor::of<float>({2, 2}, {1, 2, 3, 4}));
    const int zeroPoints = builder.constant(Tensor::of<std::uint8_t>({2, 1}, {0x21, 0x9F}));
    const int rows = builder.constant(Tensor::of<std::int64_t>({2}, {0, 1}));
    const int identity = builder.constant(Tensor::of<float>({2, 2}, {1, 0, 0, 1}));
    const int gathered = builder.tensor();
    const int multiplied = builder.tensor();
    const Attribute blocks{"block_size", std::int64_t{16}};
    builder.node("GatherBlockQuantized", {table, rows, scales, zeroPoints}, {gathered}, {blocks}).domain =
        "com.microsoft";
    builder
        .node("MatMulBnb4", {identity, levels, scales}, {multiplied},
              {blocks, {"K", std::int64_t{2}}, {"N", std::int64_t{32}}})
        .domain = "com.microsoft";
    const ModelPtr built = builder.build();
    const Tensors values = runModel(built, {});
    EXPECT_EQ(unpackedWeights(*built, {0, table}).type(), ElementType::UInt4);
    EXPECT_EQ(realValues(unpackedWeights(*built, {0, table})), values[gathered]);
    EXPECT_EQ(toDoubles(unpackedWeights(*built, {0, levels})), toDoubles(values[multiplied]));
    EXPECT_FALSE(unpackedWeights(*built, {0, scales}));
}

TEST_F(TransformerWindow, ModuleNamesStayInAWrittenFileButNotInADisguisedOne)
{
    const ModelPtr opened = openModel(settings());
    const Cut cut = cutOut(*opened, 0, {FirstBlock});
    EXPECT_THAT(writeModel(*opened), HasSubstr("body.layer.0"));
    EXPECT_THAT(writeModel(*opened), Not(HasSubstr("body/layer.0")));
    EXPECT_THAT(writeModel(*opened, cut, scrambling(opened)), Not(HasSubstr("body")));
}

TEST_F(TransformerWindow, EdgesKeepTheNamesOfDimensionsThatAnInputHasFixed)
{
    const ModelPtr opened = openModel(settings());
    const std::vector<std::string> shapes = namedShapes(*opened, 0);
    EXPECT_EQ(shapes[findTensor(opened->main(), "turned")], "batch×16×sequence");
    EXPECT_EQ(shapes[findTensor(opened->main(), "present.key")], "batch×2×(past+sequence)×8");
    const ScenePtr scene = buildScene({opened});
    EXPECT_EQ(scene->wires[scene->cards[scene->cardOfNode(Scores)].outgoing.front()].label, "batch×sequence×sequence");
    const ScenePtr nameless = buildScene({.model = opened, .showsNames = false});
    EXPECT_EQ(nameless->wires[nameless->cards[nameless->cardOfNode(Scores)].outgoing.front()].label, "1×3×3");
}

TEST_F(TransformerWindow, ShapePlumbingIsFoldedAwayUntilItIsAskedFor)
{
    open(settings());
    const ScenePtr scene = buildScene({workspace.model()});
    EXPECT_EQ(scene->cardOfNode(Size), scene->cardOfNode(Sized));
    EXPECT_EQ(scene->cards[scene->cardOfNode(Sized)].detail, "with 1 shape node");
    EXPECT_TRUE(child<LayerList>().isRowHidden(Size));
    press(Qt::Key_F10);
    press(Qt::Key_F10);
    EXPECT_EQ(status(), "Paused after #2 Reshape");
    press(Qt::CTRL | Qt::Key_F10);
    EXPECT_EQ(status(), "Paused after #0 Gather");
    press(Qt::Key_F11);
    EXPECT_EQ(status(), "Paused after #1 Shape");
    EXPECT_FALSE(child<LayerList>().isRowHidden(Size));
    press(Qt::Key_F10);
    choose("All QDQ layers");
    EXPECT_FALSE(child<LayerList>().isRowHidden(Size));
}

TEST_F(TransformerWindow, TheNextModelHasNoRowsFoldedAway)
{
    open(settings());
    open({{option::model, {pathText(samplePath("shapes_int8.tflite"))}}});
    EXPECT_FALSE(child<LayerList>().isRowHidden(Size));
}

TEST_F(TransformerWindow, AStreamOfTokensEndsWithTheScoresOfTheWholePrompt)
{
    const Json whole = parseJson(runProgram({"run", modelFile, "--input", promptFile, "--json"}).out);
    writeFile(promptFile, "a\na b c\n");
    const Json streamed = parseJson(runProgram({"run", modelFile, "--input", promptFile, "--json", "--stream"}).out);
    const std::vector<double> all = whole["outputs"][0]["values"];
    ASSERT_EQ(all.size(), 3 * vocabulary);
    EXPECT_THAT(streamed["outputs"][0]["values"].get<std::vector<double>>(),
                Pointwise(DoubleNear(1e-4), std::vector(all.end() - vocabulary, all.end())));
    EXPECT_EQ(streamed["outputs"][1]["shape"], whole["outputs"][1]["shape"]);
    ASSERT_EQ(streamed["tokens"].size(), 4);
    EXPECT_EQ(streamed["tokens"][2]["text"], " b");
    const Names texts{" [UNK]", " a", " b", " c"};
    EXPECT_EQ(streamed["tokens"][1]["predicted"],
              texts[std::max_element(all.begin(), all.begin() + vocabulary) - all.begin()]);
}

TEST_F(TransformerWindow, TheDebuggerGoesTokenByTokenAndBack)
{
    open(settings());
    click("Token");
    press(Qt::SHIFT | Qt::Key_F7);
    EXPECT_EQ(child<QLabel>("currentToken").text().toStdString(), "b");
    EXPECT_THAT(status(), HasSubstr("token 2 of 3: \" b\", predicts \""));
    const AttentionAxes axes = subjectOf(Fused).attention.value().axes;
    EXPECT_THAT(axes.queries, ElementsAre(" b"));
    EXPECT_THAT(axes.keys, ElementsAre(" a", " b"));
    press(Qt::Key_F10);
    EXPECT_THAT(status(), HasSubstr("#0 Gather · token 3 of 3: \" c\" · prompts.txt, line 1"));
    press(Qt::CTRL | Qt::Key_F10);
    press(Qt::CTRL | Qt::Key_F10);
    EXPECT_THAT(status(), HasSubstr("token 2 of 3"));
    EXPECT_THAT(failures, IsEmpty());
}

TEST_F(TransformerWindow, AttentionHasTokensOnBothAxesAlsoInsideAFusedOperator)
{
    open(settings());
    const ShownAttention inside = subjectOf(Fused).attention.value();
    EXPECT_TRUE(inside.isInsideLayer);
    ASSERT_THAT(inside.scores->values.shape(), ElementsAre(1, 2, 3, 3));
    const std::vector<double> weights = toDoubles(inside.scores->values);
    EXPECT_THAT(std::vector(weights.begin(), weights.begin() + 3), Pointwise(DoubleNear(1e-6), {1, 0, 0}));
    EXPECT_NEAR(weights[6] + weights[7] + weights[8], 1, 1e-5);
    EXPECT_THAT(child<QLabel>("Picked attention").text().toStdString(), HasSubstr("“a” attends to “a”"));

    for (const int node : {Scores, Weights})
        EXPECT_THAT(subjectOf(node).attention.value().axes.keys, ElementsAre(" a", " b", " c"));
    EXPECT_FALSE(subjectOf(Mix).attention);
}

TEST_F(TransformerWindow, PackedWeightsAreShownAsCodesWithTheirBlocks)
{
    const Json shown = parseJson(runProgram({"tensor", modelFile, "packed", "--json"}).out);
    EXPECT_EQ(shown["type"], "uint4");
    EXPECT_EQ(shown["shape"], Json({width, vocabulary}));
    EXPECT_EQ(shown["quantization"]["block_size"], 16);
    EXPECT_EQ(shown["stats"]["min"], (3 - 8) * 4);
    EXPECT_EQ(shown["stats"]["max"], (12 - 8) * 4);

    open(settings());
    workspace.selectTensor({0, findTensor(workspace.model()->main(), "packed")});
    settle();
    EXPECT_EQ(elementText(*child<InspectorPanel>().state().subject->summary, vocabulary + 1),
              "[1, 1] = 14 → 12, in block 0 with scale 2 and zero point 8");
    choose("Change one value");
    EXPECT_THAT(failures.join("").toStdString(), HasSubstr("packed"));
}

TEST_F(TransformerWindow, EveryTableCanShowThePartner)
{
    const std::string quantized = pathText(samplePath("shapes_qdq.onnx"));
    const std::string twin = pathText(samplePath("shapes_float.onnx"));
    const std::string input = pathText(samplePath("images/star_1.png"));
    const Json compared =
        parseJson(runProgram({"compare", quantized, "--reference", twin, "--input", input, "--json"}).out);
    const Json& layer = compared["layers"][2];
    const std::string partner = layer["reference_tensor"];
    EXPECT_THAT(runProgram({"compare", quantized, "--reference", twin, "--input", input, "--partners"}).out,
                HasSubstr(fmt::format("  {}\n", partner)));
    for (const char* name : {"layers.csv", "layers.html"})
        runProgram({"report", quantized, "--reference", twin, "--input", input, "-o", pathText(scratch / name)});
    EXPECT_THAT(readFile(scratch / "layers.csv"), HasSubstr(fmt::format(",{}\r\n", partner)));
    EXPECT_THAT(readFile(scratch / "layers.html"), HasSubstr(">Partner<"));

    open({{"model", {quantized}}, {"reference", {twin}}, {"input", {input}}});
    auto& list = child<LayerList>();
    const int before = list.rowHeight(0);
    choose("Show each layer's partner");
    EXPECT_GT(list.rowHeight(0), before);
    const int row = workspace.layers(0).indexOfNode[layer["node"].get<int>()];
    EXPECT_THAT(list.model()->index(row, 2).data(Qt::ToolTipRole).toString().toStdString(),
                HasSubstr("Partner: " + partner));
}

} // namespace
} // namespace layerscope::test
