#pragma once

#include "views/graph/graph_place.h"

#include <QWidget>

class QLabel;
class QPlainTextEdit;
class QTreeView;

namespace layerscope {

struct ModelDiff;
class DifferenceTable;

/// What was added, removed and changed, over all that differs in the current row.
class DifferencesPanel : public QWidget {
    Q_OBJECT

public:
    explicit DifferencesPanel(QWidget* parent = nullptr);

    void setDifferences(std::shared_ptr<const ModelDiff> diff, const QString& earlierName);
    /// In place of the list.
    void showHint(const QString& text);
    void setSelectedNode(NodeId node);

signals:
    /// A node, or the tensor of an input or output. For what was removed, the node that it came after.
    void placePicked(const layerscope::GraphPlace& place);

private:
    void showRow(int row);

    DifferenceTable* m_table;
    QLabel* m_hint;
    QLabel* m_summary;
    QTreeView* m_list;
    QPlainTextEdit* m_details;
    /// The panel and the selection are following each other.
    bool m_isFollowing = false;
};

} // namespace layerscope
