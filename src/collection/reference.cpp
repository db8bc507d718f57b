#include "collection/reference.hpp"

namespace jsonlake::collection {

AttrNumber document_column(TupleDesc descriptor) {
    for (int column = 1; column <= descriptor->natts; ++column) {
        // Changing the column to a domain over jsonb rewrites nothing, so references must still be found there.
        const Oid type = TupleDescAttr(descriptor, column - 1)->atttypid;
        if (type == JSONBOID || (type >= FirstNormalObjectId && getBaseType(type) == JSONBOID))
            return static_cast<AttrNumber>(column);
    }
    return InvalidAttrNumber;
}

} // namespace jsonlake::collection
