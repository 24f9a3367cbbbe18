#include "app/workspace/shared_options.h"

#include "app/workspace/comparison_settings.h"
#include "app/workspace/delegation_settings.h"
#include "app/workspace/engine_settings.h"
#include "app/workspace/graph_settings.h"
#include "app/workspace/input_settings.h"
#include "app/workspace/notes.h"
#include "app/workspace/open_model.h"
#include "app/workspace/run_settings.h"
#include "app/workspace/tensor_settings.h"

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
