#include "engine/delegation/stored/delegate_calls.h"

#include "engine/delegation/partitioner.h"
#include "model/formats/executorch/format.h"

#include <utility>

namespace layerscope {

bool storesDelegation(const Model& model)
{
    return model.format == &execuTorchFormat;
}

Delegation delegateCallsOf(const Model& model)
{
    Delegation record{.provenance = Provenance::Recorded, .source = "Delegate calls"};
    for (const Graph& graph : model.graphs) {
        std::vector<Partition> calls;
        std::vector<Verdict> verdicts;
        std::vector<int> plan;
        for (int index = 0; index < std::ssize(graph.nodes); ++index) {
            const Node& node = graph.nodes[index];
            verdicts.push_back({Cause::Unexplained, node.op == pte::viewOperator
                                                        ? "it gives a tensor a new shape, and no kernel runs for it"
                                                        : "the export left it to a kernel on the CPU"});
            const std::int64_t call = node.attributes.integer(pte::callAttribute, noIndex);
            if (call == noIndex) {
                plan.push_back(index);
                continue;
            }
            if (call >= std::ssize(calls)) {
                plan.push_back(static_cast<int>(graph.nodes.size() + calls.size()));
                calls.push_back({.delegateName = node.attributes.text(pte::backendAttribute)});
            }
            calls.back().nodes.push_back(index);
            record.isOpaque = record.isOpaque || node.domain == customDomain;
        }
        record.graphs.push_back(assemble(graph, std::move(calls), verdicts, std::move(plan)));
    }
    if (record.isOpaque)
        record.notes.emplace_back("A compiled node hides the operators that it replaced, so their MACs are not known.");
    return record;
}

} // namespace layerscope
