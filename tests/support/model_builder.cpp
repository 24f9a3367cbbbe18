#include "tests/support/model_builder.h"

#include "engine/runtime/executor.h"

namespace layerscope::test {

ModelBuilder::ModelBuilder(const ModelFormat* format, int version) : m_version(version)
{
    m_model.format = format;
    m_model.graphs.emplace_back();
}

int ModelBuilder::tensor(ElementType type, QuantizationPtr quantization)
{
    const auto index = static_cast<int>(graph().tensors.size());
    graph().tensors.push_back(
        {.name = fmt::format("t{}", index), .type = type, .quantization = std::move(quantization)});
    return index;
}

int ModelBuilder::input(const TensorSpec& spec)
{
    const int index = tensor(spec.type, spec.quantization);
    graph().tensors[index].shape = graph().tensors[index].declaredShape = spec.shape;
    graph().inputs.push_back(index);
    return index;
}

int ModelBuilder::constant(const Tensor& value)
{
    const int index = input(value.spec());
    graph().inputs.pop_back();
    graph().tensors[index].constant = Constant(value);
    return index;
}

Node& ModelBuilder::node(const std::string& op, std::vector<int> inputs, std::vector<int> outputs,
                         Attributes attributes)
{
    const std::size_t dot = op.rfind('.');
    return graph().nodes.emplace_back(Node{.op = op.substr(dot + 1),
                                           .domain = dot == std::string::npos ? "" : op.substr(0, dot),
                                           .version = m_version,
                                           .inputs = std::move(inputs),
                                           .outputs = std::move(outputs),
                                           .attributes = std::move(attributes)});
}

int ModelBuilder::apply(const std::string& op, std::vector<int> inputs, Attributes attributes)
{
    const TensorInfo& first = graph().tensors[inputs.at(0)];
    const int result = tensor(first.type, first.quantization);
    node(op, std::move(inputs), {result}, std::move(attributes));
    return result;
}

void ModelBuilder::output(int index)
{
    graph().outputs.push_back(index);
}

int ModelBuilder::beginSubgraph()
{
    m_model.graphs.emplace_back();
    return static_cast<int>(m_model.graphs.size()) - 1;
}

ModelPtr ModelBuilder::build() const
{
    auto model = std::make_shared<Model>(m_model);
    connect(*model);
    return model;
}

Tensors runNode(const ModelFormat* format, const std::string& op, const Tensors& inputs, Attributes attributes,
                const std::vector<TensorSpec>& outputs)
{
    ModelBuilder builder(format);
    std::vector<int> from;
    std::vector<int> to;
    for (const Tensor& input : inputs)
        from.push_back(input ? builder.constant(input) : noIndex);
    for (const TensorSpec& output : outputs)
        to.push_back(builder.tensor(output.type, output.quantization));
    builder.node(op, from, to, std::move(attributes));

    const Tensors values = runModel(builder.build(), {});
    return {values.end() - std::ssize(to), values.end()};
}

std::string refusalOf(const std::function<void()>& work)
{
    const Result<void> result = attempt(work);
    return result ? "" : result.error().message();
}

} // namespace layerscope::test
