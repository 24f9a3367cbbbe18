#pragma once

#include "engine/device/device.h"
#include "engine/reproducer/reproducer.h"
#include "model/graph/layers.h"

#include <optional>
#include <span>
#include <vector>

namespace layerscope {

/// How far a device is from the engine at one tensor.
struct Gap {
    int tensor = noIndex;
    double sqnrDb = 0;
};

/// Cuts a model into smaller ones, for one input.
class Pieces {
public:
    Pieces(ModelPtr model, Tensors inputs, const ExecutionOptions& execution, std::stop_token stop);

    const Graph& graph() const { return m_model->main(); }
    /// In execution order, without those that only prepare weights.
    const std::vector<Layer>& layers() const { return m_layers; }

    /// It is fed from `known`, and with the engine's values where that has none.
    Reproducer cut(std::span<const Layer> layers, const Trace& known);
    /// The model as it is. Throws if the engine cannot run it.
    Reproducer whole();

private:
    const Tensors& hostValues();

    ModelPtr m_model;
    Tensors m_inputs;
    ExecutionOptions m_execution;
    std::stop_token m_stop;
    /// By tensor: it does not follow from the weights alone.
    std::vector<bool> m_varies;
    std::vector<Layer> m_layers;
    std::optional<Result<Tensors>> m_hostValues;
};

/// The device's outputs for a piece, under the tensors of the graph that it was cut from.
Trace runPiece(Device& device, const Reproducer& piece, const Graph& graph);

/// The output that is furthest from the expected one, if any is further than rounding explains. Of a piece
/// without a model, that is only the rounding of the last layer.
std::optional<Gap> gapOf(const Reproducer& piece, const Trace& outputs, const std::stop_token& stop);

} // namespace layerscope
