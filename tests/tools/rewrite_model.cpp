#include "model/base/error.h"
#include "model/formats/read_model.h"
#include "model/formats/write_model.h"

#include <iostream>

/// rewrite_model FROM TO: reads a model and writes it whole, for scripts/check_rewrite.py.
int main(int count, char** arguments)
{
    using namespace layerscope;
    const Result<void> done = attempt([&] {
        require(count == 3, "usage: rewrite_model FROM TO");
        saveModel(readModel(arguments[1]), arguments[2]);
    });
    if (!done)
        std::cerr << done.error().message() << '\n';
    return done ? 0 : 2;
}
