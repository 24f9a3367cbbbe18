#pragma once

#include "engine/delegation/listing.h"

#include <QTreeWidget>

namespace layerscope {

/// What each target would take of the model, a row for each.
class TargetTable : public QTreeWidget {
    Q_OBJECT

public:
    explicit TargetTable(QWidget* parent = nullptr);

    void setOutcomes(std::span<const TargetOutcome> outcomes);
    /// In place of rows that may be of other settings.
    void showCancelled();

signals:
    /// The table has come into view, so it is worth filling.
    void shown();
    void targetPicked(const QString& name);

protected:
    void showEvent(QShowEvent* event) override;
};

} // namespace layerscope
