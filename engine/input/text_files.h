#pragma once

#include "engine/text/tokenizer.h"
#include "model/graph/model.h"

namespace layerscope {

/// The tokenizer.json in the model's folder, or above a folder named "onnx", as on Hugging Face's hub. Empty if none.
Path tokenizerBeside(const Path& model);

/// `given`, or else the one beside the model. An error names the file.
Tokenizer openTokenizer(const Path& given, const Model& model);

/// The text of each token, if an output has a score for each. Else none.
std::vector<std::string> tokenLabels(const Tokenizer& tokenizer, const Graph& graph);

} // namespace layerscope
