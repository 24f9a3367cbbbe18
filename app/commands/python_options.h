#pragma once

#include <string>

namespace layerscope {

/// The Python package's module of keyword options, made from the tables that the command line is parsed by.
std::string pythonOptions();

} // namespace layerscope
