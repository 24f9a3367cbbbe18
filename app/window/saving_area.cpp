#include "app/session/run_settings.h"
#include "app/window/areas.h"
#include "app/window/recent_files.h"
#include "app/window/shell.h"
#include "app/workspace/bundle.h"
#include "app/workspace/debugger.h"
#include "app/workspace/workspace.h"
#include "model/base/text.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"

#include <QEventLoop>
#include <QMessageBox>

namespace layerscope {
namespace {

bool isWithin(const Model& model, const Selection& selection)
{
    if (selection.graph < 0 || selection.graph >= std::ssize(model.graphs))
        return false;
    const Graph& graph = model.graphs[selection.graph];
    return selection.node >= noIndex && selection.node < std::ssize(graph.nodes) && selection.tensor >= noIndex &&
           selection.tensor < std::ssize(graph.tensors);
}

QString savedNotice(const Path& path, std::size_t changesLeftOut)
{
    const std::string saved = "Saved " + pathText(path.filename());
    if (changesLeftOut == 0)
        return qs(saved + '.');
    return qs(saved + ", without " + plural(static_cast<std::int64_t>(changesLeftOut), "tensor") +
              " changed in a subgraph or for a later input: a workspace cannot hold those.");
}

/// Opens and saves workspace files, and knows whether there are notes that have not been saved.
class Keeper : public QObject {
public:
    explicit Keeper(Shell& shell) : QObject(&shell), m_shell(shell), m_workspace(shell.workspace())
    {
        m_workspace.track(*m_saving);
        connect(&m_workspace, &Workspace::changed, this, &Keeper::noticeChange);
        connect(&m_workspace, &Workspace::failed, this, [this] { m_opening.reset(); });
    }

    void open(const Path& path)
    {
        if (!mayDiscard())
            return;
        // Before any model is open, the options are those of the command line.
        load(path, [path, given = m_workspace.model() ? Settings() : m_workspace.settings()](const Progress& progress) {
            progress.report("Opening", 0);
            return overriddenBy(openSaved(path, progress.stop), given);
        });
    }

    /// False if the user cancels.
    bool save(bool askForName)
    {
        std::optional<Path> path = m_path;
        if (askForName || m_path.empty()) {
            const std::string name = pathText(m_workspace.model()->path.stem()).append(workspaceExtension);
            path = m_shell.askSavePath("Save the workspace", qs(name), "Workspaces (*.layerscope)");
        }
        if (!path)
            return false;
        requireNotAnInput(*path, m_workspace.settings());
        const SavedWorkspace saved{m_workspace.settings(), m_workspace.selection()};
        const auto write = [path = *path, saved, changes = m_workspace.debugger().changes()](const Progress& progress) {
            const Settings settings =
                changes ? withChangesStored(saved.settings, *changes, Path(path).replace_extension(".changes"))
                        : saved.settings;
            saveWorkspace(path, {settings, saved.selection}, progress.stop);
        };
        const QString notice = savedNotice(*path, m_workspace.debugger().unstorableChanges());
        m_saving->start(write, [this, path = *path, saved, notice](const Result<void>& done) {
            if (!done) {
                m_workspace.reportFailure(done.error());
                return;
            }
            if (isOpen(saved.settings))
                remember(path, saved.settings);
            m_shell.showNotice(notice);
        });
        return true;
    }

    /// If so, the workspace file no longer stands for what is open.
    bool mayDiscard()
    {
        finishSaving();
        if (hasUnsavedNotes()) {
            const auto answer = QMessageBox::question(
                &m_shell, "Unsaved notes", "Save your notes in a workspace first?",
                QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, QMessageBox::Save);
            if (answer == QMessageBox::Save && attempt([this] { return save(false); }).value_or(false))
                finishSaving();
            if (answer != QMessageBox::Discard && hasUnsavedNotes())
                return false;
        }
        m_path.clear();
        return true;
    }

private:
    struct Opening {
        Path path;
        SavedWorkspace saved;
    };

    void finishSaving()
    {
        QEventLoop waiting;
        connect(m_saving, &Job::runningChanged, &waiting, &QEventLoop::quit);
        if (m_saving->isRunning())
            waiting.exec(QEventLoop::ExcludeUserInputEvents);
    }

    bool isOpen(const Settings& settings) const
    {
        return settings.list("model") == m_workspace.settings().list("model");
    }

    bool hasUnsavedNotes() const
    {
        return m_workspace.settings().has("note") && m_workspace.settings().list("note") != m_savedNotes;
    }

    void remember(const Path& path, const Settings& settings)
    {
        m_path = path.extension() == workspaceExtension ? path : Path();
        m_savedNotes = settings.list("note");
        addRecentFile(path);
    }

    void load(const Path& path, const std::function<SavedWorkspace(const Progress&)>& work)
    {
        m_workspace.jobBeforeLoading().start(work, [this, path](const Result<SavedWorkspace>& saved) {
            if (!saved)
                m_workspace.reportFailure(saved.error());
            else if (!saved->problems.empty() && saved->problems.front().isMissing)
                offerToLocate(path, *saved);
            else
                apply({path, *saved});
        });
    }

    void offerToLocate(const Path& path, const SavedWorkspace& saved)
    {
        const NamedFile& file = saved.problems.front().file;
        const QString name = qs(bareName(file.path));
        const QString text = QString("%1 needs its %2, %3, which has moved or is gone.")
                                 .arg(qs(pathText(path.filename())), qs(file.option), name);
        m_shell.showNotice(text, "Locate…", [this, path, saved, name, isFolder = !file.path.has_extension()] {
            if (const std::optional<Path> found =
                    isFolder ? m_shell.askFolder("Locate " + name) : m_shell.askFile("Locate " + name))
                load(path,
                     [saved, found](const Progress& progress) { return withLocated(saved, *found, progress.stop); });
        });
    }

    void apply(Opening opening)
    {
        m_opening = std::move(opening);
        m_workspace.replace(m_opening->saved.settings);
    }

    void noticeChange(const Settings& before, bool modelOrInputs)
    {
        if (!isOpen(before)) {
            m_path.clear();
            m_savedNotes.clear();
        }
        if (!m_opening || !modelOrInputs)
            return;
        const Opening opened = *std::exchange(m_opening, std::nullopt);
        if (!isOpen(opened.saved.settings))
            return;
        remember(opened.path, opened.saved.settings);
        if (const Selection& selection = opened.saved.selection; isWithin(*m_workspace.model(), selection)) {
            if (selection.tensor == noIndex)
                m_workspace.selectNode(selection.nodeId());
            else
                m_workspace.select(selection);
        }
        QStringList changed;
        for (const FileProblem& problem : opened.saved.problems)
            changed << qs(bareName(problem.file.path));
        if (!changed.isEmpty())
            m_shell.showNotice("Changed since the workspace was saved: " + changed.join(", ") +
                               ". Figures and node numbers may differ.");
    }

    Shell& m_shell;
    Workspace& m_workspace;
    Job* m_saving = new Job(this);
    std::optional<Opening> m_opening;
    Path m_path;
    Settings::Values m_savedNotes;
};

} // namespace

void addSavingArea(Shell& shell)
{
    auto* keeper = new Keeper(shell);
    shell.addOpener(
        {"Open the workspace", 100, looksLikeSaved, [keeper](const Path& path) { keeper->open(path); }, false});
    shell.addCloseGuard([keeper] { return keeper->mayDiscard(); });
    shell.addCommand(Menu::File, "&Save workspace", QKeySequence::Save, [keeper] { keeper->save(false); });
    shell.addCommand(Menu::File, "Save &workspace as…", Qt::CTRL | Qt::SHIFT | Qt::Key_S,
                     [keeper] { keeper->save(true); });
}

} // namespace layerscope
