#include "model/base/external_data.h"

namespace layerscope {

Path externalDataPath(const Path& model, const std::string& location)
{
    const auto staysInside = [](const Path& relative) {
        return !relative.empty() && !relative.has_root_path() && *relative.begin() != "..";
    };
    Path beside = model.parent_path() / location;
    if (is_symlink(model) && staysInside(Path(location).lexically_normal()) &&
        staysInside(weakly_canonical(absolute(beside)).lexically_relative(canonical(model).parent_path())))
        return beside;
    return pathInside(model.parent_path(), location);
}

} // namespace layerscope
