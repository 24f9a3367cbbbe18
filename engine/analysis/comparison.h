#pragma once

#include "engine/analysis/finding.h"
#include "model/trace/trace.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace layerscope {

/// In real units. SQNR is 10 log10(sum(ref²) / sum((ref − x)²)), and infinite where the two are equal.
struct ErrorFigures {
    double sqnrDb = 0;
    double mse = 0;
    double maxAbs = 0;
    double cosine = 0;
};

/// One output tensor of one layer of the main graph.
struct LayerError {
    int node = -1;
    /// As in `LayerOutput`.
    int tensor = -1;
    int measured = -1;
    /// With both sides running freely. Absent for a layer that has no partner.
    std::optional<ErrorFigures> total;
    /// What this layer alone adds.
    std::optional<ErrorFigures> own;
    /// Of the reference's values, the share beyond this tensor's range.
    std::optional<double> clippedShare;
};

enum class ComparisonKind : std::uint8_t { FloatShadow, ReferenceModel, Simulation, Device };

struct Comparison {
    ComparisonKind kind = ComparisonKind::FloatShadow;
    /// What the model is compared with, in a few words and without a folder.
    std::string against;
    /// In execution order.
    std::vector<LayerError> layers;
    Findings findings;
    /// The other side's values for the first input, under this model's `measured` tensors and in their shapes.
    std::shared_ptr<const Trace> reference;
};

} // namespace layerscope
