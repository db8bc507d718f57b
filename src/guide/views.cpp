#include "guide/views.hpp"

#include "error.hpp"
#include "guide/names.hpp"
#include "pg/guard.hpp"
#include "json/day.hpp"
#include "json/tape.hpp"

#include <fmt/format.h>

extern "C" {
#include "utils/date.h"
}

namespace jsonlake::guide {
namespace {

// Where the load's envelope has the document. It would only lengthen every name.
constexpr std::string_view envelope_body = "$.document_body";

// The way from a row's item to a path, through members alone.
struct Route {
    const Path *path;
    std::string jsonpath;
    Words keys;
    Words words;
    bool passes_arrays = false; // which lax mode would look into
};

struct Column {
    std::string name;
    const char *type;
    std::string option; // in the COLUMNS clause
};

// One unnesting, and the column that tells its rows apart.
struct Level {
    std::string document; // the argument of json_table, if this is the outermost
    std::string row_path;
    Column key;
};

std::string literal(const std::string &text) {
    return pg::call([&] { return quote_literal_cstr(text.c_str()); });
}

std::string dollar_quoted(const std::string &text) {
    std::string tag = "$$";
    for (int number = 1; text.find(tag) != std::string::npos; ++number)
        tag = fmt::format("$columns{}$", number);
    return tag + text + tag;
}

// Null for a path that has only containers and nulls among them.
const char *column_type(const Path &path) {
    const int scalar_types = path.has(Type::Boolean) + path.has(Type::Number) + path.has(Type::String);
    // As text, true would be "t".
    if (scalar_types > 1)
        return path.has(Type::Boolean) ? "jsonb" : "text";
    for (const Type type : {Type::Boolean, Type::Number, Type::String})
        if (path.has(type))
            return path.sql_type(type);
    return path.has(Type::Object) || path.has(Type::Array) ? nullptr : "text";
}

// A later value that does not fit must not read as NULL. Containers that the path has already are in other columns.
const char *mismatch_clause(const Path &path, std::string_view type) {
    if (type == "jsonb")
        return "";
    return path.has(Type::Object) || path.has(Type::Array) ? " ERROR ON MISMATCH (TYPE ERROR)" : " ERROR ON MISMATCH";
}

// The text of the views grows with the square of the depth.
void require_depth_within(const Path &path, int levels) {
    if (levels < 0)
        throw Error(
            sqlstate::program_limit_exceeded,
            fmt::format("cannot make views of documents that are nested more than {} levels deep", json::max_depth));
    path.for_each_child([levels](const Path &child) { require_depth_within(child, levels - 1); });
}

class ViewWriter {
public:
    ViewWriter(const Path &root, const ViewOptions &options) : root_(root), options_(options) {}

    std::vector<ViewDefinition> write() {
        add_views(root_, "$", root_.text);
        for (ViewDefinition &view : views_)
            view.table_name = relation_names_.take(view.name, {}, "_stored");
        return std::move(views_);
    }

private:
    bool is_frequent(int64 documents) const {
        return static_cast<double>(documents) / static_cast<double>(root_.of(Type::Object).documents) >=
               options_.min_frequency;
    }

    // The collection's own columns have these values already.
    bool repeats_key(const Path &path) const {
        if (!path.has(Type::String) || path.of(Type::String).values != path.values())
            return false;
        return path.text == "$._id" ||
               (path.key == options_.day_column && path.strings.form() == json::StringForm::Date &&
                path.text == "$" + member_step(path.key) && "$." + quoted_string(path.key) == options_.day_path);
    }

    static void find_routes(const Route &route, std::vector<Route> &found) {
        pg::call(check_stack_depth);
        pg::check_interrupts();
        found.push_back(route);
        for (const Path *member : route.path->members) {
            Route next = route;
            next.path = member;
            next.jsonpath += member_step(member->key);
            next.keys.push_back(member->key);
            if (member->text != envelope_body)
                next.words.push_back(word_for(member->key));
            next.passes_arrays |= route.path->has(Type::Array);
            find_routes(next, found);
        }
    }

    Names key_names() const {
        Names names;
        for (const char *name : {options_.id_column, options_.day_column})
            names.reserve(name);
        for (const Level &level : levels_)
            names.reserve(level.key.name);
        return names;
    }

    std::vector<Column> columns_for(std::span<const Route> routes) const {
        std::vector<const Route *> chosen;
        std::vector<Column> columns;
        for (const Route &route : routes) {
            int64 documents = 0;
            for (const Tally &tally : route.path->tallies)
                documents += tally.documents;
            const char *type = column_type(*route.path);
            // The elements of arrays that are all empty have no frequency of their own.
            if (type == nullptr || repeats_key(*route.path) || (documents > 0 && !is_frequent(documents)))
                continue;
            chosen.push_back(&route);
            const std::string path = literal((route.passes_arrays ? "strict " : "") + route.jsonpath);
            columns.push_back({{}, type, "PATH " + path + mismatch_clause(*route.path, type)});
        }

        // A key that is a good name as it stands keeps it, whatever others come to the same.
        Names names = key_names();
        for (const bool is_verbatim : {true, false})
            for (size_t i = 0; i < chosen.size(); ++i)
                if (const Words &words = chosen[i]->words;
                    is_verbatim == (words.size() == 1 && words.front() == chosen[i]->path->key))
                    columns[i].name = names.take({}, words.empty() ? Words{"value"} : words);
        return columns;
    }

    // `start` leads from the item that json_table selects to the value that `item` describes.
    void add_views(const Path &item, const char *start, const std::string &path_text) {
        std::vector<Route> routes;
        find_routes({&item, start}, routes);

        const std::vector<Column> columns = columns_for(routes);
        const size_t key_count = 2 + levels_.size();
        const size_t per_view = std::max(options_.max_columns, key_count + 1) - key_count;
        std::span<const Column> left = columns;
        do {
            const std::span<const Column> taken = left.first(std::min(per_view, left.size()));
            left = left.subspan(taken.size());
            views_.push_back({relation_names_.take(options_.prefix, view_words_), {}, path_text, query(taken)});
        } while (!left.empty());

        for (const Route &route : routes) {
            if (route.path->has(Type::Array) && is_frequent(route.path->of(Type::Array).documents))
                add_array_views(route);
            if (route.path->entries != nullptr && is_frequent(route.path->of(Type::Object).documents))
                add_map_views(route);
        }
    }

    void add_array_views(const Route &route) {
        static const Path no_elements{};
        const Words words = route.words.empty() ? Words{"items"} : route.words;
        // Lax mode would take any other value for an array of one.
        enter({"d." + identifier(options_.document_column),
               "strict " + route.jsonpath + "[*]",
               {key_names().take({}, words, "_ordinal"), "integer", "FOR ORDINALITY"}},
              words, [&] {
                  add_views(route.path->elements != nullptr ? *route.path->elements : no_elements, "$",
                            route.path->text + "[*]");
              });
    }

    void add_map_views(const Route &route) {
        const Words words = route.words.empty() ? Words{"entries"} : route.words;
        Level level{"d." + identifier(options_.document_column),
                    "strict " + route.jsonpath + ".keyvalue()",
                    {key_names().take({}, words, "_key"), "text", "PATH '$.key'"}};
        // For keyvalue() the scan builds all of the value that the path starts from.
        if (levels_.empty()) {
            for (const std::string &key : route.keys)
                level.document += " -> " + literal(key);
            level.row_path = "strict $.keyvalue()";
        }
        for (const Path *field : route.path->members)
            level.row_path += fmt::format(" ? (@.key != {})", quoted_string(field->key));
        enter(std::move(level), words, [&] { add_views(*route.path->entries, "$.value", route.path->entries->text); });
    }

    template <class Add>
    void enter(Level level, const Words &words, const Add &add) {
        levels_.push_back(std::move(level));
        view_words_.insert(view_words_.end(), words.begin(), words.end());
        add();
        view_words_.resize(view_words_.size() - words.size());
        levels_.pop_back();
    }

    std::string where_clause() const {
        std::vector<std::string> conditions;
        // The types need not fit the values of other days.
        for (const auto &[comparison, day] : {std::pair(">=", options_.days.first), {"<=", options_.days.last}}) {
            if (DATE_NOT_FINITE(day))
                continue;
            json::require_valid_day(day);
            conditions.push_back(
                fmt::format("d.{} {} '{}'", identifier(options_.day_column), comparison, json::format_day(day)));
        }
        // A nested path that selects nothing gives a row of nulls.
        if (levels_.size() > 1)
            conditions.push_back(fmt::format("t.{} IS NOT NULL", identifier(levels_.back().key.name)));
        return conditions.empty() ? "" : fmt::format("\nWHERE {}", fmt::join(conditions, " AND "));
    }

    std::string query(std::span<const Column> columns) const {
        const std::string keys =
            fmt::format("SELECT d.{}, d.{}", identifier(options_.id_column), identifier(options_.day_column));
        if (levels_.empty() && columns.empty())
            return fmt::format("{}\nFROM {} d{}", keys, options_.collection, where_clause());

        std::string clause;
        std::vector<std::string> as_list;
        const auto add = [&](const Column &column) {
            const std::string name = identifier(column.name);
            clause += fmt::format("{}\n         {} {}", clause.empty() || clause.back() == '(' ? "" : ",", name,
                                  column.option);
            as_list.push_back(name + " " + column.type);
        };
        for (const Level &level : levels_) {
            if (&level != &levels_.front())
                clause += fmt::format(",\n         NESTED PATH {} COLUMNS (", literal(level.row_path));
            add(level.key);
        }
        std::ranges::for_each(columns, add);

        const Level outermost = levels_.empty() ? Level{"d." + identifier(options_.document_column), "$"} : levels_[0];
        clause.append(std::max<size_t>(levels_.size(), 1) - 1, ')');
        return fmt::format("{}, t.*\nFROM {} d,\n     jsonlake.json_table({}, {}, {})\n     AS t({}){}", keys,
                           options_.collection, outermost.document, literal(outermost.row_path),
                           dollar_quoted(clause + " "), fmt::join(as_list, ",\n          "), where_clause());
    }

    const Path &root_;
    const ViewOptions &options_;
    Names relation_names_;
    std::vector<Level> levels_;
    Words view_words_;
    std::vector<ViewDefinition> views_;
};

} // namespace

std::vector<ViewDefinition> define_views(const Path &root, const ViewOptions &options) {
    require_depth_within(root, json::max_depth);
    return ViewWriter(root, options).write();
}

} // namespace jsonlake::guide
