#include "app/workspace/input_settings.h"

#include "engine/input/feed.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/trace/npy.h"

#include <algorithm>

namespace layerscope {
namespace {

constexpr Option options[] = {
    {"input", OptionKind::File, "[NAME=]FILE", "A value for one of the model's inputs (default: seeded noise)", true},
};

/// One for each input; empty where none is given.
std::vector<Path> inputFiles(const Graph& graph, const Settings& settings)
{
    std::vector<Path> files(graph.inputs.size());
    std::vector<Path> unnamed;
    for (const std::string& value : settings.list("input")) {
        const auto named = std::ranges::find_if(
            graph.inputs, [&](int input) { return value.starts_with(graph.tensors[input].name + '='); });
        if (named == graph.inputs.end())
            unnamed.emplace_back(value);
        else
            files[named - graph.inputs.begin()] = value.substr(graph.tensors[*named].name.size() + 1);
    }
    for (const Path& file : unnamed) {
        const auto vacant = std::ranges::find(files, Path());
        require(vacant != files.end(), "{}: the model has only {}", file.string(), plural(std::ssize(files), "input"));
        *vacant = file;
    }
    return files;
}

} // namespace

OptionTable inputOptions()
{
    return options;
}

int entryGraph(const Model& model, const Settings& settings)
{
    if (!settings.has("signature"))
        return 0;
    const std::string key = settings.text("signature");
    std::string known;
    for (const Signature& signature : model.signatures) {
        if (signature.key == key)
            return signature.graph;
        known += (known.empty() ? "" : ", ") + printable(signature.key);
    }
    fail("--signature is \"{}\", but the model has {}", key, known.empty() ? "none" : known);
}

InputSet loadInputs(const ModelPtr& model, const Settings& settings)
{
    const Graph& graph = model->graphs[entryGraph(*model, settings)];
    const std::vector<Path> files = inputFiles(graph, settings);
    InputSet inputs{.labels = model->hints.labels, .isNoise = !settings.has("input")};
    Sample sample{.name = inputs.isNoise ? "seeded noise" : Path(settings.list("input").front()).filename().string()};
    for (std::size_t position = 0; position < files.size(); ++position) {
        const int tensor = graph.inputs[position];
        if (files[position].empty()) {
            inputs.assumptions.push_back(inputLabel(graph, tensor) + " is seeded noise");
            feedArray(sample, *model, graph, tensor, noiseFor(graph.tensors[tensor], position + 1));
        } else {
            const Tensor array = readNpy(files[position]);
            naming(files[position].string(), [&] { feedArray(sample, *model, graph, tensor, array); });
        }
    }
    inputs.names = {sample.name};
    inputs.load = [sample](std::size_t) { return sample; };
    return inputs;
}

} // namespace layerscope
