#include "app/commands/commands.h"
#include "app/workspace/input_settings.h"
#include "app/workspace/open_model.h"
#include "app/workspace/reproducer_settings.h"
#include "model/base/text.h"

#include <nlohmann/json.hpp>

namespace layerscope {
namespace {

ExitStatus extractNodes(const Settings& settings, const Console& console)
{
    require(settings.has("output"), "give the folder to write to with -o DIR");
    const ModelPtr model = openModel(settings);
    const InputSet inputs = loadInputs(model, settings);
    for (const std::string& assumption : inputs.assumptions)
        console.note(assumption);
    const ReproducerFiles reproducer = makeReproducerFiles(model, inputs, settings, console.progress);
    writeReproducerFiles(settings.text("output"), reproducer, *model);
    for (const std::string& note : reproducer.notes)
        console.note(note);

    if (settings.has("json")) {
        console.printJson(parseJson(reproducer.files.back().bytes));
    } else {
        std::vector<std::vector<std::string>> rows{{"File", "Size"}};
        for (const ArchiveFile& file : reproducer.files)
            rows.push_back({file.name, bytesText(std::ssize(file.bytes))});
        console.print(fmt::format("Wrote nodes {} to {}", reproducer.nodes, settings.text("output")));
        console.printTable(rows);
    }
    if (reproducer.failure)
        throw Error("the reproducer has no expected outputs, as in it " + reproducer.failure->message(),
                    Error::Kind::CannotRun);
    return ExitStatus::Done;
}

} // namespace

Command extractCommand()
{
    Command command{.name = "extract",
                    .summary = "Write a few nodes as a model of their own, with their inputs and expected outputs",
                    .positionals = {modelArgument},
                    .options = {reproducerOptions().begin(), reproducerOptions().end()},
                    .run = extractNodes};
    command.options.push_back(outputOption("DIR", "The folder to write"));
    return command;
}

} // namespace layerscope
