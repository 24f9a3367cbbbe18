#include "model/base/error.h"
#include "tests/fuzz/readers.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

/// What the sanitized build of this test watches for is a crash.
TEST(Fuzzing, JunkAndInputsThatOnceFoundAFaultAreReadOrRefusedWithACause)
{
    for (const FuzzedReader& reader : fuzzedReaders()) {
        EXPECT_FALSE(attempt([&] { reader.read({"\0\xFF\0junk", 7}); })) << reader.name;
        std::error_code noFolder;
        for (const auto& entry :
             std::filesystem::directory_iterator(sourcePath("tests/data/fuzz") / reader.name, noFolder)) {
            const Result<void> result = attempt([&] { reader.read(readFile(entry.path())); });
            EXPECT_TRUE(result || !result.error().message().empty()) << entry.path();
        }
    }
}

} // namespace
} // namespace layerscope::test
