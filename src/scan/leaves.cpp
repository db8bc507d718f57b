#include "scan/leaves.hpp"

#include "json_table/record_field.hpp"
#include "pg/jsonb_datum.hpp"
#include "pg/simple_path.hpp"
#include "scan/value_kernel.hpp"

extern "C" {
#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"
}

namespace jsonlake::scan {
namespace {

using json::Kind;
using json_table::ColumnKind;
using json_table::sql_null;
using segment::Value;
using Use = Access::Use;

// `function` gives the exact value of a row, and may build it in the buffer that it is given.
template <class Function>
class Leaf final : public Expression {
public:
    Leaf(Stage &stage, Oid type, Fallible fallible, Function function)
        : Expression(stage, type), fallible_(fallible), function_(function) {}

    bool may_raise() override { return fallible_ == Fallible::Yes && Expression::may_raise(); }

private:
    NullableDatum compute(uint32 position) override { return function_(position, scratch_); }

    Fallible fallible_;
    Function function_;
};

template <class Function>
Expression *leaf(Stage &stage, Oid type, Fallible fallible, Kernel *kernel, Function function) {
    Expression *expression = make<Leaf<Function>>(stage, type, fallible, function);
    expression->set_kernel(kernel);
    return expression;
}

// `function` sets one row of the result.
template <class Function>
class RowKernel final : public Kernel {
public:
    RowKernel(Stage &stage, Form form, Function function) : Kernel(stage, form), function_(function) {}

private:
    void compute() override {
        result_.begin(stage_.count());
        for (uint32 row = 0; row < result_.count; ++row)
            function_(stage_.id(row), result_, row);
    }

    Function function_;
};

template <class Function>
Kernel *row_kernel(Stage &stage, Oid type, Function function) {
    return form_of(type) != Form::None ? make<RowKernel<Function>>(stage, form_of(type), function) : nullptr;
}

Datum jsonb_of(const Value &value, json::Bytes &scratch, std::span<const json::Step> members = {}) {
    scratch.resize(VARHDRSZ);
    segment::assemble(value, members, scratch);
    SET_VARSIZE(scratch.data(), scratch.size());
    return PointerGetDatum(scratch.data());
}

NullableDatum text_of(const Value &value, json::Bytes &scratch) {
    if (value.kind() == Kind::Null)
        return sql_null;
    if (value.kind() == Kind::String)
        return {pg::varlena_datum(value.item().bytes()), false};
    Jsonb *jsonb = DatumGetJsonbP(jsonb_of(value, scratch));
    return {CStringGetTextDatum(JsonbToCString(nullptr, &jsonb->root, VARSIZE(jsonb))), false};
}

// Builds only what the column's path selects, if that is simple.
class ColumnReader {
public:
    explicit ColumnReader(json_table::Column &column)
        : column_(column),
          members_(column.simple_path() == nullptr ? pg::leading_members(column.jsonpath()) : json::Path()) {}

    NullableDatum read(const Value &item, json::Bytes &scratch) {
        matches_.clear();
        const json::Path *path = column_.simple_path();
        if (path == nullptr || !json::follow(item, *path, [this](const Value &match) { matches_.push_back(match); })) {
            // Only an error's wording depends on where a strict path failed.
            if (path != nullptr && !column_.can_raise_unread())
                return column_.on_failure();
            return column_.evaluate(pg::jsonb_view(jsonb_of(item, scratch, members_)));
        }
        if (!matches_.empty() && column_.kind() == ColumnKind::Exists)
            return column_.from_scalar(json::Item::of(Kind::Null));
        if (matches_.size() == 1 && !json::is_container(matches_.front().kind()))
            return column_.from_scalar(matches_.front().item());

        views_.clear();
        for (const Value &match : matches_) {
            const Datum jsonb = jsonb_of(match, scratch);
            views_.push_back(
                pg::jsonb_view(matches_.size() == 1 ? jsonb : pg::varlena_datum(pg::varlena_bytes(jsonb))));
        }
        return column_.from_items(views_);
    }

private:
    json_table::Column &column_;
    json::Path members_;
    std::vector<Value> matches_;
    std::vector<json::JsonbView> views_;
};

Kernel *column_kernel(Locator &place, json_table::Column &column) {
    if (column.kind() != ColumnKind::Value || column.simple_path() == nullptr)
        return nullptr;
    return value_kernel(place.descend(*column.simple_path()),
                        {Reading::Rule::Column, column.type(), column.typmod(), column.can_raise(),
                         column.is_null_without_item(), column.refuses_mismatch()});
}

// A leaf whose value is NULL where the place has none.
template <class Function>
Expression *place_leaf(Locator &place, Oid type, Fallible fallible, Kernel *kernel, Function function) {
    return leaf(place.stage(), type, fallible, kernel, [&place, function](uint32 position, json::Bytes &scratch) {
        const std::optional<Value> value = place.follow(position).first;
        return value ? function(*value, scratch) : sql_null;
    });
}

// For what the kernel leaves to PostgreSQL's own function.
auto calling(PGFunction function, Datum operand) {
    return [function, operand](const Value &value, json::Bytes &scratch) {
        return NullableDatum{DirectFunctionCall2(function, jsonb_of(value, scratch), operand), false};
    };
}

} // namespace

Expression *heap_column_leaf(DocumentStage &documents, AttrNumber attribute, Oid type) {
    const Array<NullableDatum> &values = documents.column(attribute);
    Kernel *kernel = row_kernel(
        documents, type, [&values, type](uint32 id, Vector &out, uint32 row) { out.set_datum(row, type, values[id]); });
    return leaf(documents, type, Fallible::No, kernel,
                [&](uint32 position, json::Bytes & /*scratch*/) { return values[documents.id(position)]; });
}

Expression *whole_document_leaf(DocumentStage &documents) {
    documents.expect_whole_documents();
    auto *lazy = make<collection::LazyDocument>();
    return leaf(documents, JSONBOID, Fallible::No, nullptr,
                [&documents, lazy](uint32 position, json::Bytes & /*scratch*/) {
                    return documents.whole_document(position, *lazy);
                });
}

Expression *ordinality_leaf(Branch &branch, json_table::Column *column) {
    const Oid type = column != nullptr ? column->type() : INT8OID;
    const auto set = [&branch](uint32 id, Vector &out, uint32 row) {
        if (branch.indexes[id] == segment::absent)
            out.set(row, status::null);
        else
            out.set(row, json::Decimal{branch.ordinals[id], 0});
    };
    const bool is_plain = column == nullptr || (!column->can_raise() && column->typmod() < 0);
    return leaf(branch.stage, type, is_plain ? Fallible::No : Fallible::Yes,
                is_plain ? row_kernel(branch.stage, type, set) : nullptr,
                [&branch, column](uint32 position, json::Bytes & /*scratch*/) {
                    const uint32 id = branch.stage.id(position);
                    return branch.indexes[id] == segment::absent ? sql_null : column->from_ordinal(branch.ordinals[id]);
                });
}

Expression *record_field_leaf(Branch &branch, const FormData_pg_attribute &field) {
    Locator &place = branch.locator().descend(
        json::Path{{json::Step::Selector::Member, json::Step::Mode::Operator, NameStr(field.attname)}});
    auto *converter = json_table::RecordField::make(field.atttypid, field.atttypmod);
    return place_leaf(place, field.atttypid, Fallible::Yes,
                      value_kernel(place, {Reading::Rule::Text, field.atttypid, field.atttypmod}),
                      [converter](const Value &value, json::Bytes &scratch) {
                          return converter->convert(pg::jsonb_view(jsonb_of(value, scratch)));
                      });
}

Expression *access_leaf(Locator &place, const Access &access) {
    switch (access.use) {
    case Use::Jsonb:
        return place_leaf(place, JSONBOID, Fallible::No, nullptr, [](const Value &value, json::Bytes &scratch) {
            return NullableDatum{jsonb_of(value, scratch), false};
        });
    case Use::Text:
        return place_leaf(place, TEXTOID, Fallible::No,
                          value_kernel(place, {.rule = Reading::Rule::Text, .type = TEXTOID, .may_raise = false}),
                          text_of);
    case Use::HasKey:
        return place_leaf(place, BOOLOID, Fallible::No, has_key_kernel(place, pg::varlena_bytes(access.operand)),
                          calling(jsonb_exists, access.operand));
    case Use::Contains:
        return place_leaf(place, BOOLOID, Fallible::No, contains_kernel(place, pg::jsonb_view(access.operand)),
                          calling(jsonb_contains, access.operand));
    case Use::ArrayLength:
        return place_leaf(place, INT4OID, Fallible::Yes, array_length_kernel(place), calling(jsonb_array_length, 0));
    case Use::Column:
        break;
    }
    json_table::Column &column = *access.column;
    return place_leaf(place, column.type(), column.can_raise() ? Fallible::Yes : Fallible::No,
                      column_kernel(place, column),
                      [reader = make<ColumnReader>(column)](const Value &item, json::Bytes &scratch) {
                          return reader->read(item, scratch);
                      });
}

json::Path path_read(const Access &access) {
    if (access.use == Use::HasKey)
        return {{json::Step::Selector::Member, json::Step::Mode::Operator,
                 std::string(pg::call([&] { return pg::varlena_bytes(access.operand); }))}};
    if (access.use != Use::Column)
        return {};
    return access.column->simple_path() != nullptr ? *access.column->simple_path()
                                                   : pg::leading_members(access.column->jsonpath());
}

} // namespace jsonlake::scan
