#include "app/window/areas.h"
#include "app/window/shell.h"
#include "app/workspace/debugger.h"
#include "app/workspace/workspace.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/common/step_icons.h"
#include "views/common/theme.h"

#include <QActionGroup>
#include <QBoxLayout>
#include <QEvent>
#include <QInputDialog>
#include <QLabel>
#include <QMenu>
#include <QStatusBar>
#include <QToolButton>

namespace layerscope {
namespace {

constexpr int narrowWindow = 1560;

class StepButton : public QToolButton {
public:
    StepButton(QAction* action, const QString& label, StepIcon icon) : m_icon(icon)
    {
        const QString name = action->text().remove('&');
        setText(label);
        setAccessibleName(name);
        setToolTip(QString("%1 (%2)").arg(name, action->shortcut().toString(QKeySequence::NativeText)));
        setToolButtonStyle(label.isEmpty() ? Qt::ToolButtonIconOnly : Qt::ToolButtonTextBesideIcon);
        setIconSize({14, 14});
        setFixedHeight(fontMetrics().height() + 13);
        setProperty("role", icon == StepIcon::Step ? "primary" : "");
        connect(this, &QToolButton::clicked, action, &QAction::trigger);
        paintIcon();
    }

    /// In a narrow window the choosers need the room more than the labels of all but Step.
    bool eventFilter(QObject* watched, QEvent* event) override
    {
        if (event->type() == QEvent::Resize && m_icon != StepIcon::Step && !text().isEmpty())
            setToolButtonStyle(window()->width() < narrowWindow ? Qt::ToolButtonIconOnly
                                                                : Qt::ToolButtonTextBesideIcon);
        return QToolButton::eventFilter(watched, event);
    }

protected:
    void changeEvent(QEvent* event) override
    {
        if (event->type() == QEvent::PaletteChange)
            paintIcon();
        QToolButton::changeEvent(event);
    }

private:
    void paintIcon() { setIcon(stepIcon(m_icon, m_icon == StepIcon::Step ? QColor(Qt::white) : theme().text)); }

    StepIcon m_icon;
};

void addMoves(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    Debugger& debugger = workspace.debugger();
    const auto add = [&](const char* text, QKeyCombination key, void (Debugger::*move)()) {
        return shell.addCommand(Menu::Debug, text, key, [&debugger, move] { (debugger.*move)(); });
    };
    QAction* step = add("&Step", Qt::Key_F10, &Debugger::step);
    QAction* back = add("Step &back", Qt::CTRL | Qt::Key_F10, &Debugger::stepBack);
    add("Step &into a subgraph", Qt::Key_F11, &Debugger::stepInto);
    add("Step &out of the subgraph", Qt::SHIFT | Qt::Key_F11, &Debugger::stepOut);
    shell.addCommand(Menu::Debug, "Run to the selected &layer", Qt::Key_F4,
                     [&] { debugger.runTo(workspace.selection().nodeId()); });
    QAction* partition = add("Run to the &partition's end", Qt::Key_F7, &Debugger::runToPartitionEnd);
    QAction* resume = add("&Continue", Qt::Key_F5, &Debugger::resume);
    QAction* pause = add("P&ause", Qt::Key_F6, &Debugger::pause);
    QAction* restart = add("&Restart", Qt::CTRL | Qt::SHIFT | Qt::Key_F5, &Debugger::restart);
    shell.menu(Menu::Debug)->addSeparator();

    auto* buttons = new QHBoxLayout(new QWidget);
    buttons->setContentsMargins(10, 0, 0, 0);
    buttons->setSpacing(5);
    buttons->addWidget(new StepButton(restart, "", StepIcon::Restart));
    buttons->addWidget(new StepButton(back, "Back", StepIcon::Back));
    buttons->addWidget(new StepButton(step, "Step", StepIcon::Step));
    buttons->addWidget(new StepButton(partition, "Partition", StepIcon::Partition));
    buttons->addWidget(new StepButton(resume, "Continue", StepIcon::Continue));
    auto* pauseButton = new StepButton(pause, "", StepIcon::Pause);
    pauseButton->setEnabled(false);
    QObject::connect(&debugger.job(), &Job::runningChanged, pauseButton, &QWidget::setEnabled);
    buttons->addWidget(pauseButton);
    for (int index = 0; index < buttons->count(); ++index)
        shell.installEventFilter(buttons->itemAt(index)->widget());
    buttons->parentWidget()->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
    shell.addToolbarWidget(50, buttons->parentWidget());
}

void addSwitch(QMenu& menu, Workspace& workspace, const QString& text, std::string_view option,
               const std::string& value)
{
    QAction* action = menu.addAction(text, &workspace, [&workspace, option, value](bool on) {
        workspace.setOption(option, on ? Settings::Values{value} : Settings::Values());
    });
    action->setCheckable(true);
    QObject::connect(&workspace, &Workspace::changed, action, [&workspace, action, option, value] {
        action->setChecked(workspace.settings().text(option) == value);
    });
}

void askForOption(Shell& shell, std::string_view option, const QString& title, const QString& question)
{
    bool accepted = false;
    const QString text = QInputDialog::getText(&shell, title, question, QLineEdit::Normal,
                                               qs(shell.workspace().settings().text(option)), &accepted)
                             .trimmed();
    if (accepted)
        shell.workspace().setOption(option, text.isEmpty() ? Settings::Values() : Settings::Values{text.toStdString()});
}

void addEngineMenu(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    QMenu& engine = *shell.menu(Menu::Debug)->addMenu("&Engine");
    addSwitch(engine, workspace, "Single &rounding (optimized kernels, XNNPACK)", "rounding", "single");
    addSwitch(engine, workspace, "Saturate 16-bit &pairs (x86 without VNNI)", "saturate-pairs", "true");
    addSwitch(engine, workspace, "Feed the data set as a &stream, keeping state", "stream", "true");
    engine.addSeparator();
    engine.addAction("&Memory budget…", &shell, [&shell] {
        askForOption(shell, "memory-budget", "Memory budget",
                     "Memory for kept tensors, such as 512M or 4G.\nLeave it empty for half of this computer's.");
    });
    engine.addAction("&Threads…", &shell, [&shell] {
        askForOption(shell, "threads", "Threads", "Threads to compute with.\nLeave it empty for one for each core.");
    });
    shell.menu(Menu::Debug)->addSeparator();
}

std::string idleText(const Workspace& workspace)
{
    if (!workspace.model())
        return "";
    if (workspace.model()->main().nodesInCycles > 0)
        return "The graph has a cycle, so it cannot be run";
    if (workspace.settings().has("change"))
        return "Ready, with changed tensors: step with F10 to see them marked";
    return workspace.inputs() ? "Ready: select a layer to see its values, or step with F10"
                              : "Nothing has run: choose an input, or step with F10 on seeded noise";
}

void addStatus(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    QLabel* status = plainLabel({}, "muted");
    status->setObjectName("runStatus");
    status->setIndent(8);
    status->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    shell.statusBar()->addWidget(status, 1);
    QObject::connect(&workspace.debugger(), &Debugger::stateChanged, status, [status, &workspace] {
        const std::string& text = workspace.debugger().statusText();
        status->setText(qs(text.empty() ? idleText(workspace) : text));
    });
}

} // namespace

void addDebuggerArea(Shell& shell)
{
    addMoves(shell);
    addEngineMenu(shell);
    addStatus(shell);

    Debugger& debugger = shell.workspace().debugger();
    shell.addLayerMenuItems([&debugger](QMenu& menu, NodeId node) {
        menu.addAction("Run to this layer", &debugger, [&debugger, node] { debugger.runTo(node); });
        menu.addAction(debugger.breakpointNodes().contains(node) ? "Remove the breakpoint" : "Set a breakpoint",
                       &debugger, [&debugger, node] { debugger.toggleBreakpoint(node); });
    });
}

} // namespace layerscope
