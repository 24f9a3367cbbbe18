#include "model/formats/onnx/format.h"

#include "model/formats/onnx/external_files.h"
#include "model/formats/onnx/float_form.h"
#include "model/formats/onnx/integer_rules.h"
#include "model/formats/onnx/operator_facts.h"
#include "model/formats/onnx/packed_weights.h"
#include "model/formats/onnx/read_onnx.h"
#include "model/formats/onnx/write_onnx.h"

namespace layerscope {
namespace {

/// ONNX has no magic number. Writers put the IR version first, and then another field of the model.
bool startsLikeOnnx(std::string_view start)
{
    constexpr std::string_view followingTags = "\x12\x1a\x22\x28\x32\x3a\x42\x72";
    return start.size() > 2 && start[0] == '\x08' && followingTags.find(start[2]) != std::string_view::npos;
}

void removeActivation(Node& node)
{
    if (node.facts.activation.fusedName.empty())
        return;
    node.op = node.facts.kind == OpKind::Convolution ? "Conv" : "Gemm";
    node.domain.clear();
    // Both have had their meaning since this opset.
    node.version = 11;
    node.attributes.set("activation", "");
}

} // namespace

constexpr ModelFormat onnxFormat{
    .name = "ONNX",
    .axisOrder = AxisOrder::Nchw,
    .ties = Ties::ToEven,
    .versionWord = "opset",
    .floatListOption = "nodes_to_exclude",
    .recognizes = startsLikeOnnx,
    .read = readOnnx,
    .describe = onnx::describeOperator,
    .useFloatForm = onnx::useFloatForm,
    .unpackWeights = onnx::unpackWeights,
    .usePlainWeights = onnx::usePlainWeights,
    .removeActivation = removeActivation,
    .integerRules = &onnx::integerRules,
    .weightFiles = externalDataFiles,
    .write = writeOnnx,
};

} // namespace layerscope
