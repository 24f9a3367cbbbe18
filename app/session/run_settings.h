#pragma once

#include "app/session/session.h"
#include "engine/stepping/breakpoint.h"
#include "engine/stepping/input_stream.h"
#include "engine/stepping/interpreter.h"
#include "engine/stepping/run_tokens.h"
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
    /// Where a stream stands: `input 3: c.png`, or `token 3 of 5: " capital" · prompts.txt, line 1`.
    std::string placeText();
    /// What the current invocation has been fed.
    const InputStream::Part& part() const { return m_stream.partOf(m_interpreter.invocation()); }
    /// Empty for a model that takes no token ids.
    RunTokens tokens();
    /// The text of the token with the highest score, once the invocation has finished and if an output has such scores.
    std::optional<std::string> predictedToken();

private:
    const std::vector<std::string>& vocabulary();

    ModelPtr m_model;
    int m_graph;
    Path m_tokenizerFile;
    std::optional<std::vector<std::string>> m_vocabulary;
    std::vector<std::string> m_assumptions;
    InputStream m_stream;
    Interpreter m_interpreter;
};

/// In quotes, which show its spaces, and with "\n" for a line break.
std::string quotedToken(std::string_view token);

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
