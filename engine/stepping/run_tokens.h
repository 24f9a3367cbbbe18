#pragma once

#include <string>
#include <vector>

namespace layerscope {

/// The tokens that a run has been fed, each as its text, or as "#id" without a tokenizer.
struct RunTokens {
    /// In the invocations before this one.
    std::vector<std::string> earlier;
    std::vector<std::string> current;
};

} // namespace layerscope
