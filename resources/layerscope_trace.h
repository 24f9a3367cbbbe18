// Prints what TFLite Micro computes, layer by layer, for `layerscope compare MODEL --trace LOG`.
//
// Use layerscope::TracingInterpreter in place of tflite::MicroInterpreter, and call InvokeAndPrint() in place of
// Invoke(). Each tensor is printed as soon as it is made, so the arena need not grow. Lines go through MicroPrintf and
// have under 128 characters.

#ifndef LAYERSCOPE_TRACE_H_
#define LAYERSCOPE_TRACE_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/lite/micro/micro_interpreter.h"
#include "tensorflow/lite/micro/micro_log.h"
#include "tensorflow/lite/micro/micro_profiler_interface.h"
#include "tensorflow/lite/micro/micro_utils.h"

#ifdef TF_LITE_STRIP_ERROR_STRINGS
#error "TF_LITE_STRIP_ERROR_STRINGS removes MicroPrintf and the call after each operator. Trace in a build without it."
#endif

namespace layerscope {

// Prints one tensor of the main graph by its index. A type that is not listed here is left out.
inline void PrintTensor(int index, const TfLiteEvalTensor& tensor)
{
    static const struct {
        TfLiteType type;
        const char* name;
        int size;
    } kTypes[] = {{kTfLiteInt8, "int8", 1},     {kTfLiteUInt8, "uint8", 1},     {kTfLiteInt16, "int16", 2},
                  {kTfLiteInt32, "int32", 4},   {kTfLiteUInt32, "uint32", 4},   {kTfLiteInt64, "int64", 8},
                  {kTfLiteUInt64, "uint64", 8}, {kTfLiteFloat32, "float32", 4}, {kTfLiteBool, "bool", 1}};
    const int kLineBytes = 32;
    const uint8_t* bytes = static_cast<const uint8_t*>(tensor.data.data);
    for (const auto& known : kTypes) {
        const int count = known.type == tensor.type && bytes != nullptr ? tflite::ElementCount(*tensor.dims) : 0;
        for (int start = 0; start < count * known.size; start += kLineBytes) {
            char digits[2 * kLineBytes + 1] = {};
            for (int at = 0; at < kLineBytes && start + at < count * known.size; ++at) {
                digits[2 * at] = "0123456789abcdef"[bytes[start + at] >> 4];
                digits[2 * at + 1] = "0123456789abcdef"[bytes[start + at] & 15];
            }
            MicroPrintf("@tensor #%d %s %d/%d: hex %s;", index, known.name, start / known.size, count, digits);
        }
    }
}

// It is its own profiler, since that is what the interpreter calls after each operator.
class TracingInterpreter : private tflite::MicroProfilerInterface, public tflite::MicroInterpreter {
public:
    TracingInterpreter(const tflite::Model* model, const tflite::MicroOpResolver& resolver, uint8_t* arena,
                       size_t arena_size, tflite::MicroResourceVariables* variables = nullptr)
        : tflite::MicroInterpreter(model, resolver, arena, arena_size, variables, this),
          main_graph_(model->subgraphs()->Get(0))
    {
    }

    // Prints the inputs, and the outputs of the nodes from `first_node` to `last_node`. Call AllocateTensors() first.
    TfLiteStatus InvokeAndPrint(int first_node = 0, int last_node = INT32_MAX)
    {
        MicroPrintf("@run");
        Print(*main_graph_->inputs());
        node_ = 0;
        first_node_ = first_node;
        last_node_ = last_node;
        const TfLiteStatus status = Invoke();
        last_node_ = -1;
        return status;
    }

private:
    uint32_t BeginEvent(const char*) override { return depth_++; }

    // The operators of a subgraph begin and end within the node that calls it.
    void EndEvent(uint32_t) override
    {
        if (--depth_ > 0 || node_ > last_node_)
            return;
        if (node_ >= first_node_)
            Print(*main_graph_->operators()->Get(node_)->outputs());
        ++node_;
    }

    void Print(const flatbuffers::Vector<int32_t>& tensors) const
    {
        for (const int32_t index : tensors) {
            if (index >= 0)
                PrintTensor(index, *context().GetEvalTensor(&context(), index));
        }
    }

    const tflite::SubGraph* main_graph_;
    uint32_t depth_ = 0;
    int node_ = 0;
    int first_node_ = 0;
    int last_node_ = -1;

    TF_LITE_REMOVE_VIRTUAL_DELETE
};

} // namespace layerscope

#endif // LAYERSCOPE_TRACE_H_
