#pragma once

#include "model/tensor/tensor.h"

#include <functional>
#include <memory>
#include <type_traits>
#include <typeinfo>

namespace layerscope {

std::shared_ptr<const void> sharedResultOf(const std::type_info& maker, const Tensors& sources, const Shape& recipe,
                                           const std::function<std::shared_ptr<const void>()>& make);

/// Something costly, such as packed weights, which is made once for as long as anybody holds it: a kernel that is
/// prepared again for other shapes finds it, and so do the executors of other threads. It is known by the place that
/// asks, by the very values of `sources`, and by `recipe`, which lists whatever else `make` depends on.
template <class Make, class T = std::invoke_result_t<Make>>
std::shared_ptr<const T> sharedResult(const Tensors& sources, const Shape& recipe, Make make)
{
    return std::static_pointer_cast<const T>(
        sharedResultOf(typeid(Make), sources, recipe, [&] { return std::make_shared<const T>(make()); }));
}

} // namespace layerscope
