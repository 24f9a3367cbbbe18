#pragma once

#include "model/graph/model.h"
#include "model/tensor/axes.h"
#include "model/tensor/convert.h"

#include <map>

namespace layerscope {

struct IntegerRules;
struct MemoryPlan;
struct Writing;

/// All that one kind of model file means. Code outside the format's folders asks this, and never which format it is.
struct ModelFormat {
    /// "TFLite". In lower case it is also the format's key in JSON.
    std::string_view name;
    /// Of its files, without the dot. Empty if that is the name in lower case; see `extensionOf`.
    std::string_view extension;

    /// The usual order of an image's axes.
    AxisOrder axisOrder = AxisOrder::Nhwc;
    /// How its own quantizing operator rounds halves.
    Ties ties = Ties::ToEven;
    /// Every tensor states its type and scale, and operators go by those. Otherwise types follow from the inputs,
    /// and only operators that are handed a scale treat integers as codes.
    bool declaresTensors = false;
    /// Runtimes know a tensor by its index, as names may be missing or repeated. Otherwise they know it by its name.
    bool numbersTensors = false;
    /// Its kernels add codes as a `WeightedSum`, which rounds once. Otherwise they bring each operand to a common
    /// scale.
    bool addsCodesWithOneRounding = false;
    /// A product that rounds its data while it runs takes a range for each row, and not one for the tensor.
    bool roundsDataByRow = false;
    /// What a node's `version` is called.
    std::string_view versionWord = "version";
    /// The target whose delegate the format's runtime applies unless it is told otherwise. May be empty.
    std::string_view defaultTarget;
    /// The option of the format's quantizer that lists the layers to leave in float.
    std::string_view floatListOption;

    /// By the file's first bytes.
    bool (*recognizes)(std::string_view start) = nullptr;
    /// The graphs, not yet connected. Use `readModel`.
    Model (*read)(const std::shared_ptr<const ModelFile>& file) = nullptr;
    /// May throw for an attribute of the wrong kind, and must then have set the kind already. `connect` calls it.
    void (*describe)(const Graph& graph, const Node& node, OpFacts& facts) = nullptr;

    /// The rest is optional.
    /// Rewrites a node that takes or gives codes or half floats, so that it does the same on float32 values.
    void (*useFloatForm)(const Graph& graph, Node& node) = nullptr;
    /// A node's `packedWeights` as codes with their scales; those of a product as inputs × outputs. No value for
    /// another node, nor where the weights are not steps of a scale.
    Tensor (*unpackWeights)(const Graph& graph, const Node& node) = nullptr;
    /// Rewrites such a product so that it takes float32 weights in that layout.
    void (*usePlainWeights)(Node& node) = nullptr;
    /// Rewrites a node so that it gives what its fused activation would be applied to. It can then run, once it has
    /// been described again, but not be written.
    void (*removeActivation)(Node& node) = nullptr;
    /// What its runtimes ask of a quantized model. A format that has `write` has these.
    const IntegerRules* integerRules = nullptr;
    /// The files beside the model that hold its weights. Only for a format that allows them.
    std::vector<Path> (*weightFiles)(const std::shared_ptr<const ModelFile>& file) = nullptr;
    /// Gives the file's bytes; use `writeModel` or `saveModel`.
    std::string (*write)(const Writing& writing) = nullptr;
    /// How its runtime for small devices lays out the model's tensors. Throws, saying why, if that cannot be known.
    MemoryPlan (*planMemory)(const Model& model) = nullptr;
};

/// ".tflite"
std::string extensionOf(const ModelFormat* format);

/// Fills in the node's facts. An attribute of the wrong kind is left for the engine to report.
void describeNode(const ModelFormat& format, const Graph& graph, Node& node);

/// The format's usual order, unless the shape is plainly that of an image in the other one. It takes less to tell that
/// of a tensor which is known to hold a picture.
AxisOrder axisOrderOf(const ModelFormat* format, const Shape& shape, bool holdsPicture = false);
/// The same for the values of one tensor, whose axes' names come first: a format may mix both orders.
AxisOrder axisOrderOf(const ModelFormat* format, const TensorInfo& tensor, const Shape& shape);

/// For a tensor of rank 4 in a format whose channels usually come first.
void nameAxesChannelsLast(TensorInfo& tensor);
bool isNamedChannelsLast(const TensorInfo& tensor);

} // namespace layerscope
