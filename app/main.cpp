#include "app/commands/command_line.h"

#include <QApplication>

#include <iostream>

int main(int argc, char** argv)
{
    using namespace layerscope;
    const Console console{std::cout, std::cerr};
    const Invocation invocation = parseCommandLine({argv + 1, argv + argc}, console);
    if (invocation.finished || !invocation.command)
        return static_cast<int>(invocation.finished.value_or(ExitStatus::BadInput));

    int qtArguments = 1;
    std::optional<QApplication> application;
    if (invocation.command->draws) {
        qputenv("QT_QPA_PLATFORM", "offscreen");
        application.emplace(qtArguments, argv);
    }
    return static_cast<int>(runCommand(*invocation.command, invocation.settings, console));
}
