#pragma once

#include "model/base/error.h"

#include <functional>
#include <stop_token>
#include <string_view>

namespace layerscope {

/// How long work is watched and stopped. The default does neither.
struct Progress {
    std::stop_token stop;
    /// May be called from any thread.
    std::function<void(std::string_view doing, double fraction)> observer;

    /// Throws once the work is cancelled.
    void report(std::string_view doing, double fraction) const
    {
        throwIfCancelled(stop);
        if (observer)
            observer(doing, fraction);
    }
};

} // namespace layerscope
