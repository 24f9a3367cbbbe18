#pragma once

#include "engine/compare/finding.h"
#include "engine/input/input_set.h"

namespace layerscope {

/// The kind of the one finding that is left when the verdict depends on a guess.
inline constexpr std::string_view inputUnknownKind = "input-unknown";

inline bool isInputUnknown(const Findings& findings)
{
    return !findings.empty() && findings.front().kind == inputUnknownKind;
}

/// Gives the same inputs with their pictures in one of the possible forms.
using Reforming = std::function<InputSet(InputSet)>;
/// The findings of the same comparison on some of its inputs, once these and any that it calibrates on are reformed.
using Judge = std::function<Findings(const InputSet& some, const Reforming&)>;

/// The findings that stand whatever was guessed about the pictures. Each form that the evidence left possible is
/// judged on a few inputs, the shown one first, and if the verdicts differ, the only finding is `input-unknown`.
Findings withoutGuesswork(Findings findings, const ModelPtr& model, const InputSet& inputs, std::size_t shownInput,
                          const Judge& judge);

} // namespace layerscope
