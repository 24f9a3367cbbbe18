#include "app/workspace/shared_options.h"

#include "app/session/comparison_settings.h"
#include "app/session/delegation_settings.h"
#include "app/session/engine_settings.h"
#include "app/session/input_settings.h"
#include "app/session/notes.h"
#include "app/session/open_model.h"
#include "app/session/run_settings.h"
#include "app/session/tensor_settings.h"
#include "app/workspace/graph_settings.h"

namespace layerscope {

std::vector<OptionGroup> sharedOptions()
{
    return {
        // clang-format off
        {"Input", inputOptions()},
        {"Model", modelOptions()},
        {"Delegation", delegationOptions()},
        {"Comparison", comparisonOptions()},
        {"Engine", engineOptions()},
        {"Running", runOptions()},
        {"Debugger", debuggerOptions()},
        {"Inspector", inspectorOptions()},
        {"Graph", graphOptions()},
        {"Notes", noteOptions()},
        // clang-format on
    };
}

} // namespace layerscope
