#pragma once

#include "views/graph/colouring.h"

#include <QWidget>

class QHBoxLayout;
class QToolButton;

namespace layerscope {

/// The node that runs a graph; its `node` is `noIndex` for the main graph and other entry points.
NodeId callerOf(const Model& model, int graph);

/// "main", or "body of #3 WHILE"
std::string graphTitle(const Model& model, int graph);

/// The way from an entry point down to the graph that is shown, and a list of every graph. Hidden if there is only one.
class Breadcrumb : public QWidget {
    Q_OBJECT

public:
    explicit Breadcrumb(QWidget* parent = nullptr);

    void setGraph(const ModelPtr& model, int graph);

signals:
    /// With the node to select there, if the user came up out of it.
    void placePicked(layerscope::NodeId place);

private:
    QToolButton* addCrumb(const std::string& text);

    QHBoxLayout* m_row;
};

class Legend : public QWidget {
public:
    explicit Legend(QWidget* parent = nullptr);

    void setColouring(const Colouring& colouring);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    Colouring m_colouring;
};

} // namespace layerscope
