#pragma once

#include "model/base/files.h"

namespace layerscope::test {

/// From the root of the checkout.
Path sourcePath(const Path& relative);
/// A file of resources/sample.
Path samplePath(const Path& relative);
/// Below ../shared/corpus, which may be absent: a test that needs it starts with SKIP_WITHOUT_CORPUS().
Path corpusPath(const Path& relative = {});

/// A folder that is removed with everything in it.
class ScratchFolder {
public:
    ScratchFolder();
    ~ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;

    const Path& path() const { return m_path; }
    Path operator/(const Path& name) const { return m_path / name; }

private:
    Path m_path;
};

} // namespace layerscope::test

#define SKIP_WITHOUT_CORPUS()                                                                                          \
    if (!std::filesystem::exists(layerscope::test::corpusPath()))                                                      \
    GTEST_SKIP() << "../shared/corpus is absent"
