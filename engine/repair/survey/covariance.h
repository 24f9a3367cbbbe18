#pragma once

#include "model/tensor/tensor.h"

#include <vector>

namespace layerscope {

/// How far each of some values can stand in for the others: the lower factor L of their covariance L·D·Lᵀ.
struct StandIns {
    std::size_t count = 0;
    /// Column by column. Only what lies below the diagonal is used.
    std::vector<double> lower;
};

/// `covariance` is count × count, of which one triangle is read: the rows from their diagonal on.
StandIns standInsOf(std::vector<double> covariance, std::size_t count);

/// Of a tensor's channels, from a few places of each value that is added.
class ChannelCovariance {
public:
    explicit ChannelCovariance(std::size_t channels) : m_sums(channels), m_products(channels * channels) {}

    /// `run` neighbouring elements are of one channel.
    void add(const Tensor& real, std::size_t run);
    StandIns standIns() const;

private:
    double m_count = 0;
    std::vector<double> m_sums;
    std::vector<double> m_products;
};

} // namespace layerscope
