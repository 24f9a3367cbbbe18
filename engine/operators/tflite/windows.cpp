#include "engine/operators/tflite/windows.h"
#include "engine/operators/shared/checks.h"

namespace layerscope::tfl {

bool padsToSameSize(const NodeView& node)
{
    return choiceOf(node, "padding", {"SAME", "VALID"}) == 0;
}

Window axesOf(const NodeView& node, const Shape& image, const Shape& kernel)
{
    const std::string_view letters = image.size() == 3 ? "dhw" : "hw";
    Window window;
    for (std::size_t i = 0; i < image.size(); ++i) {
        window.axes.push_back(axisOf(image[i], kernel[i],
                                     node.attributes().integer(fmt::format("stride_{}", letters[i])),
                                     node.attributes().integer(fmt::format("dilation_{}_factor", letters[i]), 1)));
    }
    return window;
}

Window windowOf(const NodeView& node, const Shape& image, const Shape& kernel)
{
    Window window = axesOf(node, image, kernel);
    for (WindowAxis& axis : window.axes) {
        if (padsToSameSize(node)) {
            padToKeepSize(axis);
        } else {
            requireRoom(axis, axis.input >= axis.extent());
            axis.output = (axis.input - axis.extent()) / axis.stride + 1;
        }
    }
    return window;
}

} // namespace layerscope::tfl
