// The expressions that read a row or a document themselves.
#pragma once

#include "scan/document_stage.hpp"
#include "scan/expression.hpp"
#include "scan/unnest_stage.hpp"

namespace jsonlake::scan {

Expression *heap_column_leaf(DocumentStage &documents, AttrNumber attribute, Oid type);
Expression *whole_document_leaf(DocumentStage &documents);

// `column` is that of a json_table, and null for WITH ORDINALITY.
Expression *ordinality_leaf(Branch &branch, json_table::Column *column);

Expression *record_field_leaf(Branch &branch, const FormData_pg_attribute &field);

// `place` is where the access's steps lead.
Expression *access_leaf(Locator &place, const Access &access);

// The part of the place that such a leaf reads.
json::Path path_read(const Access &access);

} // namespace jsonlake::scan
