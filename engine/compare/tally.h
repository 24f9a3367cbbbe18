#pragma once

#include "engine/compare/output_tally.h"
#include "model/base/progress.h"

namespace layerscope {

/// What is summed for one row of a plan. Its size does not grow with the number of inputs.
struct RowTally {
    /// By channel, or one part where channels are not told apart.
    PartSums total;
    PartSums own;
    int channelAxis = 0;
    PartSums totalSlices;
    PartSums ownSlices;
    /// The own error by cause, as sums of squares. The three overlap, so they need not add up to it.
    /// Of a recorded run, the causes are not known.
    bool isSplitByCause = false;
    double clippingNoise = 0;
    double weightNoise = 0;
    double roundingNoise = 0;
    /// The reference's values beyond the range, and their extremes.
    std::int64_t clipped = 0;
    Interval extremes;
    /// As in `MaskedValues`.
    bool hasMask = false;
    /// For each code of the type, from the lowest.
    std::vector<bool> isLevelUsed;
    /// The size of one code, if this side has codes.
    std::optional<double> step;
    std::size_t worstInput = 0;
    std::optional<double> worstDb;

    RowTally& operator+=(const RowTally& other);
};

struct BodyTally {
    std::int64_t runs = 0;
    /// Those that both sides made, less what is left out of a long loop.
    std::int64_t measuredRuns = 0;
    /// The first input on which one was measured.
    std::optional<std::size_t> input;
};

struct Tally {
    std::vector<RowTally> rows;
    /// By subgraph, of those that ran.
    std::map<int, BodyTally> bodies;
    /// For each of the model's inputs.
    std::vector<Interval> inputExtremes;
    OutputTally output;
    /// For each of the model's outputs: its error, and the inputs on which both sides put the same class first.
    PartSums outputs;
    std::vector<std::size_t> agreements;
    std::size_t inputsUsed = 0;
    /// Those of them on which the rows were measured.
    std::size_t layerInputs = 0;
    /// Why each of the others could not be used, by index.
    std::map<std::size_t, std::string> skipped;
    std::optional<Error> failure;
    /// The first input that gave this side a NaN or an infinity where the reference has none or a NaN too.
    std::optional<std::size_t> nonFiniteInput;

    Tally& operator+=(const Tally& other);
};

Tally tallyOf(const ComparisonPlan& plan, Comparer& comparer, const Observation& observation, std::size_t input);

struct Streaming {
    /// An input that has been measured already.
    std::size_t except = 0;
    /// Measuring the layers takes several times as long as running them, so it is done on at most so many inputs.
    std::size_t layerInputs = 0;
    /// Is given the sums so far about once a second, on the calling thread. May be empty.
    std::function<void(const Tally&)> meanwhile;
};

/// Streams the inputs through the plan, on all the threads that the subject's options allow.
Tally tallyInputs(const ComparisonPlan& plan, const InputSet& inputs, const Streaming& streaming,
                  const Progress& progress);

/// The tensor under which a model output is measured.
int measuredOutput(const ComparisonPlan& plan, int output);

/// Whether the tensor is one score for each class.
bool holdsClassScores(const Tensor& tensor);
/// The same of one of the model's outputs, as far as its task tells.
bool scoresClasses(const ComparisonPlan& plan, int measured, const Tensor& value);

} // namespace layerscope
