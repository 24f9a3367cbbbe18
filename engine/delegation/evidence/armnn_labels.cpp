#include "engine/delegation/evidence/armnn_labels.h"

#include "model/base/text.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

namespace layerscope::evidence {
namespace {

/// "VisitConv2dOperator", "CONV2D" and "CONV_2D" all give "conv2d".
std::string plain(std::string_view label)
{
    static const RE2 decoration("^(?:Visit|Validate)|Operator$|_");
    std::string word(label);
    RE2::GlobalReplace(&word, decoration, "");
    return lowercase(word);
}

/// The labels that are not simply an operator's name.
const std::map<std::string, std::string_view>& families()
{
    static const std::map<std::string, std::string_view> table{
        {"activation", "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU ELU GELU HARD_SWISH LOGISTIC TANH"},
        {"argminmax", "ARG_MIN ARG_MAX"},
        {"comparison", "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"},
        {"elementwiseunary", "ABS CEIL EXP LOG LOGICAL_NOT NEG RSQRT SIN SQRT"},
        {"logicalbinary", "LOGICAL_AND LOGICAL_OR"},
        {"normalization", "LOCAL_RESPONSE_NORMALIZATION"},
        {"pooling", "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D"},
        {"pooling2d", "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D"},
        {"pooling3d", "AveragePool3D MaxPool3D"},
        {"reduce", "REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"},
        {"resize", "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"},
        {"pad", "PAD PADV2 MIRROR_PAD"},
        {"split", "SPLIT SPLIT_V"},
        {"div", "DIV FLOOR_DIV"},
        {"floor", "FLOOR FLOOR_DIV"},
        {"power", "POW"},
        {"stack", "PACK"},
        {"transposeconv2d", "TRANSPOSE_CONV"},
    };
    return table;
}

} // namespace

std::vector<int> nodesOfArmNnLabel(const Graph& graph, std::string_view label)
{
    const std::string word = plain(label);
    const auto family = families().find(word);
    const std::vector<std::string_view> members =
        family == families().end() ? std::vector<std::string_view>() : split(family->second, ' ');
    std::vector<int> nodes;
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
        const Node& node = graph.nodes[index];
        const bool isFusedInto =
            word == "activation" && node.attributes.text("fused_activation_function", "NONE") != "NONE";
        if (plain(node.op) == word || std::ranges::count(members, node.op) > 0 || isFusedInto)
            nodes.push_back(index);
    }
    return nodes;
}

bool isTellingArmNnLabel(std::string_view label)
{
    const std::string word = plain(label);
    return families().contains(word) || word.ends_with("conv2d") || word == "fullyconnected";
}

} // namespace layerscope::evidence
