#pragma once

#include "engine/kernels/simd_targets.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>
#include <functional>

namespace layerscope::test {

/// Runs the check with each set of vector instructions that this processor has, and with none.
inline void onEveryTarget(const std::function<void()>& check)
{
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
        SCOPED_TRACE(hwy::TargetName(target));
        hwy::SetSupportedTargetsForTest(target);
        check();
    }
    hwy::SetSupportedTargetsForTest(0);
}

} // namespace layerscope::test
