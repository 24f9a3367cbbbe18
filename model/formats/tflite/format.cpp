#include "model/formats/tflite/format.h"

#include "model/formats/tflite/external_buffers.h"
#include "model/formats/tflite/integer_rules.h"
#include "model/formats/tflite/operator_facts.h"
#include "model/formats/tflite/read_tflite.h"
#include "model/formats/tflite/write_tflite.h"

namespace layerscope {
namespace {

/// Other operators follow the types of their tensors.
void useFloatForm(const Graph& /*graph*/, Node& node)
{
    if (node.facts.quantizes() || node.facts.dequantizes())
        node = {.op = "CAST", .inputs = {node.input(0)}, .outputs = node.outputs};
}

void removeActivation(Node& node)
{
    if (!node.facts.activation.fusedName.empty())
        node.attributes.set("fused_activation_function", "NONE");
}

} // namespace

constexpr ModelFormat tfLiteFormat{
    .name = "TFLite",
    .axisOrder = AxisOrder::Nhwc,
    .ties = Ties::AwayFromZero,
    .declaresTensors = true,
    .numbersTensors = true,
    .roundsDataByRow = true,
    .defaultTarget = "xnnpack",
    .floatListOption = "denylisted_nodes",
    .recognizes = [](std::string_view start) { return start.size() > 4 && start.substr(4).starts_with("TFL3"); },
    .read = readTfLite,
    .describe = tfl::describeOperator,
    .useFloatForm = useFloatForm,
    .removeActivation = removeActivation,
    .integerRules = &tfl::integerRules,
    .weightFiles = tfl::externalBufferFiles,
    .write = writeTfLite,
    .planMemory = planTfLiteMicro,
};

} // namespace layerscope
