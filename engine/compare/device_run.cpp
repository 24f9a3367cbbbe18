#include "engine/compare/device_run.h"

#include "model/base/error.h"

#include <functional>
#include <string_view>

namespace layerscope {

std::size_t DeviceRun::keyOf(const Sample& sample)
{
    std::string hashes;
    for (const Tensor& tensor : sample.tensors) {
        const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
        hashes += fmt::format("{} {} ", shapeText(tensor.shape()), std::hash<std::string_view>()(bytes));
    }
    return std::hash<std::string>()(hashes);
}

const Trace& DeviceRun::traceOf(const Sample& sample) const
{
    const auto found = traces.find(keyOf(sample));
    require(found != traces.end(), "{}: it is not what the device was given; compare again", sample.name);
    return *found->second;
}

} // namespace layerscope
