#include "app/window/areas.h"

namespace layerscope {

void addAllAreas(Shell& shell)
{
    // A layer's menu lists its items in this order.
    addFileArea(shell);
    addInputArea(shell);
    addGraphArea(shell);
    addPropertiesArea(shell);
    addLayersArea(shell);
    addDebuggerArea(shell);
    addAnalysisArea(shell);
    addAgainstArea(shell);
    addTrialsArea(shell);
    addRepairArea(shell);
    addBreakpointsArea(shell);
    addWatchesArea(shell);
    addChangesArea(shell);
    addRunCostArea(shell);
    addMemoryArea(shell);
    addInspectorArea(shell);
    addDelegationArea(shell);
    addExplainArea(shell);
    addDifferencesArea(shell);
    addReproducerArea(shell);
    addSavingArea(shell);
    addNotesArea(shell);
    addReportArea(shell);

    // Last: it shows the start page.
    addApplicationArea(shell);
}

} // namespace layerscope
