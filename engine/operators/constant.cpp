#include "engine/operators/families.h"

namespace layerscope {
namespace {

/// The reader has made each form of the value the output's constant.
Kernel prepareConstant(const NodeView& node)
{
    const TensorInfo& output = node.declaredOutput();
    require(static_cast<bool>(output.constant), "its value is missing, or of a kind that is not supported");
    return {{output.spec()}, [constant = output.constant](Frame& frame) { frame.setOutput(0, constant.value()); }};
}

constexpr OpDefinition definitions[] = {
    {Format::Onnx, "Constant", {0}, prepareConstant},
};

} // namespace

OpTable constantOperators()
{
    return definitions;
}

} // namespace layerscope
