#include "app/window/parts/option_list.h"

#include "app/workspace/workspace.h"
#include "views/panels/editable_list.h"

#include <algorithm>

namespace layerscope {

void editOption(EditableList& list, Workspace& workspace, std::string_view option,
                std::function<void(const std::string&)> check)
{
    QObject::connect(&list, &EditableList::added, &list,
                     [&list, &workspace, option, check = std::move(check)](const QString& text) {
                         const std::string value = text.toStdString();
                         if (const Result<void> checked = attempt([&] { check(value); }); !checked) {
                             workspace.reportFailure(checked.error());
                             return;
                         }
                         if (std::ranges::count(workspace.settings().list(option), value) == 0)
                             workspace.toggleOption(option, value);
                         list.clearField();
                     });
    QObject::connect(&list, &EditableList::removed, &list, [&workspace, option](int row) {
        if (const Settings::Values values = workspace.settings().list(option); row >= 0 && row < std::ssize(values))
            workspace.toggleOption(option, values[row]);
    });
}

} // namespace layerscope
