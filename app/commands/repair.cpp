#include "app/commands/commands.h"
#include "app/session/memory/memory_settings.h"
#include "app/session/session.h"
#include "engine/input/input_set.h"
#include "engine/report/repair_json.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace layerscope {
namespace {

std::vector<std::string> limitsExceededByOutput(const Settings& settings)
{
    Session written({{option::model, settings.list(option::output)},
                     {option::sram, settings.list(option::sram)},
                     {option::flash, settings.list(option::flash)}});
    return exceededLimits(limitFindings(written));
}

ExitStatus repairAndPrint(const Settings& settings, const Console& console)
{
    Session session(settings, console.progress);
    // One that cannot be checked shows before the long work.
    limitFindings(session);
    const Repair repair = session.repair(settings.text(option::output));
    console.notes(session.inputs()->assumptions);
    if (settings.has(option::json)) {
        console.printJson(repairJson(repair));
    } else {
        for (const std::string& line : repairLines(repair))
            console.print(line);
    }
    console.notes(repair.notes);
    const ExitStatus ofLimits = console.gate(limitsExceededByOutput(settings));
    return repair.meetsLoss ? ofLimits : ExitStatus::CheckFailed;
}

} // namespace

Command repairCommand()
{
    Command command{.name = "repair",
                    .summary = "Write a quantized model whose answers are nearer to the float model's",
                    .positionals = {option::model},
                    .options = {outputOption("FILE", "The model to write; a .c, .cc or .h file gets it as a C array")},
                    .run = repairAndPrint};
    std::ranges::copy(repairOptions(), std::back_inserter(command.options));
    return command;
}

} // namespace layerscope
