#include "app/commands/commands.h"
#include "app/session/memory/memory_settings.h"
#include "app/session/session.h"
#include "engine/input/input_set.h"
#include "engine/report/repair_json.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <array>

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
        for (const RepairLine& line : repairLines(repair))
            console.print(line.text);
        if (!repair.changes.empty())
            console.print(fmt::format("Next: `layerscope diff {} {}` lists what changed in each layer.",
                                      shellQuoted(settings.text(option::model)), shellQuoted(pathText(repair.file))));
    }
    console.notes(repair.notes);
    const ExitStatus ofLimits = console.gate(limitsExceededByOutput(settings));
    return repair.meetsLoss ? ofLimits : ExitStatus::CheckFailed;
}

} // namespace

Command repairCommand()
{
    return {.name = "repair",
            .summary = "Write a quantized model whose answers are nearer to the float model's",
            .example = "layerscope repair int8.tflite --reference float.tflite --input photos -o repaired.tflite",
            .positionals = {option::model},
            .options = optionsOf(
                {std::array{outputOption("FILE", "The model to write; a .c, .cc or .h file gets it as a C array")},
                 repairOptions()}),
            .shared =
                optionsToRun({group::answers, memoryOptions()}, {option::reference, option::pair, option::target}),
            .run = repairAndPrint};
}

} // namespace layerscope
