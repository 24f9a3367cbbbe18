#include "app/session/device/child_process.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <span>
#include <system_error>
#include <thread>
#include <utility>

namespace layerscope {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int pollMilliseconds = 50;
constexpr std::chrono::seconds timeToEnd{2};
constexpr std::size_t chunkBytes = 1 << 16;
constexpr std::size_t longestLine = 256 << 20;
constexpr std::size_t linesShown = 5;
constexpr std::size_t charactersShown = 300;

std::string causeText(int number)
{
    return std::generic_category().message(number);
}

/// Runtimes colour their logs, whatever those are written to.
std::string withoutColours(std::string text)
{
    for (std::size_t start = 0; (start = text.find("\x1b[", start)) != std::string::npos;)
        text.erase(start, std::min(text.find_first_not_of("0123456789;", start + 2), text.size()) + 1 - start);
    return text;
}

} // namespace

ChildProcess::ChildProcess(std::vector<std::string> words, std::chrono::seconds patience, std::stop_token stop)
    : m_patience(patience), m_stop(std::move(stop))
{
    // Unlike a pipe, a socket can be written to without the risk of SIGPIPE.
    std::array line{-1, -1};
    std::array errors{-1, -1};
    const bool isOpen =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line.data()) == 0 && pipe2(errors.data(), O_CLOEXEC) == 0;
    int failure = isOpen ? 0 : errno;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, line[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, line[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, errors[1], STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    if (isOpen)
        failure = posix_spawnp(&m_id, arguments[0], &files, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(line[1]);
    close(errors[1]);
    m_line = line[0];
    m_errors = errors[0];
    if (failure != 0) {
        close(m_line);
        close(m_errors);
        fail("{} cannot be started: {}", words.front(), causeText(failure));
    }
    fcntl(m_errors, F_SETFL, O_NONBLOCK);
}

ChildProcess::~ChildProcess()
{
    finish();
    close(m_errors);
}

void ChildProcess::finish()
{
    if (m_status)
        return;
    close(std::exchange(m_line, -1));
    // It is not reaped before the kill, so that the number of its group cannot have been given to another.
    siginfo_t ended{};
    for (const auto deadline = Clock::now() + timeToEnd; ended.si_pid == 0 && Clock::now() < deadline;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        waitid(P_PID, m_id, &ended, WEXITED | WNOHANG | WNOWAIT);
    }
    kill(-m_id, SIGKILL);
    int status = 0;
    waitpid(m_id, &status, 0);
    m_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void ChildProcess::failAsEnded()
{
    finish();
    const int signal = *m_status - 128;
    if (signal > 0 && signal <= SIGSYS)
        fail("it crashed with signal {} ({})", signal, strsignal(signal)); // NOLINT(concurrency-mt-unsafe)
    fail("it ended with status {}", *m_status);
}

void ChildProcess::addToLog(std::string_view text)
{
    m_log += text;
    m_log.erase(0, m_log.size() - std::min(m_log.size(), chunkBytes));
}

void ChildProcess::readLog()
{
    std::string chunk(chunkBytes, '\0');
    const ssize_t count = ::read(m_errors, chunk.data(), chunk.size());
    if (count > 0)
        addToLog(std::string_view(chunk).substr(0, count));
    else if (count == 0)
        close(std::exchange(m_errors, -1));
}

void ChildProcess::waitFor(short event)
{
    for (const auto deadline = Clock::now() + m_patience; Clock::now() < deadline;) {
        throwIfCancelled(m_stop);
        std::array<pollfd, 2> watched{{{m_line, event, 0}, {m_errors, POLLIN, 0}}};
        poll(watched.data(), watched.size(), pollMilliseconds);
        if (watched[1].revents != 0)
            readLog();
        if (watched[0].revents != 0)
            return;
    }
    fail("it gave no answer in {}, and was ended; --run-timeout allows more", plural(m_patience.count(), "second"));
}

void ChildProcess::write(std::string_view bytes)
{
    while (!bytes.empty()) {
        waitFor(POLLOUT);
        const ssize_t count = send(m_line, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            failAsEnded();
        bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
}

void ChildProcess::receive()
{
    waitFor(POLLIN);
    std::string chunk(chunkBytes, '\0');
    const ssize_t count = recv(m_line, chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        failAsEnded();
    m_received.append(chunk, 0, std::max<ssize_t>(count, 0));
}

std::string ChildProcess::read(std::size_t count)
{
    while (m_received.size() < count)
        receive();
    std::string bytes = std::exchange(m_received, m_received.substr(count));
    bytes.resize(count);
    return bytes;
}

std::string ChildProcess::readLineAfter(std::string_view mark)
{
    for (const auto deadline = Clock::now() + m_patience;;) {
        std::size_t end = m_received.find('\n');
        while (end == std::string::npos && m_received.size() < longestLine) {
            const std::size_t searched = m_received.size();
            receive();
            end = m_received.find('\n', searched);
        }
        const std::string line = read(std::min(end, m_received.size() - 1) + 1);
        if (line.starts_with(mark))
            return line.substr(mark.size());
        addToLog(line);
        require(Clock::now() < deadline, "it printed no answer in {}", plural(m_patience.count(), "second"));
    }
}

std::string ChildProcess::takeLastLines()
{
    readLog();
    const std::string log = withoutColours(std::exchange(m_log, {}));
    std::vector<std::string_view> lines;
    for (const std::string_view line : split(log, '\n')) {
        if (!trimmed(line).empty())
            lines.push_back(trimmed(line).substr(0, charactersShown));
    }
    // A runtime that shuts down buries its error under remarks.
    const auto isRemark = [](std::string_view line) { return line.starts_with("INFO:"); };
    if (!std::ranges::all_of(lines, isRemark))
        std::erase_if(lines, isRemark);
    return fmt::format("{}", fmt::join(std::span(lines).last(std::min(lines.size(), linesShown)), " | "));
}

} // namespace layerscope
