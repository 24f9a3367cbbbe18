#include "model/formats/formats.h"

#include "model/formats/executorch/format.h"
#include "model/formats/onnx/format.h"
#include "model/formats/tflite/format.h"

namespace layerscope {

std::vector<const ModelFormat*>& modelFormats()
{
    static std::vector<const ModelFormat*> formats{&tfLiteFormat, &onnxFormat, &execuTorchFormat};
    return formats;
}

} // namespace layerscope
