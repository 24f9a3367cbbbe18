#pragma once

#include "app/session/session.h"
#include "engine/input/input_set.h"
#include "engine/stepping/breakpoint.h"
#include "engine/stepping/interpreter.h"
#include "engine/stepping/stream.h"
#include "model/base/progress.h"

namespace layerscope {

/// An interpreter at the start of the chosen sample, and what feeds it the rest of a stream.
class Run {
public:
    /// Of the session's model with its edits. Reads files, so it is not for the UI thread.
    explicit Run(Session& session);

    const ModelPtr& model() const { return m_model; }
    Interpreter& interpreter() { return m_interpreter; }
    /// What was guessed, to be shown.
    const std::vector<std::string>& assumptions() const { return m_assumptions; }

    /// As `Interpreter::run`, but at the end of one input of a stream it goes on with the next.
    void proceed(const Interpreter::ShouldStop& shouldStop, const std::stop_token& stop);
    /// Runs only as far as it must. No value if nothing computes the tensor.
    Tensor valueOf(TensorId id, const Progress& progress);
    /// Whether the last input has been run to its end.
    bool isOver() const;
    std::string sampleName() const;

private:
    std::size_t sampleIndex() const;
    bool hasNextSample() const;

    ModelPtr m_model;
    InputSet m_inputs;
    std::size_t m_firstSample;
    bool m_isStream;
    int m_graph;
    std::vector<FeedBack> m_feedBack;
    std::vector<std::string> m_assumptions;
    Interpreter m_interpreter;
};

/// The index of the sample that `--pick` names.
std::size_t pickedSample(const InputSet& inputs, const Settings& settings);

/// Writes changed tensors to files in `folder`, and names those in the option "change".
Settings withChangesStored(Settings settings, const Trace& changes, const Path& folder);

/// One value of the option "break".
Result<Breakpoint> checkedBreakpoint(const Model& model, const std::string& text);
std::vector<Breakpoint> breakpointsOf(const Model& model, const Settings& settings);

/// Throws if a breakpoint needs figures and there is no comparison.
SqnrByTensor sqnrFor(const std::vector<Breakpoint>& breakpoints, const Comparison* comparison);

} // namespace layerscope
