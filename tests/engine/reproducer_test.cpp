#include "engine/input/open_inputs.h"
#include "engine/reproducer/reproducer.h"
#include "model/formats/read_model.h"
#include "model/formats/tflite/format.h"
#include "model/graph/model_file.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/onnx_bytes.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

#include <random>

namespace layerscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// A model that has been run.
struct Subject {
    ModelPtr model;
    Tensors values;

    explicit Subject(Model read, const Tensors& inputs = {}) : model(std::make_shared<const Model>(std::move(read)))
    {
        values = runModel(model, inputs.empty() ? openInputs(model, {}).load(0).tensors : inputs);
    }

    Reproducer extract(const std::string& nodes, bool scramble = false, std::shared_ptr<const Trace> device = {}) const
    {
        return makeReproducer(model, {.nodes = parseNodeList(nodes, model->main().nodes.size()),
                                      .valueOf = [this](int tensor) { return values[tensor]; },
                                      .device = std::move(device),
                                      .scramble = scramble});
    }

    void expectSameOutputs(const std::string& nodes) const
    {
        const Reproducer made = extract(nodes);
        ASSERT_FALSE(made.failure) << nodes << ": " << made.failure->message();
        for (std::size_t position = 0; position < made.expected.size(); ++position)
            EXPECT_TRUE(made.expected[position] == values[made.cut.outputs[position]]) << nodes;
    }
};

Model fromBytes(const std::string& bytes)
{
    return readModel(std::make_shared<const ModelFile>("given.onnx", bytes));
}

const std::string& bytesOf(const Reproducer& made)
{
    return *made.model->file->contents();
}

TEST(NodeList, IsRangesAndNumbers)
{
    EXPECT_THAT(parseNodeList("7, 2-4,3", 8), ElementsAre(2, 3, 4, 7));
    EXPECT_EQ(nodeListText({7, 2, 3, 4, 4}), "2-4,7");
    EXPECT_THAT(refusalOf([] { parseNodeList("4-8", 8); }), HasSubstr("there is no node 8"));
    EXPECT_THAT(refusalOf([] { parseNodeList("4-2", 8); }), HasSubstr("ends before it starts"));
    EXPECT_THAT(refusalOf([] { parseNodeList("conv", 8); }), HasSubstr("not a node's number"));
}

TEST(Reproducer, AnyRangeComputesWhatItDidInTheModel)
{
    std::mt19937 random(1);
    for (const char* name : {"shapes_int8.tflite", "shapes_qdq.onnx"}) {
        const Subject subject(readModel(samplePath(name)));
        const std::size_t count = subject.model->main().nodes.size();
        for (int trial = 0; trial < 12; ++trial) {
            const std::size_t first = random() % count;
            subject.expectSameOutputs(fmt::format("{}-{}", first, first + random() % (count - first)));
        }
    }
}

TEST(Reproducer, KeepsOptionsAndDropsOtherWeights)
{
    const Subject subject(readModel(samplePath("shapes_int8.tflite")));
    const Reproducer made = subject.extract("0");
    ASSERT_EQ(made.model->main().nodes.size(), 1);
    EXPECT_EQ(made.model->main().tensors.size(), 4);
    const Node& original = subject.model->main().nodes[0];
    EXPECT_EQ(made.model->main().nodes[0].version, original.version);
    for (const Attribute& option : original.attributes)
        EXPECT_TRUE(*made.model->main().nodes[0].attributes.find(option.name) == option.value) << option.name;
    EXPECT_LT(made.model->fileSize, subject.model->fileSize / 4);
}

TEST(Reproducer, KeepsNestedGraphsAndCanHideNamesAndWeights)
{
    const Tensor yes = convert(Tensor::of<float>({1}, {1}), ElementType::Bool);
    const Subject subject(fromBytes(onnx_bytes::nestedBranches()), {Tensor::of<float>({4}, {1, 1, 1, 1}), yes});
    const Reproducer plain = subject.extract("1");
    EXPECT_THAT(toDoubles(plain.expected.at(0)), ElementsAre(0, 1, 2, 3));
    EXPECT_THAT(bytesOf(plain), testing::AllOf(HasSubstr("secret_weight"), Not(HasSubstr("unused"))));

    const Reproducer scrambled = subject.extract("1", true);
    EXPECT_THAT(bytesOf(scrambled), Not(HasSubstr("secret")));
    EXPECT_NE(scrambled.expected.at(0), plain.expected[0]);
}

TEST(Reproducer, KeepsOnlyTheFunctionsThatAreCalled)
{
    const Subject subject(fromBytes(onnx_bytes::twoCalls()), {Tensor::of<float>({2}, {-2, 2})});
    EXPECT_THAT(bytesOf(subject.extract("0")), Not(HasSubstr("MyUnused")));
    const Reproducer scrambled = subject.extract("0", true);
    EXPECT_THAT(bytesOf(scrambled), Not(HasSubstr("MyLeak")));
    EXPECT_THAT(toDoubles(scrambled.expected.at(0)), ElementsAre(-1, 2));
}

TEST(Reproducer, ScramblingReplacesWeightsButNotScales)
{
    for (const char* name : {"shapes_int8.tflite", "shapes_qdq.onnx"}) {
        const Subject subject(readModel(samplePath(name)));
        const std::string all = fmt::format("0-{}", subject.model->main().nodes.size() - 1);
        const Reproducer plain = subject.extract(all);
        const Reproducer scrambled = subject.extract(all, true);
        ASSERT_FALSE(scrambled.failure);
        for (std::size_t index = 0; index < plain.model->main().tensors.size(); ++index) {
            const Tensor before = plain.model->main().tensors[index].constantValue();
            const TensorInfo& after = scrambled.model->main().tensors[index];
            EXPECT_THAT(after.name, testing::MatchesRegex("n[0-9]+"));
            EXPECT_EQ(before.spec(), after.constantValue().spec());
            EXPECT_EQ(before != after.constantValue(), before.quantization() && before.count() > 1) << name << index;
        }
    }
}

TEST(Reproducer, StartsFromWhatTheDeviceRecorded)
{
    const Subject subject(readModel(samplePath("shapes_int8.tflite")));
    const auto outputOf = [&](int node) { return subject.model->main().nodes[node].outputs[0]; };
    const auto device = std::make_shared<Trace>();
    for (const int node : {0, 2})
        device->tensors[{.tensor = outputOf(node)}] = Tensor::zeros(subject.values[outputOf(node)].spec());
    EXPECT_THAT(smallestPiece(*subject.model, {0, outputOf(2)}, *device), ElementsAre(1, 2));

    const Reproducer made = subject.extract("1-2", false, device);
    EXPECT_EQ(made.inputs.at(0), device->find(outputOf(0)));
    EXPECT_EQ(made.device.at(0), device->find(outputOf(2)));
    EXPECT_NE(made.expected.at(0), subject.values[outputOf(2)]);
}

TEST(Reproducer, KeepsStateLoopsAndSparseWeightsOfRealModels)
{
    SKIP_WITHOUT_CORPUS();
    for (const auto& [name, op] : {std::pair{"wakeword-streaming-int8", "READ_VARIABLE"},
                                   {"mnist-lstm-int8", "UNIDIRECTIONAL_SEQUENCE_LSTM"},
                                   {"face-sparse-fp16", "DENSIFY"},
                                   {"ocr-while-hybrid", "WHILE"}}) {
        const Subject subject(readModel(corpusPath("tflite") / name / "model.tflite"));
        const std::vector<Node>& nodes = subject.model->main().nodes;
        const auto node = std::ranges::find(nodes, op, &Node::op) - nodes.begin();
        subject.expectSameOutputs(fmt::format("{}-{}", node, node + 1));
    }
}

TEST(Reproducer, RefusesStateThatAnotherNodeHasWritten)
{
    ModelBuilder builder(&tfLiteFormat);
    const int input = builder.input({ElementType::Float32, {1}});
    const int handle = builder.tensor(ElementType::Resource);
    builder.node("VAR_HANDLE", {}, {handle});
    builder.node("ASSIGN_VARIABLE", {handle, input}, {});
    builder.node("READ_VARIABLE", {handle}, {builder.tensor()});
    EXPECT_THAT(refusalOf([&] { makeReproducer(builder.build(), {.nodes = {2}}); }),
                HasSubstr("state that node #1 ASSIGN_VARIABLE has written"));
}

} // namespace
} // namespace layerscope::test
