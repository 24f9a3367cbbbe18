#include "views/tensor/save_tensor.h"

#include "model/base/text.h"
#include "model/files/npy.h"
#include "model/tensor/convert.h"
#include "views/common/pictures.h"
#include "views/tensor/heat_image.h"

#include <algorithm>

namespace layerscope {
namespace {

/// A smaller picture is enlarged by a whole factor, so that image viewers do not blur its cells.
constexpr int leastPictureSide = 512;

std::string csvText(const Tensor& tensor)
{
    const Tensor wide = convert(tensor, npyTypeFor(tensor.type()));
    const std::int64_t columns = tensor.rank() == 0 ? 1 : tensor.shape().back();
    std::string text;
    visitNumeric(wide.type(), [&]<class T>(T) {
        std::int64_t written = 0;
        for (const T value : wide.values<T>())
            fmt::format_to(std::back_inserter(text), "{}{}", +value, ++written % columns == 0 ? '\n' : ',');
    });
    return text;
}

QImage pictureOf(const TensorSummary& summary)
{
    const Shape& shape = summary.values.shape();
    require(summary.values.count() > 0, "a tensor of shape {} has nothing to draw", shapeText(shape));
    const PlaneAxes axes = naturalAxes(shape, summary.order);
    const std::optional<std::size_t> colourAxis = colourAxisOf(summary, axes);
    const CellGrid grid(shape, axes, 0, colourAxis ? std::nullopt : stackedAxis(summary, axes));
    const QImage image = renderHeat(summary, grid, {.colourAxis = colourAxis}, lightTheme()).image;
    const int factor = colourAxis ? 1 : std::max(leastPictureSide / std::max(image.width(), image.height()), 1);
    return image.scaled(image.size() * factor);
}

} // namespace

void saveTensor(const Path& path, const TensorSummary& summary, const DeviceBuffer& buffer, bool real,
                const std::stop_token& stop)
{
    const std::string ending = lowercaseExtension(path);
    const auto numbers = [&] {
        return real && summary.values.quantization() ? realValues(summary.values) : summary.values;
    };
    const std::string bytes = naming(pathText(path), [&] {
        if (ending == ".npy")
            return npyBytes(numbers());
        if (ending == ".csv")
            return csvText(numbers());
        return ending == ".png" ? pngBytes(pictureOf(summary)) : packForDevice(summary.values, buffer);
    });
    throwIfCancelled(stop);
    writeFile(path, bytes);
}

} // namespace layerscope
