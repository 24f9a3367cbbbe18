#pragma once

#include <cstdint>
#include <span>

namespace layerscope {

/// What there must be for an action to be enabled.
enum class Needs : std::uint8_t { Nothing, Model, Layer, Tensor, Trace, Running };

/// An item of a menu. One without a key is a menu itself, and one without a name is a dividing line.
struct ActionEntry {
    /// The name of the menu that holds it; empty for the menu bar.
    const char* menu = "";
    const char* name = "";
    const char* text = "";
    /// As `QKeySequence::listFromString` reads them.
    const char* keys = "";
    const char* tip = "";
    Needs needs = Needs::Model;
};

/// Every action of the window, in the order of the menus. An area says what one does with `Shell::on`.
std::span<const ActionEntry> actionTable();

} // namespace layerscope
