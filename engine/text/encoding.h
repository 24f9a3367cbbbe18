#pragma once

#include <vector>

namespace layerscope {

/// One text, or one pair of texts, as a model takes it. The three lists are equally long.
struct TokenEncoding {
    std::vector<int> ids;
    std::vector<int> types;
    /// 1 for a token and 0 for padding.
    std::vector<int> mask;
    bool wasCut = false;
};

} // namespace layerscope
