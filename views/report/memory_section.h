#pragma once

#include "views/report/document.h"

namespace layerscope::report {

/// The arena, and a compiler's estimates for each layer. Empty if the report has neither.
std::vector<Block> memorySection(const ReportData& data, bool withFigures);

} // namespace layerscope::report
