#include "tests/support/paths.h"

#include <cstdlib>
#include <random>

namespace layerscope::test {

Path sourcePath(const Path& relative)
{
    return Path(SOURCE_FOLDER) / relative;
}

Path samplePath(const Path& relative)
{
    return sourcePath("resources/sample") / relative;
}

Path corpusPath(const Path& relative)
{
    const bool isHidden = std::getenv("LAYERSCOPE_NO_CORPUS") != nullptr;
    return Path(SOURCE_FOLDER).parent_path() / (isHidden ? "no-such-folder" : "shared/corpus") / relative;
}

ScratchFolder::ScratchFolder()
    : m_path(std::filesystem::temp_directory_path() / ("layerscope-test-" + std::to_string(std::random_device()())))
{
    makeFolder(m_path);
}

ScratchFolder::~ScratchFolder()
{
    std::error_code ignored;
    std::filesystem::remove_all(m_path, ignored);
}

} // namespace layerscope::test
