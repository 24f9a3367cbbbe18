#pragma once

#include "engine/compare/comparison.h"
#include "model/graph/model.h"

#include <QScrollArea>
#include <QStringList>

#include <vector>

class QLabel;
class QTreeWidget;

namespace layerscope {

/// The model's outputs against the reference's: their error, the best classes, and a data set's worst inputs.
class OutputsPanel : public QScrollArea {
    Q_OBJECT

public:
    explicit OutputsPanel(QWidget* parent = nullptr);

    /// The comparison may be null. The table of worst inputs is left alone if its rows stay the same.
    void setComparison(const ModelPtr& model, const Comparison* comparison);

signals:
    /// Asks to be shown a layer on one input.
    void inputPicked(std::size_t input, layerscope::NodeId node);

private:
    struct WorstInput {
        NodeId node;
        std::size_t input = 0;
        QStringList cells;

        bool operator==(const WorstInput&) const = default;
    };

    void buildTable();
    void showWorstInputs(const Model& model, const Comparison& comparison);

    std::vector<WorstInput> m_rows;
    QLabel* m_hint;
    QWidget* m_outputs;
    QTreeWidget* m_table;
    QLabel* m_rowsLeftOut;
};

} // namespace layerscope
