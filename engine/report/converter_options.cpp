#include "engine/report/converter_options.h"

#include "engine/tensors/error_sums.h"
#include "model/base/json.h"
#include "model/base/text.h"
#include "model/graph/model_format.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace layerscope {
namespace {

/// JSON's escapes mean the same in Python.
std::string pythonString(const std::string& text)
{
    return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string pythonList(std::vector<std::string> values)
{
    std::ranges::transform(values, values.begin(), pythonString);
    return fmt::format("[{}]", fmt::join(values, ", "));
}

std::vector<std::string> namesIn(const MixedPrecision& choice, std::string LayerNames::* which)
{
    std::vector<std::string> names;
    for (const RaisedLayer& layer : choice.layers) {
        if (!(layer.names.*which).empty())
            names.push_back(layer.names.*which);
    }
    return names;
}

std::vector<std::string> namesWithReaders(const MixedPrecision& choice, std::string LayerNames::* which)
{
    std::vector<std::string> names = namesIn(choice, which);
    for (const RaisedLayer& layer : choice.layers) {
        for (const LayerNames& reader : layer.readers) {
            if (!(reader.*which).empty() && std::ranges::count(names, reader.*which) == 0)
                names.push_back(reader.*which);
        }
    }
    return names;
}

std::string gainText(const MixedPrecision& choice, double afterDb)
{
    return fmt::format("The output is predicted to reach {}{}.", decibelText(afterDb),
                       afterDb >= choice.goal.targetDb ? "" : ", short of the target");
}

std::vector<std::string> effectsInFloat(const MixedPrecision& choice)
{
    const FloatLayers& layers = choice.inFloat;
    std::vector<std::string> lines{
        fmt::format("This list leaves {} in float{}: the raised ones, and those that read them. {}",
                    plural(std::ssize(layers.nodes), "layer"),
                    choice.goal.raise == Change::Int16 ? ", not in 16 bits" : "", gainText(choice, layers.afterDb)),
        fmt::format("They {}add {} of weights.",
                    layers.macsShare ? fmt::format("do {} of the multiply-adds and ", percentText(*layers.macsShare))
                                     : "",
                    bytesText(layers.addedBytes))};
    for (const TargetCost& cost : layers.targets) {
        lines.push_back(fmt::format("{} is then predicted to take {}. Now it takes {}.", cost.name,
                                    summaryText(cost.after), summaryText(cost.before)));
    }
    if (layers.targets.empty())
        lines.emplace_back("An accelerator that takes only integers leaves them to the CPU.");
    return lines;
}

std::vector<std::string> effectsIn16Bits(const MixedPrecision& choice, const std::vector<std::string>& tensors)
{
    std::vector<std::string> lines{fmt::format("This list gives {} 16 bits. {}", plural(std::ssize(tensors), "layer"),
                                               gainText(choice, choice.in16BitsDb))};
    for (const std::string& name : tensors) {
        if (name.find(',') != std::string::npos)
            lines.push_back(fmt::format("Rename {} first: TIDL splits this list at commas.", pythonString(name)));
    }
    return lines;
}

} // namespace

std::vector<ConverterOption> converterOptions(const MixedPrecision& choice)
{
    const std::vector<std::string> tensors = namesIn(choice, &LayerNames::tensor);
    const std::vector<std::string> floatTensors = namesWithReaders(choice, &LayerNames::tensor);
    const std::vector<std::string> floatNodes = namesWithReaders(choice, &LayerNames::node);
    const std::string commaSeparated = pythonString(fmt::format("{}", fmt::join(tensors, ", ")));
    const auto isOwn = [&](std::string_view option) { return choice.format->floatListOption == option; };
    return {
        {"output_feature_16bit_names_list", "TIDL", tensors,
         "\"advanced_options:output_feature_16bit_names_list\": " + commaSeparated, effectsIn16Bits(choice, tensors),
         !tensors.empty()},
        {"nodes_to_exclude", "ONNX Runtime", floatNodes, "nodes_to_exclude=" + pythonList(floatNodes),
         effectsInFloat(choice), isOwn("nodes_to_exclude") && !floatNodes.empty()},
        {"denylisted_nodes", "TensorFlow Lite", floatTensors, "denylisted_nodes=" + pythonList(floatTensors),
         effectsInFloat(choice), isOwn("denylisted_nodes") && !floatTensors.empty()},
    };
}

} // namespace layerscope
