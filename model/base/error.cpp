#include "model/base/error.h"

#include <new>

namespace layerscope {

void throwFormatted(fmt::string_view format, fmt::format_args arguments)
{
    throw Error(fmt::vformat(format, arguments));
}

void throwIfCancelled(const std::stop_token& stop)
{
    if (stop.stop_requested())
        throw Error("cancelled", Error::Kind::Cancelled);
}

Error currentError()
{
    try {
        throw;
    } catch (const Error& error) {
        return error;
    } catch (const std::bad_alloc&) {
        return Error("out of memory");
    } catch (const std::exception& error) {
        return Error(error.what());
    } catch (...) {
        return Error("unknown failure");
    }
}

} // namespace layerscope
