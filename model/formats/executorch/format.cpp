#include "model/formats/executorch/format.h"

#include "model/formats/executorch/operator_facts.h"
#include "model/formats/executorch/read_program.h"

namespace layerscope {
namespace {

/// Other operators follow the types of their tensors.
void useFloatForm(const Graph& /*graph*/, Node& node)
{
    if (node.facts.quantizes() || node.facts.dequantizes())
        node = {.op = "aten::alias_copy.out", .inputs = {node.input(0)}, .outputs = node.outputs};
    else if (node.facts.scales == OpScales::AmongInputs)
        node = {.op = "aten::add.out", .inputs = {node.input(0), node.input(3)}, .outputs = node.outputs};
}

/// Every version, so that the reader can say what is wrong with another.
bool startsLikeProgram(std::string_view start)
{
    return start.size() >= 8 && start.substr(4, 2) == "ET" &&
           start.substr(6, 2).find_first_not_of("0123456789") == std::string_view::npos;
}

} // namespace

constexpr ModelFormat execuTorchFormat{
    .name = "ExecuTorch",
    .extension = "pte",
    .axisOrder = AxisOrder::Nchw,
    .ties = Ties::ToEven,
    .declaresTensors = true,
    .addsCodesWithOneRounding = true,
    .recognizes = startsLikeProgram,
    .read = pte::readProgram,
    .describe = pte::describeOperator,
    .useFloatForm = useFloatForm,
    .weightFiles = pte::dataFilesOf,
    .planMemory = pte::storedMemoryPlan,
};

} // namespace layerscope
