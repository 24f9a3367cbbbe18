#include "app/session/open_model.h"

#include "app/session/input_settings.h"
#include "app/session/session.h"
#include "engine/diff/model_diff.h"
#include "engine/runtime/shape_inference.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/read_model.h"

#include <algorithm>

namespace layerscope {
namespace {

using InputShapes = std::map<TensorId, Shape>;

std::int64_t sizeIn(std::string_view text)
{
    const std::optional<std::int64_t> size = parseInteger(text);
    require(size && *size >= 0, "\"{}\" is not a size", text);
    return *size;
}

void applyDimension(const Model& model, int entry, std::string_view text, InputShapes& shapes)
{
    const std::size_t sign = text.rfind('=');
    require(sign != std::string_view::npos && sign > 0, "expected NAME=SIZE");
    bool used = false;
    for (const int input : model.graphs[entry].inputs) {
        const TensorInfo& info = model.graphs[entry].tensors[input];
        for (std::size_t axis = 0; info.shape && axis < info.dimensionNames.size(); ++axis) {
            if (info.dimensionNames[axis] != text.substr(0, sign))
                continue;
            shapes.try_emplace({entry, input}, *info.shape).first->second.at(axis) = sizeIn(text.substr(sign + 1));
            used = true;
        }
    }
    require(used, "no input has a dimension of that name; `layerscope info` lists them");
}

void applyShape(const Model& model, int entry, std::size_t position, std::string_view text, InputShapes& shapes)
{
    const Graph& graph = model.graphs[entry];
    const std::size_t sign = text.rfind('=');
    const bool isNamed = sign != std::string_view::npos;
    require(isNamed || position < graph.inputs.size(), "the model has {}", plural(std::ssize(graph.inputs), "input"));
    const int input = isNamed ? findTensor(graph, text.substr(0, sign)) : graph.inputs[position];
    require(std::ranges::count(graph.inputs, input) > 0, "that tensor is not an input");

    Shape shape;
    for (const std::string_view size : split(isNamed ? text.substr(sign + 1) : text, ','))
        shape.push_back(sizeIn(size));
    const std::optional<Shape>& declared = graph.tensors[input].declaredShape;
    const auto fits = [](std::int64_t size, std::int64_t wanted) { return wanted == openDimension || size == wanted; };
    if (declared && !std::ranges::equal(shape, *declared, fits))
        fail("the model declares {}", shapeText(*declared));
    shapes[{entry, input}] = std::move(shape);
}

InputShapes chosenShapes(const Model& model, const Settings& settings)
{
    const int entry = entryGraph(model, settings);
    InputShapes shapes;
    for (const std::string& text : settings.list(option::dim))
        naming("--dim " + text, [&] { applyDimension(model, entry, text, shapes); });
    std::size_t position = 0;
    for (const std::string& text : settings.list(option::inputShape))
        naming("--input-shape " + text, [&] { applyShape(model, entry, position++, text, shapes); });
    return shapes;
}

/// An input that does not fit is not reported here, but by whoever needs its values.
void addShapesOfInput(const std::shared_ptr<Model>& model, const Settings& settings, InputShapes& shapes)
{
    const int entry = entryGraph(*model, settings);
    const Graph& graph = model->graphs[entry];
    if (!hasOpenInput(graph) || !settings.has(option::input))
        return;
    for (const auto& [id, shape] : shapes)
        model->graphs[entry].tensors[id.tensor].shape = shape;
    // Any normalization gives the same shapes, and inferring one would need them.
    Settings plain = settings;
    plain.set(option::normalize, {"raw"});
    const Result<Sample> sample = attempt([&] { return loadInputs(model, plain).load(0); });
    for (std::size_t position = 0; sample && position < sample->tensors.size(); ++position)
        shapes[{entry, graph.inputs.at(position)}] = sample->tensors[position].shape();
}

} // namespace

bool hasOpenInput(const Graph& graph)
{
    return std::ranges::any_of(graph.inputs, [&](int input) {
        const std::optional<Shape>& declared = graph.tensors[input].declaredShape;
        return !declared || std::ranges::count(*declared, openDimension) > 0;
    });
}

ModelPtr openModel(const Settings& settings)
{
    auto model = std::make_shared<Model>(readModel(settings.text(option::model)));
    InputShapes shapes = chosenShapes(*model, settings);
    addShapesOfInput(model, settings, shapes);
    inferShapes(*model, shapes);
    findRunnableShapes(*model, entryGraph(*model, settings), shapes);
    return model;
}

std::shared_ptr<const ModelDiff> Session::differencesFrom(const Path& earlier)
{
    const auto declared = [](Model read) {
        inferShapes(read);
        return read;
    };
    const Model before = declared(readModel(earlier));
    if (std::ranges::none_of(model()->graphs, hasOpenInput))
        return std::make_shared<const ModelDiff>(diffModels(before, *model(), m_progress));
    // Options and inputs have filled in its open sizes, which would all show as changes.
    return std::make_shared<const ModelDiff>(diffModels(before, declared(readModel(model()->file)), m_progress));
}

} // namespace layerscope
