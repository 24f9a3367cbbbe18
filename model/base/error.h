#pragma once

#include <fmt/core.h>
#include <tl/expected.hpp>

#include <cstdint>
#include <exception>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

namespace layerscope {

/// Why something was refused, in words for the user. Thrown inside the core; a `Result` where it is kept or handed on.
class Error : public std::exception {
public:
    enum class Kind : std::uint8_t { BadInput, CannotRun, Cancelled };

    explicit Error(std::string message, Kind kind = Kind::BadInput) : m_message(std::move(message)), m_kind(kind) {}

    const char* what() const noexcept override { return m_message.c_str(); }
    const std::string& message() const { return m_message; }
    Kind kind() const { return m_kind; }

private:
    std::string m_message;
    Kind m_kind;
};

template <class T>
using Result = tl::expected<T, Error>;

[[noreturn]] void throwFormatted(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... arguments)
{
    throwFormatted(format, fmt::make_format_args(arguments...));
}

/// The message says what was found and what was expected. Arguments are evaluated even when the condition holds.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments)
{
    if (!condition) [[unlikely]]
        throwFormatted(format, fmt::make_format_args(arguments...));
}

void throwIfCancelled(const std::stop_token& stop);

/// The exception being handled, whatever its type. Call it only inside a `catch`.
Error currentError();

template <class Work>
Result<std::invoke_result_t<Work>> attempt(Work&& work)
{
    try {
        if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
            std::forward<Work>(work)();
            return {};
        } else {
            return std::forward<Work>(work)();
        }
    } catch (...) {
        return tl::make_unexpected(currentError());
    }
}

/// Runs `work`, and puts "`subject`: " before the message of whatever it throws.
template <class Work>
decltype(auto) naming(const std::string& subject, Work&& work)
{
    try {
        return std::forward<Work>(work)();
    } catch (...) {
        const Error cause = currentError();
        throw Error(subject + ": " + cause.message(), cause.kind());
    }
}

} // namespace layerscope
