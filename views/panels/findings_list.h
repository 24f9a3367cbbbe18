#pragma once

#include "engine/compare/finding.h"
#include "model/graph/model.h"

#include <QScrollArea>

namespace layerscope {

/// What the list shows, from the top.
struct FindingsPage {
    /// What is being tried, and what it gained; empty if nothing is.
    QString trial;
    Findings findings;
    /// Said when there are no findings.
    QString hint;
    /// Those of them that are about a device. Their errors get a button that asks for a reproducer.
    Findings reproducible;
    /// For the names of a finding's other layers. May be null.
    ModelPtr model;
};

/// A card for each finding. A click, Enter or Space picks one, and opens it in place of the one that was open.
class FindingsList : public QScrollArea {
    Q_OBJECT

public:
    explicit FindingsList(QWidget* parent = nullptr);

    void setPage(const FindingsPage& page);

signals:
    /// For one of a finding's other layers, it comes as if it were about that one.
    void findingPicked(const layerscope::Finding& finding);
    void tryRequested(const std::string& whatIf);
    void reproducerRequested(const layerscope::Finding& finding);
    void undoRequested();
    void saveRequested();
    void menuRequested(const layerscope::Finding& finding, const QPoint& globalPosition);

protected:
    void focusInEvent(QFocusEvent* event) override;
    bool focusNextPrevChild(bool forward) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    QWidget* trialCard(const QString& text) const;
    QWidget* findingCard(const Finding& finding, const FindingsPage& page);
    QWidget* otherLayers(const Finding& finding, const ModelPtr& model);
    QWidget* cardAfterKey(int key) const;
    void openCard(QWidget* card);
    void reveal(const QWidget& part);

    QWidget* m_firstFinding = nullptr;
};

} // namespace layerscope
