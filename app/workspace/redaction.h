#pragma once

#include "app/session/settings.h"
#include "engine/report/report_data.h"

namespace layerscope {

/// Takes out what a report must not tell: always the folders of the files that the settings name, and names and
/// values where `data.omitted` says so. Suspects are described afterwards, from what is left.
void redact(ReportData& data, const Settings& settings);

/// The command that makes this report again from files in the current folder. Of two with one name, the second is in a
/// folder named after its option.
std::string commandLineFor(const Settings& settings, bool showsNames);

} // namespace layerscope
