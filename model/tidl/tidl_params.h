#pragma once

#include "model/tensor/buffer_layout.h"

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// The members of TIDL's sTIDL_DataParams_t, in its order.
enum class TidlField : std::uint8_t {
    DataId,
    ElementType,
    NumDim,
    DataQ,
    MinValue,
    MaxValue,
    MinTensorValue,
    MaxTensorValue,
    TensorScale,
    TensorZeroPoint,
    TensorType,
    PadW,
    PadH,
    BatchPadW,
    BatchPadH,
    NumBatchW,
    NumBatchH,
    RoundBits,
    Pitch,
    DimValues,
    DynDimMask,
};

struct TidlFieldInfo {
    TidlField field;
    /// TIDL's own.
    std::string_view name;
    std::string_view meaning;
    bool isWhole = true;
    /// TIDL no longer uses it.
    bool isRetired = false;
};

std::span<const TidlFieldInfo> tidlFields();

enum class ParamSource : std::uint8_t { NotApplicable, File, Computed };

/// "not applicable", "file", "computed"
std::string_view nameOf(ParamSource source);

struct TidlParam {
    ParamSource source = ParamSource::NotApplicable;
    /// Several for pitch and dimValues, and for what differs by channel.
    std::vector<double> values{0};
    /// Where the figure comes from, or why there is none.
    std::string remark;

    bool applies() const { return source != ParamSource::NotApplicable; }
    /// Throws unless every value is a whole number.
    Shape integers() const;
    std::int64_t integer() const { return integers().front(); }
};

class TidlParams {
public:
    const TidlParam& operator[](TidlField field) const { return m_fields[static_cast<std::size_t>(field)]; }
    TidlParam& operator[](TidlField field) { return m_fields[static_cast<std::size_t>(field)]; }

    /// Sets elementType, numDim, the pads, the stitching, pitch and dimValues.
    void describeLayout(const BufferMap& map, ParamSource source, const std::string& remark);
    /// The inverse. Throws if those fields are missing or contradict each other.
    BufferLayout layout() const;
    ElementType elementType() const;
    /// In TFLite's terms: the scale is 1 / tensorScale. Null for a float buffer.
    QuantizationPtr quantization() const;

    /// "1 (TIDL_SignedChar)", "[1, 144, 64, 64]"; a long list is cut.
    std::string text(TidlField field) const;
    /// The source, and whether the field is retired.
    std::string sourceText(TidlField field) const;

private:
    std::array<TidlParam, 21> m_fields;
};

/// eTIDL_ElementType's number for "TIDL_UnsignedChar" and the like.
std::optional<int> tidlTypeNamed(std::string_view name);

} // namespace layerscope
