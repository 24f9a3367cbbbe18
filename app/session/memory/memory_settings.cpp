#include "app/session/memory/memory_settings.h"

#include "engine/delegation/estimates/vela_output.h"

namespace layerscope {

MemoryLimits memoryLimits(const Settings& settings)
{
    return {settings.byteSize(option::sram), settings.byteSize(option::flash)};
}

MemoryUse memoryUseOf(Session& session)
{
    const Settings& settings = session.settings();
    const ModelPtr& model = session.model();
    const Delegation record = settings.has(option::evidence)
                                  ? readEvidenceAndEstimates(*model, settings.text(option::evidence))
                                  : Delegation();
    return memoryUseOf(model, record.estimates, memoryLimits(settings));
}

Findings limitFindings(Session& session)
{
    return memoryLimits(session.settings()).any() ? memoryFindings(memoryUseOf(session)) : Findings();
}

} // namespace layerscope
