#include "engine/text/tokenizer_part.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <nlohmann/json.hpp>

namespace layerscope {

const TokenizerPart& memberOf(const TokenizerPart& part, const char* key)
{
    static const TokenizerPart absent;
    return part.contains(key) ? part.at(key) : absent;
}

std::string textIn(const TokenizerPart& part, const char* key)
{
    const TokenizerPart& member = memberOf(part, key);
    return member.is_null() ? std::string() : member.get<std::string>();
}

bool flagIn(const TokenizerPart& part, const char* key, bool otherwise)
{
    const TokenizerPart& member = memberOf(part, key);
    return member.is_null() ? otherwise : member.get<bool>();
}

std::vector<const TokenizerPart*> stepsOf(const TokenizerPart& part, const char* key)
{
    std::vector<const TokenizerPart*> steps;
    for (std::vector<const TokenizerPart*> waiting{&part}; !waiting.empty();) {
        const TokenizerPart& next = *waiting.back();
        waiting.pop_back();
        if (textIn(next, "type") == "Sequence") {
            for (auto member = next.at(key).rbegin(); member != next.at(key).rend(); ++member)
                waiting.push_back(&*member);
        } else if (!next.is_null()) {
            steps.push_back(&next);
        }
    }
    return steps;
}

void refusePart(const std::string& role, const std::string& name)
{
    fail("its {} \"{}\" is not supported, as only WordPiece and byte-level BPE are; give the ids as an .npy or .npz",
         role, printable(name));
}

} // namespace layerscope
