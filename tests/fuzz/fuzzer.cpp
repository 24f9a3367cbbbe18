#include "model/base/error.h"
#include "tests/fuzz/readers.h"

#include <algorithm>
#include <cstdlib>

/// libFuzzer's entry. The variable FUZZED_READER names the reader; scripts/fuzz sets it.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size)
{
    using namespace layerscope;
    static const char* const name = std::getenv("FUZZED_READER");
    static const auto reader =
        std::ranges::find(test::fuzzedReaders(), name == nullptr ? "" : name, &test::FuzzedReader::name);
    if (reader == test::fuzzedReaders().end())
        std::abort();
    attempt([&] { reader->read({data, size}); });
    return 0;
}
