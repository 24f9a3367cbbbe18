#pragma once

#include "engine/delegation/listing.h"

#include <QWidget>

#include <array>

class QLabel;
class QListWidget;
class QTabWidget;
class QTreeWidget;

namespace layerscope {

class ShareBar;

/// What a delegate took: the shares, the partitions, and the nodes left behind with their reasons.
class PartitionPanel : public QWidget {
    Q_OBJECT

public:
    explicit PartitionPanel(QWidget* parent = nullptr);

    /// Null shows what to do to get one.
    void setListing(const DelegationListing* listing);
    /// Marks the node's rows, and that of the partition that starts with `partitionStart`.
    void setSelectedNode(NodeId node, NodeId partitionStart);

signals:
    void nodePicked(layerscope::NodeId node);
    void menuRequested(layerscope::NodeId node, const QPoint& globalPosition);

private:
    QTreeWidget* makePartitionTable();
    QListWidget* addRemarkList(const QString& name);
    void fillPartitionTable(const DelegationListing& listing);
    void fillRemarks(int tab, const std::vector<NodeRemark>& remarks, const QString& whenEmpty);

    QLabel* m_hint;
    QWidget* m_content;
    QLabel* m_heading;
    ShareBar* m_nodeShare;
    ShareBar* m_macShare;
    QTreeWidget* m_partitions;
    QTabWidget* m_tabs;
    std::array<QListWidget*, 4> m_lists{};
};

} // namespace layerscope
