#pragma once

#include "engine/analysis/comparison.h"
#include "model/graph/model.h"

#include <QScrollArea>

namespace layerscope {

/// The model's outputs against the reference's: their error, the best classes, and a data set's worst inputs.
class OutputsPanel : public QScrollArea {
    Q_OBJECT

public:
    explicit OutputsPanel(QWidget* parent = nullptr);

    /// The comparison may be null.
    void setComparison(const ModelPtr& model, const Comparison* comparison);

signals:
    /// Asks to be shown a layer on one input.
    void inputPicked(std::size_t input, int node);

private:
    QWidget* worstInputs(const Graph& graph, const Comparison& comparison);
};

} // namespace layerscope
