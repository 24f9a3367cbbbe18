#pragma once

#include "engine/truth/readers.h"

namespace layerscope {

bool isArrayFile(const Path& file);

/// Labels that are arrays: the rows of one file, or the files of a folder, which are read when asked for.
class LabelArrays {
public:
    /// Names the inputs that have none. In a folder, pictures count too if `readPicture` is given.
    explicit LabelArrays(TruthReading& reading, Tensor (*readPicture)(const Path&) = nullptr);

    /// No value for an input without a label. Any thread may call it.
    Tensor of(std::size_t input) const;
    /// The file or the row, for messages.
    std::string nameOf(std::size_t input) const;

private:
    struct Place {
        /// Relative to the folder.
        Path file;
        std::int64_t row = 0;
        /// 0 for an input without a label.
        std::int64_t rows = 0;
    };

    void placeFiles(TruthReading& reading);
    void placeRows(TruthReading& reading);

    Path m_path;
    Tensor (*m_readPicture)(const Path&);
    std::vector<Place> m_places;
    /// The array, if there is only one.
    Tensor m_stack;
};

} // namespace layerscope
