#include "app/window/areas.h"
#include "app/window/shell.h"
#include "app/workspace/debugger.h"
#include "app/workspace/workspace.h"
#include "engine/compare/comparison.h"
#include "engine/explain/unpacked_weights.h"
#include "engine/stepping/replacement.h"
#include "engine/tensors/channels.h"
#include "model/base/text.h"
#include "model/files/npy.h"
#include "model/tensor/axes.h"
#include "model/tensor/convert.h"
#include "views/common/qt_text.h"

#include <QInputDialog>
#include <QMenu>

namespace layerscope {
namespace {

TensorId selectedTensor(const Workspace& workspace)
{
    require(!workspace.isLoading(), "wait until the model has loaded");
    return workspace.selection().tensorId();
}

/// The inspector shows packed weights by other positions than they are stored at.
TensorId selectedPlainTensor(const Workspace& workspace)
{
    const TensorId id = selectedTensor(workspace);
    require(readerOfPacked(workspace.model()->graphs[id.graph], id.tensor) == noIndex,
            "these weights are packed, so only all of them can be replaced, with a file of their bytes");
    return id;
}

Tensor computed(const Tensor& value)
{
    require(static_cast<bool>(value), "the tensor has no value yet; run to its layer first");
    return value;
}

std::optional<std::string> ask(Shell& shell, const QString& title, const QString& question,
                               const std::string& suggestion)
{
    bool accepted = false;
    const QString text = QInputDialog::getText(&shell, title, question, QLineEdit::Normal, qs(suggestion), &accepted);
    return accepted ? std::optional(text.toStdString()) : std::nullopt;
}

void changeOneValue(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    const TensorId id = selectedPlainTensor(workspace);
    const TensorInfo& info = workspace.model()->graphs[id.graph].tensors[id.tensor];
    const std::int64_t picked = std::max<std::int64_t>(workspace.selection().element, 0);
    const std::string place = info.hasFixedShape() ? positionText(positionOf(*info.shape, picked)) : "[0]";
    const auto answer =
        ask(shell, "Change one value", "The element's index, and its new value in real units:", place + " = 0");
    if (!answer)
        return;
    const auto parts = split(*answer, '=');
    const std::optional<double> value = parseNumber(parts.back());
    require(parts.size() == 2 && value, "\"{}\": expected an index and a number, such as {} = 1.5", *answer, place);
    workspace.debugger().change(id, [position = parseIntegers(parts[0]), value = *value](const Tensor& tensor) {
        return withElement(tensor, elementAt(computed(tensor).shape(), position), value);
    });
}

void zeroChannel(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    const TensorId id = selectedPlainTensor(workspace);
    const auto answer = ask(shell, "Zero a channel", "The channel, counted from 0:", "0");
    if (!answer)
        return;
    const std::optional<std::int64_t> channel = parseInteger(*answer);
    require(channel.has_value(), "\"{}\" is not a channel's number", *answer);
    workspace.debugger().change(id, [model = workspace.model(), id, channel = *channel](const Tensor& tensor) {
        require(computed(tensor).rank() > 0, "a scalar has no channels");
        const AxisOrder order = axisOrderOf(model->format, model->graphs[id.graph].tensors[id.tensor], tensor.shape());
        const std::size_t axis = channelAxisOf(tensor.spec(), order).value_or(0);
        return withChannelZeroed(tensor, axis, channel);
    });
}

void loadFromFile(Shell& shell)
{
    const TensorId id = selectedTensor(shell.workspace());
    if (const auto path = shell.askFile("Values for the tensor", "NumPy arrays (*.npy)")) {
        shell.workspace().debugger().change(
            id, [model = shell.workspace().model(), id, path = *path](const Tensor& current) {
                const Tensor array = readNpy(path);
                return naming(pathText(path), [&] { return fittedTo(*model, id, array, current); });
            });
    }
}

void takeReference(Workspace& workspace)
{
    const TensorId id = selectedTensor(workspace);
    const std::shared_ptr<const Comparison>& comparison = workspace.comparison();
    const Tensor reference =
        comparison && comparison->reference ? comparison->reference->find({id.graph, id.tensor}) : Tensor();
    require(static_cast<bool>(reference), "the comparison has no values for this tensor");
    workspace.debugger().change(id, [reference](const Tensor&) { return realValues(reference); });
}

void supplyFromTrace(Shell& shell)
{
    if (const auto folder = shell.askFolder("A trace with the outputs of nodes that cannot run")) {
        shell.workspace().toggleOption(option::supply, pathText(*folder));
        shell.workspace().debugger().resume();
    }
}

} // namespace

void addChangesArea(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    const QList<QAction*> changes{
        shell.on("change-value", [&shell] { changeOneValue(shell); }),
        shell.on("zero-channel", [&shell] { zeroChannel(shell); }),
        shell.on("load-values", [&shell] { loadFromFile(shell); }),
        shell.on("take-reference", [&workspace] { takeReference(workspace); }),
        shell.on("undo-change", [&workspace] { workspace.debugger().undoChange(); }),
    };
    shell.on("supply", [&shell] { supplyFromTrace(shell); });
    shell.addLayerMenuItems([changes](QMenu& menu, NodeId) { menu.addMenu("Change its output")->addActions(changes); });

    QObject::connect(
        &workspace, &Workspace::failed, &shell, [&shell, &workspace, load = changes[2]](const QString& message) {
            if (workspace.debugger().blockedAt().node != noIndex && message.startsWith("node "))
                shell.showNotice("Stopped at " + message + ".", "Load its output…", [load] { load->trigger(); });
        });
}

} // namespace layerscope
