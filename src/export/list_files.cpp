#include "export/store_thread.hpp"

#include <array>

extern "C" {
#include "funcapi.h"
#include "mb/pg_wchar.h"
}

namespace jsonlake::exporting {
namespace {

Datum list_files(FunctionCallInfo fcinfo) {
    InitMaterializedSRF(fcinfo, 0);
    const auto *rows = reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo);
    const NullableDatum *arguments = fcinfo->args;
    const pg::Scoped<StoreThread> store(access::authorize_read({.location = arguments[0],
                                                                .source_date = arguments[1],
                                                                .date_mask = arguments[2],
                                                                .credential = arguments[3]}));

    for (const objectstore::Object &file : store->list()) {
        pg::call([&] {
            CHECK_FOR_INTERRUPTS();
            const auto text_of = [](const std::string &utf8) {
                return CStringGetTextDatum(pg_any_to_server(utf8.c_str(), static_cast<int>(utf8.size()), PG_UTF8));
            };
            std::array values{text_of(file.name), UInt64GetDatum(file.size.value_or(0)), text_of(file.version)};
            std::array nulls{false, !file.size, file.version.empty()};
            tuplestore_putvalues(rows->setResult, rows->setDesc, values.data(), nulls.data());
        });
    }
    return 0;
}

} // namespace
} // namespace jsonlake::exporting

JSONLAKE_SQL_FUNCTION(jsonlake_list_files, jsonlake::exporting::list_files)
