#include "app/session/comparison_settings.h"
#include "app/session/input_settings.h"
#include "app/session/named_files.h"
#include "app/session/reproducer_settings.h"
#include "app/session/session.h"
#include "app/window/areas.h"
#include "app/window/shell.h"
#include "app/workspace/workspace.h"
#include "engine/delegation/delegation.h"
#include "engine/reproducer/reproducer.h"
#include "model/base/text.h"
#include "model/graph/cut.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/panels/reproducer_dialog.h"

#include <QDesktopServices>
#include <QMenu>
#include <QUrl>

#include <algorithm>

namespace layerscope {
namespace {

Path unusedFolderBeside(const Path& model)
{
    const Path first = folderToSaveBeside(model) / (pathText(model.stem()) + "-reproducer");
    Path folder = first;
    std::error_code ignored;
    for (int number = 2; exists(folder, ignored); ++number)
        folder = fmt::format("{}-{}", pathText(first), number);
    return folder;
}

/// What can be extracted around a layer: itself, a range, its partition, its findings.
class Extractor : public QObject {
public:
    explicit Extractor(Shell& shell)
        : QObject(&shell), m_shell(shell), m_workspace(shell.workspace()), m_job(new Job(this))
    {
        m_shell.addExport(*m_job);
        connect(&m_workspace, &Workspace::modelChanged, this, [this] { m_rangeStart = noIndex; });
    }

    void fillLayerMenu(QMenu& menu, NodeId id)
    {
        if (id.graph != graphIndex())
            return;
        QMenu* extract = menu.addMenu("Extract a reproducer");
        for (const NodeChoice& choice : choicesAround(id.node))
            extract->addAction(menuText(choice.label) + "…", this, [this, id, choice] { ask(id.node, choice.label); });
        extract->addSeparator();
        extract->addAction("Start a range here", this, [this, id] {
            m_rangeStart = id.node;
            m_shell.showNotice("Now open the menu of the range's last layer, and choose Extract a reproducer.");
        });
    }

    void askForSelection()
    {
        const Selection& selection = m_workspace.selection();
        ask(enclosingNode(*m_workspace.model(), selection.nodeId(), graphIndex()), {});
    }

private:
    int graphIndex() const { return entryGraph(*m_workspace.model(), m_workspace.settings()); }
    const Graph& graph() const { return m_workspace.model()->graphs[graphIndex()]; }

    QString layersText(int firstNode, int lastNode) const
    {
        const Layers& layers = m_workspace.layers(graphIndex());
        const auto [first, last] = std::minmax(layers.indexOfNode[firstNode], layers.indexOfNode[lastNode]);
        std::vector<int> nodes;
        for (int layer = first; layer <= last; ++layer)
            std::ranges::copy(nodesToReproduce(graph(), layers.all[layer]), std::back_inserter(nodes));
        return qs(nodeListText(nodes));
    }

    const Partition* partitionOf(int node) const
    {
        if (!m_workspace.delegation())
            return nullptr;
        const GraphDelegation& delegation = m_workspace.delegation()->graphs[graphIndex()];
        const int partition =
            node < std::ssize(delegation.partitionOfNode) ? delegation.partitionOfNode[node] : noIndex;
        return partition == noIndex ? nullptr : &delegation.partitions[partition];
    }

    std::vector<NodeChoice> choicesAround(int node) const
    {
        std::vector<NodeChoice> choices;
        if (node != noIndex) {
            choices.push_back({qs(fmt::format("Layer #{}", node)), layersText(node, node)});
            if (m_rangeStart != noIndex && m_rangeStart != node)
                choices.push_back(
                    {qs(fmt::format("The range from #{} to #{}", m_rangeStart, node)), layersText(m_rangeStart, node)});
            if (const Partition* partition = partitionOf(node))
                choices.push_back({qs(fmt::format("The partition of #{}", node)), qs(nodeListText(partition->nodes))});
        }
        constexpr std::size_t mostChoices = 12;
        for (const Finding& finding : m_workspace.findings()) {
            const int blamed = enclosingNode(*m_workspace.model(), finding.nodeId(), graphIndex());
            if (blamed != noIndex && (node == noIndex || blamed == node) && choices.size() < mostChoices)
                choices.push_back({"Finding: " + qs(finding.title), layersText(blamed, blamed)});
        }
        if (isAgainstDevice(m_workspace.settings()))
            choices.insert(node == noIndex ? choices.begin() : choices.end(),
                           {"The smallest piece that the device gets wrong", {}});
        return choices;
    }

    void ask(int node, const QString& chosen)
    {
        const Path folder = unusedFolderBeside(m_workspace.model()->path);
        auto* dialog =
            new ReproducerDialog(choicesAround(node), chosen, graph().nodes.size(), qs(pathText(folder)), &m_shell);
        dialog->setAttribute(Qt::WA_DeleteOnClose);
        connect(dialog, &QDialog::accepted, this, [this, dialog] {
            Settings settings = m_workspace.settings();
            if (!dialog->nodes().isEmpty())
                settings.set(option::nodes, {dialog->nodes().toStdString()});
            if (dialog->scrambles())
                settings.set(option::scramble, {"true"});
            if (dialog->writesArray())
                settings.set(option::cArray, {"true"});
            write(settings, dialog->folder().toStdString());
        });
        dialog->open();
    }

    void write(const Settings& settings, const Path& folder)
    {
        if (!m_workspace.ensureInputs())
            return;
        m_job->start(
            [model = m_workspace.model(), inputs = m_workspace.inputs(), comparison = m_workspace.comparison(),
             settings, folder](const Progress& progress) {
                checkReproducer(folder, *model, settings);
                Session session(settings, progress, model, inputs);
                if (comparison)
                    session.takeDeviceRunFrom(*comparison);
                const ReproducerFiles made = session.reproducer(FirstLayers::GetSample);
                writeReproducerFiles(folder, made);
                std::string text = made.writtenText(folder);
                text += inputs->isNoise ? "; the model was fed seeded noise" : "";
                for (const std::string& note : made.notes)
                    text += "; " + note;
                return made.failure ? text + "; there are no expected outputs, as " + made.failure->message() : text;
            },
            [this, folder](const Result<std::string>& text) {
                if (!text) {
                    m_workspace.reportFailure(text.error());
                    return;
                }
                m_shell.showNotice(qs(printable(*text)) + '.', "Open the folder",
                                   [folder] { QDesktopServices::openUrl(QUrl::fromLocalFile(qs(pathText(folder)))); });
            });
    }

    Shell& m_shell;
    Workspace& m_workspace;
    Job* m_job;
    int m_rangeStart = noIndex;
};

} // namespace

void addReproducerArea(Shell& shell)
{
    auto* extractor = new Extractor(shell);
    shell.on("extract", [extractor] { extractor->askForSelection(); });
    shell.addLayerMenuItems([extractor](QMenu& menu, NodeId id) { extractor->fillLayerMenu(menu, id); });
}

} // namespace layerscope
