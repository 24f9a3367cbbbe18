#include "model/formats/tflite/format.h"

#include "model/formats/tflite/operator_facts.h"
#include "model/formats/tflite/read_tflite.h"
#include "model/formats/tflite/write_tflite.h"

namespace layerscope {

constexpr ModelFormat tfLiteFormat{
    .name = "TFLite",
    .axisOrder = AxisOrder::Nhwc,
    .ties = Ties::AwayFromZero,
    .declaresTensors = true,
    .numbersTensors = true,
    .recognizes = [](std::string_view start) { return start.size() > 4 && start.substr(4).starts_with("TFL3"); },
    .read = readTfLite,
    .describe = tfl::describeOperator,
    .write = writeTfLite,
};

} // namespace layerscope
