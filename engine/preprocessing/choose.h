#pragma once

#include "engine/input/open_inputs.h"
#include "model/files/trace.h"

namespace layerscope {

/// What may help to tell how a model takes its pictures, beside the model and the pictures.
struct PreprocessingAids {
    /// Class names. A picture whose folder or file is named after one is taken to show it.
    std::vector<std::string> labels;
    /// A device's tensors for the sample `tracedSample`. Asked for only if nothing else decides. May be empty.
    std::function<std::shared_ptr<const Trace>()> trace;
    std::size_t tracedSample = 0;
};

/// As `openInputs`, with whatever the request leaves open about normalization and colours chosen by evidence.
InputSet openInputsByEvidence(const ModelPtr& model, InputRequest request, const PreprocessingAids& aids = {});

/// The same sample, with these of its pictures in another form.
Sample inOtherForm(const Sample& sample, const Model& model, const std::vector<PicturePlan>& pictures,
                   const PixelForm& form);

} // namespace layerscope
