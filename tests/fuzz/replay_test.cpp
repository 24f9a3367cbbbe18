#include "model/base/error.h"
#include "tests/fuzz/readers.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

/// Each once crashed or tripped a sanitizer, which is what the sanitized build of this test watches for.
TEST(Fuzzing, InputsThatOnceFoundAFaultAreReadOrRefusedWithACause)
{
    int replayed = 0;
    for (const FuzzedReader& reader : fuzzedReaders()) {
        std::error_code noFolder;
        for (const auto& entry :
             std::filesystem::directory_iterator(sourcePath("tests/data/fuzz") / reader.name, noFolder)) {
            const Result<void> result = attempt([&] { reader.read(readFile(entry.path())); });
            EXPECT_TRUE(result || !result.error().message().empty()) << entry.path();
            ++replayed;
        }
    }
    EXPECT_GT(replayed, 0);
}

} // namespace
} // namespace layerscope::test
