#pragma once

#include "app/window/shell.h"
#include "app/workspace/workspace.h"

#include <QMessageBox>
#include <QStringList>
#include <gtest/gtest.h>

namespace layerscope::test {

/// The whole window, shown offscreen at 1366×768 with nothing open.
class WindowTest : public testing::Test {
protected:
    WindowTest();
    ~WindowTest() override;

    /// Each of these returns once the window is idle again.
    void open(const Settings& settings);
    /// The int8 sample on one array, with no reference.
    void openSample(Settings more = {});
    void press(QKeyCombination keys);
    /// A visible button, by its text or its accessible name.
    void click(const QString& button);
    /// An item of the menu bar or of the open layer menu, by the start of its text without "&".
    void choose(const QString& item);
    void settle();

    /// Calls `answer` with the next modal dialog once it is showing. It must close the dialog.
    void onDialog(std::function<void(QWidget&)> answer);
    /// For a file dialog or a one-line question: types the text and accepts.
    void answerDialog(const QString& text);
    void answerQuestion(QMessageBox::StandardButton button);

    /// The first such widget; a missing one ends the test.
    template <class Widget>
    Widget& child(const QString& objectName = {})
    {
        auto* found = shell.findChild<Widget*>(objectName);
        require(found != nullptr, "the window has no such widget");
        return *found;
    }

    Workspace workspace;
    Shell shell{workspace};
    /// What `Workspace::failed` has said.
    QStringList failures;
};

} // namespace layerscope::test
