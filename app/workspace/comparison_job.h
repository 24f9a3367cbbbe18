#pragma once

#include "app/session/settings.h"
#include "engine/compare/comparison.h"

#include <QObject>

namespace layerscope {

class Job;
class Workspace;

/// Keeps the workspace's comparison and its findings in step with the model, the inputs and the settings.
class ComparisonJob : public QObject {
    Q_OBJECT

public:
    ComparisonJob(Workspace& workspace, QObject* parent);

    /// Reads the twin or the trace again too.
    void compareAfresh();
    bool isRunning() const;
    /// Why there are no figures, for a panel that has none to show.
    QString stateText() const;

signals:
    void stateChanged();

private:
    void follow(const Settings& before, bool modelOrInputs);
    void showPickedInput();
    void withdraw();
    void finish(Result<Comparison> comparison);
    void publish(std::shared_ptr<const Comparison> comparison);

    Workspace& m_workspace;
    Job* m_job;
    QString m_problem;
    /// Whether the workspace's comparison is of the settings in force, but for the picked input.
    bool m_isCurrent = false;
    bool m_wasCancelled = false;
    /// The node that was selected for the user, and may be moved on from.
    NodeId m_suggestedNode;
};

} // namespace layerscope
