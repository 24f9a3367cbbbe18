#include "engine/diagnose/diagnoses.h"

#include <fmt/format.h>

namespace layerscope {

Findings checkTwin(const Measurements& measurements, const Progress& /*progress*/)
{
    const std::string& doubt = measurements.plan.pairing.doubt;
    if (doubt.empty())
        return {};
    return {{.severity = Severity::Warning,
             .kind = "doubtful-twin",
             .title = "The reference may be another network, or one trained apart",
             .message = fmt::format("It was compared as far as it goes, but {}.", doubt),
             .remedy = "Check that both models come from one checkpoint. --pair settles a layer's partner."}};
}

} // namespace layerscope
