#include "engine/truth/label_arrays.h"
#include "model/base/error.h"
#include "model/tensor/convert.h"

namespace layerscope {

RightAnswers readRightValues(TruthReading& reading)
{
    require(is_directory(reading.path) || isArrayFile(reading.path),
            "the outputs were taken for plain values, whose targets are an .npy or .npz file, or a folder of them; if "
            "they are something else, give --task");
    return [arrays = LabelArrays(reading)](std::size_t input) -> std::optional<RightAnswer> {
        const Tensor targets = arrays.of(input);
        if (!targets)
            return {};
        return RightAnswer{.values = convert(targets, ElementType::Float32)};
    };
}

} // namespace layerscope
