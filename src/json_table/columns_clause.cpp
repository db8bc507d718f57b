#include "json_table/columns_clause.hpp"

#include "json_table/clause_reader.hpp"
#include "json_table/default_value.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"

#include <array>

extern "C" {
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "utils/json.h"
}

namespace jsonlake::json_table {
namespace {

constexpr std::string_view any_name = ClauseReader::any_name;
constexpr std::string_view any_string = ClauseReader::any_string;

const JsonPath *parse_path(const char *text) {
    return DatumGetJsonPathP(DirectFunctionCall1(jsonpath_in, CStringGetDatum(text)));
}

const JsonPath *member_path(const char *key) {
    StringInfo text = makeStringInfo();
    appendStringInfoString(text, "$.");
    escape_json(text, key);
    return parse_path(text->data);
}

TypeName *parse_type_name(const char *text) {
    return linitial_node(TypeName, raw_parser(text, RAW_PARSE_TYPE_NAME));
}

// Columns of these types take arrays and objects without being told to.
bool is_structured(Oid type) {
    const Oid base_type = getBaseType(type);
    return base_type == JSONOID || base_type == JSONBOID || type_is_array(base_type) || type_is_rowtype(base_type);
}

bool sees_wrapper(const ClauseReader &reader) {
    return (reader.sees({"with"}) && !reader.sees({"with", "time"})) ||
           (reader.sees({"without"}) && !reader.sees({"without", "time"}));
}

bool sees_quotes(const ClauseReader &reader) {
    return reader.sees({"keep", "quotes"}) || reader.sees({"omit", "quotes"});
}

bool sees_behavior(const ClauseReader &reader) {
    return reader.sees({"default"}) || reader.sees({any_name, "on"}) || reader.sees({"empty", any_name, "on"});
}

// Most key words can also be the names of types, hence the look ahead.
bool sees_option(const ClauseReader &reader) {
    return reader.sees({"path", any_string}) || reader.sees({"exists"}) || reader.sees({"format", "json"}) ||
           sees_wrapper(reader) || sees_quotes(reader) || sees_behavior(reader);
}

// PostgreSQL's name for the type of Oracle's that comes next, or null.
const char *seen_oracle_type(const ClauseReader &reader) {
    constexpr auto types = std::to_array<std::pair<std::string_view, const char *>>({
        {"number", "numeric"},
        {"binary_float", "real"},
        {"binary_double", "double precision"},
        {"varchar2", "varchar"},
        {"nvarchar2", "varchar"},
        {"clob", "text"},
        {"nclob", "text"},
    });
    for (const auto &[oracle_name, name] : types)
        if (reader.sees({oracle_name}))
            return name;
    return nullptr;
}

// An ON EMPTY or ON ERROR clause as written. What it may be depends on options that can come after it.
struct WrittenBehavior {
    enum class Word : uint8_t { Absent, Error, Null, Default, Empty, Truth };

    Word word = Word::Absent;
    Node *value = nullptr;
    int location = 0;
};
using Word = WrittenBehavior::Word;

// Reads what follows the name of a column that is not FOR ORDINALITY. Oracle orders the options otherwise than
// PostgreSQL does, so any order is accepted.
class ColumnParser {
public:
    ColumnParser(ClauseReader &reader, ColumnSpec &column) : reader_(reader), column_(column) {}

    void parse() {
        if (!(reader_.sees({","}) || reader_.sees({")"}) || reader_.sees({ClauseReader::end}) || sees_option(reader_)))
            parse_type();
        if (reader_.accept({"exists"}))
            column_.kind = ColumnKind::Exists;
        while (parse_option()) {
        }

        if (has_format_ || has_wrapper_ || has_quotes_)
            column_.kind = ColumnKind::Query;
        if (column_.kind == ColumnKind::Exists && on_error_.word == Word::Absent)
            on_error_ = {.word = Word::Truth, .value = makeBoolConst(false, false)};
        reader_.blame(mismatch_location_);
        if (column_.mismatch != Mismatch::Ignored && column_.kind != ColumnKind::Value)
            ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("ON MISMATCH can be used only with a scalar column"));
        check_allowed(on_empty_, "ON EMPTY");
        check_allowed(on_error_, "ON ERROR");
        column_.on_empty = resolve(on_empty_);
        column_.on_error = resolve(on_error_);
    }

private:
    // The AS list decides the type. One that is written here must agree with it, and may add a modifier.
    void parse_type() {
        const int location = reader_.location();
        const char *oracle_type = seen_oracle_type(reader_);
        const bool is_oracle_type = oracle_type != nullptr;
        column_.truth_as_number = reader_.sees({"number"});
        const TypeName *name =
            is_oracle_type ? parse_oracle_type(oracle_type) : parse_type_name(reader_.take_until(sees_option));
        reader_.blame(location);
        Oid type = InvalidOid;
        int32 typmod = -1;
        typenameTypeIdAndMod(nullptr, name, &type, &typmod);
        column_.truth_as_word = is_oracle_type && TypeCategory(type) == TYPCATEGORY_STRING;

        if (type == column_.type && column_.typmod < 0)
            column_.typmod = typmod;
        const bool agrees = type == column_.type ? typmod < 0 || typmod == column_.typmod
                                                 : is_oracle_type && TypeCategory(type) == TypeCategory(column_.type);
        if (!agrees)
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("column \"%s\" has type %s in the COLUMNS clause but type %s in the AS list", column_.name,
                           format_type_with_typemod(type, typmod),
                           format_type_with_typemod(column_.type, column_.typmod)));
    }

    TypeName *parse_oracle_type(const char *type) {
        reader_.expect(any_name);
        if (reader_.accept({"(", "*", ")"}) || !reader_.accept({"("}))
            return parse_type_name(type);

        const auto sees_unit = [](const ClauseReader &reader) {
            return reader.sees({"char"}) || reader.sees({"byte"});
        };
        constexpr const char *max_precision = "38";
        const char *modifiers = reader_.accept({"*"}) ? max_precision : reader_.take_until(sees_unit);
        if (reader_.accept({","}))
            modifiers = psprintf("%s,%s", modifiers, reader_.take_until(sees_unit));
        else if (sees_unit(reader_))
            reader_.expect(any_name);
        reader_.expect(")");
        return parse_type_name(psprintf("%s(%s)", type, modifiers));
    }

    bool parse_option() {
        const bool takes_json = column_.kind != ColumnKind::Exists;
        if (!has_path_ && reader_.accept({"path"})) {
            has_path_ = true;
            column_.path = parse_path(reader_.expect(any_string));
        } else if (takes_json && !has_format_ && reader_.accept({"format", "json"})) {
            parse_format();
        } else if (takes_json && !has_wrapper_ && sees_wrapper(reader_)) {
            parse_wrapper();
        } else if (takes_json && !has_quotes_ && sees_quotes(reader_)) {
            parse_quotes();
        } else if (column_.mismatch == Mismatch::Ignored && reader_.sees({"error", "on", "mismatch"})) {
            parse_mismatch();
        } else if (sees_behavior(reader_)) {
            parse_behavior();
        } else {
            return false;
        }
        if (column_.omit_quotes && column_.wrapper != Wrapper::None)
            ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("OMIT QUOTES cannot be used with WITH WRAPPER"));
        return true;
    }

    void parse_format() {
        has_format_ = true;
        const Oid type = column_.type;
        if (type != JSONOID && type != JSONBOID && type != BYTEAOID && TypeCategory(type) != TYPCATEGORY_STRING)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("FORMAT JSON cannot be used with type %s", format_type_be(type)));
        if (!reader_.accept({"encoding"}))
            return;

        const char *encoding = reader_.expect(any_name);
        const auto is = [encoding](const char *name) { return pg_strcasecmp(encoding, name) == 0; };
        if (!is("utf8") && !is("utf16") && !is("utf32"))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown JSON encoding \"%s\"", encoding));
        if (!is("utf8") || type != BYTEAOID)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("ENCODING is supported only as UTF8 and for type bytea"));
    }

    void parse_wrapper() {
        has_wrapper_ = true;
        if (reader_.accept({"with", "conditional"}))
            column_.wrapper = Wrapper::Conditional;
        else if (reader_.accept({"with", "unconditional"}) || reader_.accept({"with"}))
            column_.wrapper = Wrapper::Unconditional;
        else
            reader_.expect("without");
        reader_.accept({"array"});
        reader_.expect("wrapper");
    }

    void parse_quotes() {
        has_quotes_ = true;
        column_.omit_quotes = reader_.sees({"omit"});
        reader_.accept({any_name, "quotes"});
        reader_.accept({"on", "scalar", "string"});
    }

    void parse_mismatch() {
        mismatch_location_ = reader_.location();
        reader_.accept({"error", "on", "mismatch"});
        column_.mismatch = reader_.accept({"(", "type", "error", ")"}) ? Mismatch::OfScalars : Mismatch::OfAny;
        column_.truth_as_word = TypeCategory(column_.type) == TYPCATEGORY_STRING;
    }

    void parse_behavior() {
        const int location = reader_.location();
        WrittenBehavior behavior = parse_behavior_value();
        behavior.location = location;
        reader_.expect("on");
        if (column_.kind != ColumnKind::Exists && on_empty_.word == Word::Absent && reader_.accept({"empty"}))
            on_empty_ = behavior;
        else if (on_error_.word == Word::Absent && reader_.accept({"error"}))
            on_error_ = behavior;
        else
            reader_.reject_next();
    }

    WrittenBehavior parse_behavior_value() {
        if (reader_.accept({"error"}))
            return {Word::Error};
        if (reader_.accept({"null"}))
            return {Word::Null};
        if (reader_.accept({"unknown"}))
            return {Word::Truth};
        if (reader_.accept({"true"}))
            return {Word::Truth, makeBoolConst(true, false)};
        if (reader_.accept({"false"}))
            return {Word::Truth, makeBoolConst(false, false)};
        if (reader_.accept({"empty", "object"}))
            return {Word::Empty, jsonb_constant("{}")};
        if (reader_.accept({"empty", "array"}) || reader_.accept({"empty"}))
            return {Word::Empty, jsonb_constant("[]")};
        reader_.expect("default");
        const auto sees_on = [](const ClauseReader &reader) { return reader.sees({"on"}); };
        return {Word::Default, parse_default(reader_.take_until(sees_on))};
    }

    void check_allowed(const WrittenBehavior &written, const char *clause) {
        reader_.blame(written.location);
        if (written.word == Word::Absent || written.word == Word::Error)
            return;

        const char *choices = nullptr;
        if (column_.kind == ColumnKind::Exists && written.word != Word::Truth)
            choices = "ERROR, TRUE, FALSE or UNKNOWN";
        else if (column_.kind == ColumnKind::Query && written.word == Word::Truth)
            choices = "ERROR, NULL, EMPTY ARRAY, EMPTY OBJECT or DEFAULT";
        else if (column_.kind == ColumnKind::Value && (written.word == Word::Truth || written.word == Word::Empty))
            choices = "ERROR, NULL or DEFAULT";
        if (choices != nullptr)
            ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
                    errmsg("invalid %s behavior for column \"%s\"", clause, column_.name), errhint("Use %s.", choices));
    }

    Behavior resolve(const WrittenBehavior &written) {
        reader_.blame(written.location);
        return {.raises = written.word == Word::Error,
                .value = written.value == nullptr ? nullptr : behavior_value(written.value, column_)};
    }

    ClauseReader &reader_;
    ColumnSpec &column_;
    bool has_path_ = false;
    bool has_format_ = false;
    bool has_wrapper_ = false;
    bool has_quotes_ = false;
    WrittenBehavior on_empty_;
    WrittenBehavior on_error_;
    int mismatch_location_ = 0;
};

class ClauseParser {
public:
    explicit ClauseParser(TupleDesc result) : result_(result), described_(pg::allocate_array<bool>(result->natts)) {}

    LevelSpec *parse(const char *text) {
        auto *root = pg::allocate(LevelSpec{});
        if (text != nullptr) {
            reader_.open(text);
            if (reader_.sees({"columns", "("}))
                parse_columns(*root);
            else if (!reader_.sees({ClauseReader::end}))
                parse_list(*root);
            reader_.expect(ClauseReader::end);
            reader_.close();
        }
        for (int index = 0; index < result_->natts; ++index)
            if (!described_[index])
                add_column(*root, index);
        return root;
    }

private:
    void parse_list(LevelSpec &level) {
        check_stack_depth();
        do {
            CHECK_FOR_INTERRUPTS();
            if (sees_nested())
                parse_nested(level);
            else
                parse_column(level);
        } while (reader_.accept({","}));
    }

    // A column may be called "nested" too.
    bool sees_nested() const {
        return reader_.sees({"nested", any_string}) || reader_.sees({"nested", "path", any_string, "as"}) ||
               reader_.sees({"nested", "path", any_string, "columns"});
    }

    void parse_nested(LevelSpec &parent) {
        auto *level = pg::allocate(LevelSpec{});
        parent.nested = lappend(parent.nested, level);
        reader_.expect("nested");
        reader_.accept({"path"});
        level->path = parse_path(reader_.expect(any_string));
        if (reader_.accept({"as"}))
            parse_new_name();
        parse_columns(*level);
    }

    void parse_columns(LevelSpec &level) {
        reader_.expect("columns");
        reader_.expect("(");
        parse_list(level);
        reader_.expect(")");
    }

    void parse_column(LevelSpec &level) {
        const int location = reader_.location();
        const char *written_name = reader_.written_name();
        const int index = attribute_index(parse_new_name());
        ColumnSpec &column = add_column(level, index);
        if (!reader_.accept({"for"})) {
            // Oracle does not fold a name where it stands for its path.
            if (seen_oracle_type(reader_) != nullptr)
                column.path = member_path(written_name);
            ColumnParser(reader_, column).parse();
            return;
        }

        reader_.expect("ordinality");
        reader_.blame(location);
        for (const ColumnSpec *other : pg::each<ColumnSpec>(level.columns))
            if (other->kind == ColumnKind::Ordinality)
                ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
                        errmsg("a list of columns can have only one that is FOR ORDINALITY"));
        column.kind = ColumnKind::Ordinality;
        column.path = nullptr;
    }

    // Columns and paths share one name space.
    const char *parse_new_name() {
        char *name = reader_.expect(any_name);
        String *node = makeString(name);
        if (list_member(names_, node))
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_ALIAS),
                    errmsg("column or path name \"%s\" is specified more than once", name));
        names_ = lappend(names_, node);
        return name;
    }

    int attribute_index(const char *name) const {
        for (int index = 0; index < result_->natts; ++index)
            if (namestrcmp(&TupleDescAttr(result_, index)->attname, name) == 0)
                return index;
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("column \"%s\" is not in the AS list", name));
        pg_unreachable();
    }

    // A column as it is when the clause says nothing about it.
    ColumnSpec &add_column(LevelSpec &level, int index) {
        const FormData_pg_attribute *attribute = TupleDescAttr(result_, index);
        auto *column = pg::allocate(ColumnSpec{});
        column->name = pstrdup(NameStr(attribute->attname));
        column->attribute = static_cast<AttrNumber>(index + 1);
        column->kind = is_structured(attribute->atttypid) ? ColumnKind::Query : ColumnKind::Value;
        column->type = attribute->atttypid;
        column->typmod = attribute->atttypmod;
        column->path = member_path(column->name);
        level.columns = lappend(level.columns, column);
        described_[index] = true;
        return *column;
    }

    TupleDesc result_;
    std::span<bool> described_;
    List *names_ = NIL;
    ClauseReader reader_;
};

} // namespace

LevelSpec *parse_columns_clause(const char *text, TupleDesc result) {
    return ClauseParser(result).parse(text);
}

} // namespace jsonlake::json_table
