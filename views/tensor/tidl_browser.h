#pragma once

#include "model/tidl/tidl_artifacts.h"

#include <QDialog>

namespace layerscope {

/// TIDL's artifacts without their model: every buffer in a table, and the chosen one's memory and parameters.
class TidlBrowser : public QDialog {
public:
    TidlBrowser(const Path& path, TidlArtifacts artifacts, QWidget* parent = nullptr);

private:
    TidlArtifacts m_artifacts;
};

} // namespace layerscope
