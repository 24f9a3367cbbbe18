#pragma once

#include "engine/answers/answer.h"
#include "engine/input/input_set.h"

namespace layerscope {

/// One reading of labels. The readers' errors leave out `path`, which `readTruth` puts before them.
struct TruthReading {
    const Path& path;
    const Task& task;
    const InputSet& inputs;
    std::vector<std::string> notes;

    /// "`lead`: a; b; c and 2 more", unless there are no names.
    void noteNames(const std::string& lead, const std::vector<std::string>& names);
    /// Names the inputs that `isLabelled` turns down.
    void noteUnlabelled(const std::function<bool(std::size_t)>& isLabelled,
                        std::string_view consequence = "left out of the score");
    /// For labels that name no files.
    void noteOrder();
};

using RightAnswers = decltype(Truth::of);

RightAnswers readRightClasses(TruthReading& reading);
RightAnswers readRightBoxes(TruthReading& reading);
RightAnswers readRightMasks(TruthReading& reading);
RightAnswers readRightValues(TruthReading& reading);

/// The class of each input as a table spells it, or "".
std::vector<std::string> classesInTable(TruthReading& reading);

/// "a; b; c and 2 more"
std::string firstFewText(const std::vector<std::string>& names);

} // namespace layerscope
