#pragma once

#include "engine/answers/task.h"

#include <map>

namespace layerscope {

/// Finds a model's classes by their labels.
class ClassNames {
public:
    explicit ClassNames(const Task& task);

    /// `noIndex` for a name that no class has, or that several have.
    int find(std::string_view name) const;
    bool isShared(std::string_view name) const;

private:
    std::optional<int> lookUp(std::string_view name) const;

    /// By the label as it is, simplified, and by its first name.
    std::map<std::string, int> m_byForm[3];
};

/// "3", "003" or "3.0"
std::optional<std::int64_t> wholeNumberIn(std::string_view text);

/// Whether the model has that class, as far as is known.
bool hasClass(const Task& task, std::int64_t index);

/// Whether class 0 stands for none of the others, so that data sets leave it out.
bool hasBackgroundClass(const Task& task);

} // namespace layerscope
