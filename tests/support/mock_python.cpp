#include "tests/support/mock_python.h"

#include "engine/runtime/executor.h"
#include "model/files/npy.h"

#include <fmt/format.h>

#include <numeric>
#include <vector>

namespace layerscope::test {
namespace {

std::string answerWith(const Tensors& values, const std::vector<int>& tensors)
{
    std::vector<std::string> entries;
    std::vector<std::size_t> sizes;
    std::string blocks;
    for (const int tensor : tensors) {
        if (!values[tensor])
            continue;
        const std::string bytes = npyBytes(values[tensor]);
        entries.push_back(fmt::format(R"({{"index": {}, "name": ""}})", tensor));
        sizes.push_back(bytes.size());
        blocks += bytes;
    }
    return fmt::format("\n@layerscope {{\"tensors\": [{}], \"sizes\": [{}]}}\n{}", fmt::join(entries, ","),
                       fmt::join(sizes, ","), blocks);
}

} // namespace

Path writeScript(const Path& path, const std::string& commands)
{
    writeFile(path, fmt::format("#!/bin/sh\n{}\n", commands));
    permissions(path, std::filesystem::perms::owner_all);
    return path;
}

Path writeMockPython(const Path& folder, const ModelPtr& model, const Tensors& inputs)
{
    const Tensors values = runModel(model, inputs);
    std::vector<int> all(values.size());
    std::iota(all.begin(), all.end(), 0);
    const std::string done = "\n@layerscope {\"sizes\": []}\n";
    const std::string record =
        R"(@layerscope {"sizes": [], "record": {"format": 1, "runtime": "mock", "is_unplaced": true, )"
        R"("times": [{"node": 1, "microseconds": 1000}, {"node": 5, "microseconds": 2000}]}})";
    // To start, store, load, run, record and every_tensor, after what a login might print.
    writeFile(folder / "answers",
              fmt::format("Welcome{0}{0}{0}{1}\n{2}\n{3}", done, answerWith(values, model->main().outputs), record,
                          answerWith(values, all)));
    return writeScript(folder / "python", R"sh(cd "$(dirname "$0")"; echo >>starts; cat answers & cat >requests)sh");
}

} // namespace layerscope::test
