#pragma once

#include "model/graph/model.h"
#include "model/text/written_values.h"

#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

struct TensorText {
    std::vector<WrittenValues> all;
    /// They are plain decimals, so the text may be a table too.
    bool arePlainNumbers = false;
    /// What was passed over.
    std::vector<std::string> notes;
};

/// A serial log, C arrays, a hex dump or lists of numbers, told by the content.
TensorText parseTensorText(std::string_view bytes);

/// By its extension: C source, .hex, .log or .txt.
bool mayHoldTensorText(const Path& file);

/// The number of the tensor's elements that they would give.
std::int64_t elementsGiven(const WrittenValues& written, const TensorInfo& tensor);

/// In that shape. Bytes take the tensor's type, or else float32 if it is quantized. Numbers without a type are the
/// tensor's codes if they can be, and else real values. Throws, with the line and both counts, if they do not fit.
Tensor valuesFor(const WrittenValues& written, const TensorInfo& tensor, const Shape& shape);

} // namespace layerscope
