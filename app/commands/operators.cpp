#include "app/commands/commands.h"
#include "engine/operators/registry.h"
#include "engine/runtime/calls.h"
#include "model/base/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <set>

namespace layerscope {
namespace {

std::set<std::string> operatorNames(Format format)
{
    std::set<std::string> names;
    for (const std::string_view name : runtimeOperators(format))
        names.emplace(name);
    for (const OpDefinition& definition : allOperators()) {
        if (definition.format == format)
            names.emplace(definition.name);
    }
    return names;
}

ExitStatus listOperators(const Settings& settings, const Console& console)
{
    Json document;
    std::vector<std::vector<std::string>> rows{{"Format", "Operator"}};
    for (const Format format : {Format::TfLite, Format::Onnx}) {
        for (const std::string& name : operatorNames(format)) {
            document[lowercase(nameOf(format))].push_back(name);
            rows.push_back({std::string(nameOf(format)), name});
        }
    }
    if (settings.has("json"))
        console.printJson(document);
    else
        console.printTable(rows);
    return ExitStatus::Done;
}

} // namespace

Command operatorsCommand()
{
    return {.name = "operators", .summary = "List the operators that the engine runs", .run = listOperators};
}

} // namespace layerscope
