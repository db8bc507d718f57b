// Facts derived from a relation's catalog entries, remembered until those change.
#pragma once

#include "pg/guard.hpp"
#include "pg/memory.hpp"

#include <unordered_map>

extern "C" {
#include "access/xact.h"
#include "utils/inval.h"
}

namespace jsonlake::pg {

// For static objects. `Facts` is plain data, whose pointers lead into the memory context that it was derived in.
template <class Facts>
class RelationCache {
public:
    using Derive = Facts (*)(Relation);

    // With `spans_relations`, facts depend on other relations too, and any change forgets them all.
    RelationCache(Derive derive, bool spans_relations) : derive_(derive), spans_relations_(spans_relations) {}

    // The result lasts until the end of the transaction.
    const Facts &get(Relation relation) {
        const Oid oid = RelationGetRelid(relation);
        if (const Facts *known = find(oid))
            return *known;
        if (!listening_) {
            CacheRegisterRelcacheCallback(forget, PointerGetDatum(this));
            listening_ = true;
        }

        const uint64 changes_before = changes_;
        MemoryContext context = AllocSetContextCreate(TopTransactionContext, "jsonlake cache", ALLOCSET_SMALL_SIZES);
        MemoryContext caller_context = MemoryContextSwitchTo(context);
        const Facts *facts = pg::allocate(derive_(relation));
        MemoryContextSwitchTo(caller_context);

        if (changes_ == changes_before) {
            entry([&] { entries_.emplace(oid, Entry{facts, context}); });
            MemoryContextSetParent(context, CacheMemoryContext);
        }
        return *facts;
    }

private:
    struct Entry {
        const Facts *facts;
        MemoryContext context;
    };

    const Facts *find(Oid oid) const {
        const auto found = entries_.find(oid);
        return found != entries_.end() ? found->second.facts : nullptr;
    }

    static void retire(const Entry &entry) {
        if (TopTransactionContext != nullptr && IsTransactionOrTransactionBlock())
            MemoryContextSetParent(entry.context, TopTransactionContext);
        else
            MemoryContextDelete(entry.context);
    }

    static void forget(Datum self, Oid oid) {
        auto &cache = *reinterpret_cast<RelationCache *>(DatumGetPointer(self));
        ++cache.changes_;
        if (oid == InvalidOid || cache.spans_relations_) {
            for (const auto &[key, entry] : cache.entries_)
                retire(entry);
            cache.entries_.clear();
        } else if (const auto found = cache.entries_.find(oid); found != cache.entries_.end()) {
            retire(found->second);
            cache.entries_.erase(found);
        }
    }

    Derive derive_;
    bool spans_relations_;
    bool listening_ = false;
    uint64 changes_ = 0;
    std::unordered_map<Oid, Entry> entries_;
};

} // namespace jsonlake::pg
