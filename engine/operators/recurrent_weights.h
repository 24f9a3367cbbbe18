#pragma once

#include "engine/operators/operator.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope {

/// As `DerivedFrom`, for a cell that is made from several inputs.
template <class T>
class DerivedFromInputs {
public:
    explicit DerivedFromInputs(std::vector<std::size_t> positions) : m_positions(std::move(positions)) {}

    template <class Make>
    const T& get(const Frame& frame, Make make)
    {
        Tensors sources;
        for (const std::size_t position : m_positions)
            sources.push_back(frame.input(position));
        if (!m_derived || !std::ranges::equal(sources, m_sources, &Tensor::sharesValuesWith)) {
            m_derived = std::make_shared<const T>(make());
            m_sources = std::move(sources);
        }
        return *m_derived;
    }

private:
    std::vector<std::size_t> m_positions;
    Tensors m_sources;
    std::shared_ptr<const T> m_derived;
};

/// Of a float32 tensor. Empty if it has no value.
inline std::vector<float> floatsOf(const Tensor& tensor)
{
    return tensor ? std::vector(tensor.values<float>().begin(), tensor.values<float>().end()) : std::vector<float>();
}

} // namespace layerscope
