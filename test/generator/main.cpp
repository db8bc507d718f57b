// Writes one day of a reference data set as JSON Lines files. The same arguments always give the same bytes.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <span>
#include <stdexcept>

#include "events.hpp"
#include "invoices.hpp"

namespace generator {
namespace {

constexpr std::string_view usage =
    "usage: generate small|large|events FOLDER [--day YYYY-MM-DD] [--seed N] [--percent N]";

struct DataSet {
    std::string_view name;
    int files_per_day;
    std::optional<InvoiceSize> invoice_size; // none for events
};

constexpr std::array data_sets = {
    DataSet{"small", 395, InvoiceSize{.max_documents_per_file = 100, .min_lines = 1, .max_lines = 100}},
    DataSet{"large", 420, InvoiceSize{.max_documents_per_file = 6, .min_lines = 50, .max_lines = 1000}},
    DataSet{"events", event_files_per_day, std::nullopt},
};

struct Options {
    DataSet data_set;
    std::filesystem::path folder;
    Day day = std::chrono::year(2024) / 9 / 1;
    int seed = 1;
    int percent = 100; // of the day's files
};

int parse_number(std::string_view text) {
    int number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end() || number < 0)
        throw std::invalid_argument(fmt::format("invalid number \"{}\"", text));
    return number;
}

Day parse_day(std::string_view text) {
    if (text.size() == std::string_view("YYYY-MM-DD").size()) {
        const Day day = std::chrono::year(parse_number(text.substr(0, 4))) / parse_number(text.substr(5, 2)) /
                        parse_number(text.substr(8, 2));
        if (iso_date(day) == text)
            return day;
    }
    throw std::invalid_argument(fmt::format("invalid day \"{}\"", text));
}

Options parse_options(std::span<char *> arguments) {
    if (arguments.size() < 2 || arguments.size() % 2 != 0)
        throw std::invalid_argument(std::string(usage));
    const auto *data_set = std::find_if(data_sets.begin(), data_sets.end(),
                                        [&](const DataSet &candidate) { return candidate.name == arguments[0]; });
    if (data_set == data_sets.end())
        throw std::invalid_argument(std::string(usage));

    Options options{.data_set = *data_set, .folder = arguments[1]};
    for (size_t i = 2; i < arguments.size(); i += 2) {
        const std::string_view name = arguments[i];
        if (name == "--day")
            options.day = parse_day(arguments[i + 1]);
        else if (name == "--seed")
            options.seed = parse_number(arguments[i + 1]);
        else if (name == "--percent")
            options.percent = parse_number(arguments[i + 1]);
        else
            throw std::invalid_argument(std::string(usage));
    }
    if (options.percent < 1 || options.percent > 100)
        throw std::invalid_argument("the percentage of files must be from 1 to 100");
    return options;
}

void write_day(const Options &options) {
    std::string date = iso_date(options.day);
    std::erase(date, '-');
    const std::filesystem::path folder = options.folder / ("date=" + date);
    std::filesystem::create_directories(folder);

    const std::optional<InvoiceSize> &invoice_size = options.data_set.invoice_size;
    const int files = options.data_set.files_per_day * options.percent / 100;
    for (int index = 0; index < files; index++) {
        // Each file has its own seed, so a part of a day is the first files of the whole day.
        std::seed_seq seed{options.seed, options.data_set.files_per_day, parse_number(date), index};
        Random random(seed);
        JsonWriter out;
        if (invoice_size)
            write_invoice_file(out, random, options.day, *invoice_size);
        else
            write_event_file(out, random, options.day, index);

        const std::string name = fmt::format("{}{:04}.json", invoice_size ? "invoice" : "event", index + 1);
        std::ofstream file(folder / name, std::ios::binary);
        file << out.text();
        file.close();
        if (!file)
            throw std::runtime_error(fmt::format("could not write \"{}\"", (folder / name).string()));
    }
}

} // namespace
} // namespace generator

int main(int argc, char **argv) {
    try {
        generator::write_day(generator::parse_options({argv + 1, argv + argc}));
        return 0;
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
