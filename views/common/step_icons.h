#pragma once

#include <QIcon>

#include <cstdint>

namespace layerscope {

enum class StepIcon : std::uint8_t { Restart, Back, Step, Partition, Continue, Pause };

/// Drawn rather than taken from a font, which may lack the glyphs or show them as emoji.
QIcon stepIcon(StepIcon which, const QColor& colour);

} // namespace layerscope
