#include "app/window/areas.h"

namespace layerscope {

void addAllAreas(Shell& shell)
{
    // Menus list their items in this order.
    addFileArea(shell);
    addInputArea(shell);
    addGraphArea(shell);
    addPropertiesArea(shell);
    addLayersArea(shell);
    addDebuggerArea(shell);
    addAnalysisArea(shell);
    addAgainstArea(shell);
    addTrialsArea(shell);
    addBreakpointsArea(shell);
    addWatchesArea(shell);
    addChangesArea(shell);
    addRunCostArea(shell);
    addInspectorArea(shell);
    addDelegationArea(shell);
    addExplainArea(shell);
    addReproducerArea(shell);
    addSavingArea(shell);
    addNotesArea(shell);
    addReportArea(shell);

    // Last: it ends the menus, and shows the start page.
    addApplicationArea(shell);
}

} // namespace layerscope
