#pragma once

#include "engine/report/shown_answer.h"
#include "engine/report/tensor_subject.h"
#include "views/report/document.h"

#include <stop_token>

namespace layerscope::report {

/// The whole graph and, where that is too small to read, the surroundings of the first finding.
std::vector<Figure> graphFigures(const ReportData& data, const std::stop_token& stop = {});
/// One input with each side's answer; nothing if the model gave none.
std::optional<Figure> answerFigure(const Task& task, const ShownAnswer& answer, std::string caption);
Figure errorFigure(const ReportData& data);
/// The histogram and heat maps, if the tensor has values, and its buffer.
std::vector<Figure> tensorFigures(const TensorSubjectPtr& subject);

} // namespace layerscope::report
