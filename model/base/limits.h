#pragma once

#include <cstddef>
#include <cstdint>

/// What is refused as absurd. docs/limits.md states each figure to users.
namespace layerscope::limits {

inline constexpr std::size_t rank = 32;
inline constexpr std::int64_t tensorBytes = std::int64_t{8} << 30;
inline constexpr std::size_t nodes = 2'000'000;
inline constexpr int graphNesting = 64;
inline constexpr std::int64_t loopIterations = 100'000;
/// A larger model file keeps its weights on disk until they are used.
inline constexpr std::int64_t modelBytesInMemory = std::int64_t{256} << 20;
inline constexpr std::int64_t wholeFileBytes = std::int64_t{8} << 30;

} // namespace layerscope::limits
