#include "engine/kernels/shared_results.h"

#include <cstdint>
#include <map>
#include <mutex>
#include <typeindex>
#include <utility>

namespace layerscope {
namespace {

using Key = std::pair<std::type_index, Shape>;

struct Entry {
    /// Held so that no other tensor gets their addresses.
    Tensors sources;
    std::mutex making;
    std::shared_ptr<const void> result;
};

class Entries {
public:
    static Entries& instance()
    {
        // Never destroyed, as a static kernel may outlive it.
        static auto* const only = new Entries;
        return *only;
    }

    std::shared_ptr<Entry> at(const Key& key, const Tensors& sources)
    {
        const std::scoped_lock lock(m_mutex);
        std::weak_ptr<Entry>& known = m_entries[key];
        std::shared_ptr<Entry> entry = known.lock();
        if (!entry) {
            entry = {new Entry{sources}, [this, key](Entry* unused) { forget(key, unused); }};
            known = entry;
        }
        return entry;
    }

private:
    void forget(const Key& key, Entry* unused)
    {
        delete unused;
        const std::scoped_lock lock(m_mutex);
        if (const auto found = m_entries.find(key); found != m_entries.end() && found->second.expired())
            m_entries.erase(found);
    }

    /// Recursive, because a shared pointer that cannot be made calls its deleter at once.
    std::recursive_mutex m_mutex;
    std::map<Key, std::weak_ptr<Entry>> m_entries;
};

} // namespace

std::shared_ptr<const void> sharedResultOf(const std::type_info& maker, const Tensors& sources, const Shape& recipe,
                                           const std::function<std::shared_ptr<const void>()>& make)
{
    Key key{maker, recipe};
    for (const Tensor& source : sources) {
        key.second.push_back(reinterpret_cast<std::intptr_t>(source.bytes().data()));
        key.second.push_back(static_cast<std::int64_t>(source.type()));
    }
    const std::shared_ptr<Entry> entry = Entries::instance().at(key, sources);
    const std::scoped_lock lock(entry->making);
    if (!entry->result)
        entry->result = make();
    return {entry, entry->result.get()};
}

} // namespace layerscope
