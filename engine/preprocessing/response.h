#pragma once

#include "engine/input/input_set.h"
#include "engine/runtime/executor.h"
#include "model/files/trace.h"

namespace layerscope {

/// How a model, run in float, answers a few pictures in one form.
struct Response {
    /// The feature maps that layers with weights read. The next three figures mean nothing without any.
    std::size_t depth = 0;
    /// The first map's standard deviation within a channel, and the share of it that sits on its largest value.
    double spread = 0;
    double saturatedShare = 0;
    /// How unlike in size a map's channels are, on average. Training evens them out for the inputs that it saw.
    double unevenness = 0;
    /// By how many bits the values pass the calibrated ranges, and fall short of them, on average.
    double excessBits = 0;
    double shortfallBits = 0;
    bool isFinite = true;
    /// For each picture, the probability of each class. Empty for a model that is no classifier.
    std::vector<std::vector<float>> probabilities;
};

/// Runs one graph in float, as far as it can be run.
class Responder {
public:
    Responder(const Model& model, int graph, int threads, std::stop_token stop);

    Response respond(const std::vector<Sample>& samples);
    /// The SQNR of the earliest tensor that the trace has; nothing if it has none.
    std::optional<double> agreementDb(const Sample& sample, const Trace& trace);

private:
    Tensors run(const Sample& sample);

    ModelPtr m_model;
    int m_graph;
    std::stop_token m_stop;
    Executor m_inFloat;
    std::vector<int> m_featureMaps;
    /// Those whose range came from calibration, in execution order.
    std::vector<int> m_calibrated;
};

} // namespace layerscope
