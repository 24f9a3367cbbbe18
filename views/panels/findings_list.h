#pragma once

#include "engine/analysis/finding.h"

#include <QScrollArea>

namespace layerscope {

/// What the list shows, from the top.
struct FindingsPage {
    /// What is being tried, and what it gained; empty if nothing is.
    QString trial;
    Findings findings;
    /// Said when there are no findings.
    QString hint;
    std::vector<std::string> notes;
};

/// A card for each finding. A click, Enter or Space picks one.
class FindingsList : public QScrollArea {
    Q_OBJECT

public:
    explicit FindingsList(QWidget* parent = nullptr);

    void setPage(const FindingsPage& page);

signals:
    void findingPicked(const layerscope::Finding& finding);
    void tryRequested(const std::string& whatIf);
    void undoRequested();
    void menuRequested(const layerscope::Finding& finding, const QPoint& globalPosition);

private:
    QWidget* trialCard(const QString& text) const;
    QWidget* findingCard(const Finding& finding);
};

} // namespace layerscope
