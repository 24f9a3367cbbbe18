#pragma once

#include "model/tensor/buffer_layout.h"

#include <optional>
#include <string_view>

/// Layouts told from a dump's values: a row resembles the one above it, and padding holds one value. Each is a guess,
/// and there is none for values that do not look like a picture or a feature map.
namespace layerscope {

/// The line pitch of a layout that is known in all else.
std::optional<std::int64_t> guessLinePitch(std::string_view bytes, const BufferLayout& known);

/// The border and the pitches for a tensor whose type, shape and order are known.
std::optional<BufferLayout> guessPadding(std::string_view bytes, const BufferLayout& known);

/// The type, shape and order too. Padding that holds junk is taken for part of the picture.
std::optional<BufferLayout> guessLayout(std::string_view bytes);

} // namespace layerscope
