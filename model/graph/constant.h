#pragma once

#include "model/tensor/tensor.h"

#include <functional>
#include <memory>

namespace layerscope {

/// A weight, decoded when it is first asked for. Copies share the result; any thread may ask.
class Constant {
public:
    Constant() = default;
    explicit Constant(Tensor value);
    explicit Constant(std::function<Tensor()> load);

    explicit operator bool() const { return m_shared != nullptr; }

    /// Throws if the data is missing or damaged, or its file has changed.
    Tensor value() const;
    /// The same, but what has to be decoded for it is not kept: for one pass over more weights than memory holds.
    Tensor passingValue() const;

private:
    struct Shared;
    std::shared_ptr<Shared> m_shared;
};

} // namespace layerscope
