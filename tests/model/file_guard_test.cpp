#include "model/base/file_guard.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

#include <csignal>
#include <sys/resource.h>

namespace layerscope::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(FileGuard, AFileThatWasReadIsKeptUnderEveryName)
{
    const ScratchFolder scratch;
    writeFile(scratch / "read", "old");
    writeFile(scratch / "other", "old");
    fs::create_symlink(scratch / "read", scratch / "link");
    fs::create_hard_link(scratch / "read", scratch / "twin");
    fs::create_directory_symlink(scratch.path(), scratch / "folder");

    const InputGuard guard;
    readFile(scratch / "link");
    for (const char* name : {"read", "link", "twin", "folder/read"})
        EXPECT_THAT(refusalOf([&] { writeFile(scratch / name, "new"); }), HasSubstr("would be lost")) << name;
    EXPECT_EQ(readFile(scratch / "read"), "old");
    writeFile(scratch / "other", "new");
    rewriteFile(scratch / "read", "saved");
    EXPECT_EQ(readFile(scratch / "link"), "saved");
}

TEST(FileGuard, ARewrittenFileKeepsItsModeAndAWriteProtectedOneItsContent)
{
    const ScratchFolder scratch;
    writeFile(scratch / "a", "old");
    const fs::perms mode = fs::perms::owner_all | fs::perms::group_write;
    permissions(scratch / "a", mode);
    writeFile(scratch / "a", "new");
    EXPECT_EQ(status(scratch / "a").permissions(), mode);
    permissions(scratch / "a", fs::perms::owner_read);
    EXPECT_THAT(refusalOf([&] { writeFile(scratch / "a", "newer"); }), HasSubstr("write-protected"));
}

TEST(FileGuard, FilesThatBelongTogetherStayAsTheyWereIfOneFails)
{
    const ScratchFolder folder;
    writeFile(folder / "weights", "old");
    const FileParts writes = [](const auto& write) { write("new"); };
    const FileParts fails = [](const auto&) { fail("no room"); };
    EXPECT_THROW(writeFilesInParts({{folder / "weights", writes}, {folder / "model", fails}}), Error);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
    EXPECT_EQ(readFile(folder / "weights"), "old");
}

TEST(FileGuard, ASignalDuringAWriteLeavesTheOldFileAndNoDraft)
{
    const ScratchFolder scratch;
    writeFile(scratch / "a", "old");
    // The system sends this signal in the middle of a write that passes the limit.
    const auto writePastTheLimit = [&] {
        const rlimit noCore{};
        const rlimit small{4096, 4096};
        setrlimit(RLIMIT_CORE, &noCore);
        setrlimit(RLIMIT_FSIZE, &small);
        std::signal(SIGXFSZ, SIG_DFL);
        removeDraftsOn(SIGXFSZ);
        writeFile(scratch / "a", std::string(1 << 16, 'x'));
    };
    EXPECT_EXIT(writePastTheLimit(), testing::KilledBySignal(SIGXFSZ), "");
    EXPECT_EQ(readFile(scratch / "a"), "old");
    EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path()), {}), 1);
}

TEST(FileGuard, AChangeCountsUntilEverythingIsReadAgain)
{
    const ScratchFolder scratch;
    writeFile(scratch / "a", "old");
    const auto first = std::chrono::steady_clock::now();
    EXPECT_THAT(filesReadBy([&] { readFile(scratch / "a"); }), ElementsAre(scratch / "a"));
    EXPECT_THAT(changedSince(first, {scratch.path()}), IsEmpty());

    writeFile(scratch / "a", "longer");
    EXPECT_THAT(changedSince(first, {scratch.path()}), ElementsAre(scratch / "a"));
    const auto second = std::chrono::steady_clock::now();
    readFile(scratch / "a");
    EXPECT_THAT(changedSince(first, {scratch / "a"}), ElementsAre(scratch / "a"));
    EXPECT_THAT(changedSince(second, {scratch / "a"}), IsEmpty());
}

} // namespace
} // namespace layerscope::test
