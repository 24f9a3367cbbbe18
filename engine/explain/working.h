#pragma once

#include "engine/explain/explanation.h"
#include "engine/operators/shared/checks.h"
#include "model/tensor/convert.h"

namespace layerscope {

/// Does the steps that operators share, and writes each down. A step returns its value.
class Working {
public:
    Working(Explanation& explanation, Rounding rounding) : m_steps(explanation.steps), m_rounding(rounding) {}

    double last() const { return m_steps.back().value; }

    /// Each `{}` in `working` is one of the figures.
    template <class Value, class... Figures>
    Value note(std::string name, Value value, std::string_view working, Figures... figures)
    {
        write(std::move(name), static_cast<double>(value), working, {static_cast<double>(figures)...});
        return value;
    }

    /// Marks the last step as one that clipped.
    void markClipped(bool clipped) { m_steps.back().clips = clipped; }

    /// `origin` says how the scales make the multiplier; `subject` starts the steps' names.
    std::int32_t scale(std::int32_t value, Multiplier multiplier, std::string_view origin,
                       std::string_view subject = {});
    std::int64_t scaleWide(std::int64_t value, Multiplier multiplier, std::string_view origin);
    std::int64_t shiftRight(std::string name, std::int64_t value, int bits);
    /// Adds the zero point and clamps.
    void store(std::int64_t steps, const OutputRange& range);
    void storeRounded(float steps, const OutputRange& range, Ties ties = Ties::ToEven);
    float dequantize(std::string name, double code, double zeroPoint, float scale);
    void quantize(float value, float scale, const OutputRange& range, Ties ties = Ties::ToEven);
    /// Writes nothing for an unlimited range.
    void activate(float value, FloatRange range);

private:
    void write(std::string name, double value, std::string_view working, std::initializer_list<double> figures);
    void clamp(std::string name, double value, double lowest, double highest);
    void noteMultiplier(std::string name, Multiplier multiplier, std::string_view origin);

    std::vector<ExplainedStep>& m_steps;
    Rounding m_rounding;
};

/// A node with its inputs' values, half floats widened as the engine widens them.
struct NodeValues {
    const NodeView& node;
    const Frame& frame;
    const TensorValues& valueOf;

    /// No value unless this input comes from a DequantizeLinear.
    Tensor codesBehind(std::size_t position) const;
};

Factor factorAt(const Tensor& values, std::int64_t element, const Tensor& codes = {});

/// Each returns false, and writes nothing, if the node is not of its kind.
bool explainProduct(const NodeValues& values, std::int64_t element, Explanation& explanation);
bool explainAddition(const NodeValues& values, const Shape& output, std::int64_t element, Explanation& explanation);

} // namespace layerscope
