#include "invoices.hpp"

#include <cmath>
#include <map>
#include <vector>

namespace generator {
namespace {

constexpr std::array currencies = {"EUR", "EUR", "EUR", "USD", "USD", "USD", "GBP", "CHF", "JPY"};
constexpr std::array countries = {"Austria", "Czechia", "France", "Germany",        "Italy",
                                  "Japan",   "Spain",   "Sweden", "United Kingdom", "United States"};
constexpr std::array discount_percentages = {5, 10, 15, 20};
constexpr std::array tax_percentages = {0, 15, 20, 25};

struct Line {
    int product;
    int quantity;
    double unit_price;
    double base_amount;
    int discount_pct;
    double discount_amount; // what is left after the discount
    int tax_pct;
    double tax_amount;
    double net_amount;
};

double round_to_cents(double amount) {
    return std::round(amount * 100) / 100;
}

std::string tax_code(int percentage) {
    return fmt::format("VAT{}", percentage);
}

std::string random_text(Random &random, int max_length) {
    std::string text = random.characters("abcdefghijklmnopqrstuvwxyz ", random.between(20, max_length));
    text[0] = static_cast<char>(random.between('A', 'Z'));
    return text;
}

std::string random_code(Random &random) {
    return random.characters("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 20);
}

std::string random_uuid(Random &random) {
    std::string uuid = random.hex_digits(36);
    uuid[8] = uuid[13] = uuid[18] = uuid[23] = '-';
    uuid[14] = '4';
    uuid[19] = random.pick(std::string_view("89ab"));
    return uuid;
}

Line random_line(Random &random) {
    Line line{};
    line.product = random.between(1, 2000);
    line.quantity = random.between(1, 1000);
    line.unit_price = random.between(50, 10000) / 100.0;
    line.base_amount = round_to_cents(line.quantity * line.unit_price);
    line.discount_pct = random.between(1, 3) == 1 ? random.pick(discount_percentages) : 0;
    line.discount_amount = round_to_cents(line.base_amount * (100 - line.discount_pct) / 100);
    line.tax_pct = random.pick(tax_percentages);
    line.tax_amount = round_to_cents(line.discount_amount * line.tax_pct / 100);
    // Not rounded, as in real exports: a store must give back every digit of 1234.5600000000002.
    line.net_amount = line.discount_amount + line.tax_amount;
    return line;
}

void write_detail(JsonWriter &out, Random &random, Day day) {
    out.begin_object("detail");
    out.string("document_id", random_uuid(random));
    out.string("invoice_number", random_code(random));
    out.string("purchase_order", random_code(random));
    out.string("contract_number", random_code(random));
    out.string("currency_code", random.pick(currencies));
    out.string("invoice_date", iso_date(day));
    out.string("due_date", iso_date(day + std::chrono::days(60)));
    out.string("created_timestamp", iso_timestamp(day, random.between(0, milliseconds_per_day - 1)));
    out.end_object();
}

void write_customer(JsonWriter &out, Random &random) {
    out.begin_object("customer");
    out.string("customer_number", random_code(random));
    out.string("name", random_text(random, 200));
    out.begin_array("addresses");
    for (const char *type : {"BILL", "SHIP"}) {
        out.begin_element();
        out.string("address_type", type);
        out.string("contact_name", random_text(random, 120));
        out.string("address_detail", random_text(random, 200));
        out.string("zip_code", std::to_string(random.between(10000, 99999)));
        out.string("city_name", random_text(random, 100));
        out.string("country_name", random.pick(countries));
        out.end_object();
    }
    out.end_array();
    out.end_object();
}

void write_total(JsonWriter &out, const std::vector<Line> &lines) {
    const auto total = [&](double Line::*amount) {
        double sum = 0;
        for (const Line &line : lines)
            sum += line.*amount;
        return round_to_cents(sum);
    };
    out.begin_object("total");
    out.real("base_amount", total(&Line::base_amount));
    out.real("discount_amount", total(&Line::discount_amount));
    out.real("tax_amount", total(&Line::tax_amount));
    out.real("net_amount", total(&Line::net_amount));
    out.end_object();
}

void write_tax_lines(JsonWriter &out, const std::vector<Line> &lines) {
    std::map<int, double> amount_by_percentage;
    for (const Line &line : lines)
        amount_by_percentage[line.tax_pct] += line.tax_amount;

    out.begin_array("tax_lines");
    for (const auto &[percentage, amount] : amount_by_percentage) {
        out.begin_element();
        out.string("tax_code", tax_code(percentage));
        out.integer("tax_pct", percentage);
        out.string("tax_desc", fmt::format("Value added tax {}%", percentage));
        out.real("tax_amount", amount);
        out.end_object();
    }
    out.end_array();
}

void write_lines(JsonWriter &out, Random &random, const std::vector<Line> &lines) {
    out.begin_array("lines");
    int number = 0;
    for (const Line &line : lines) {
        const std::string code = fmt::format("P{:04}", line.product);
        std::string description;
        for (int i = 0; i < 20; i++)
            description += code;

        out.begin_element();
        out.integer("line_number", ++number);
        out.string("product_code", code);
        out.string("product_desc", description);
        out.integer("quantity", line.quantity);
        out.real("unit_price", line.unit_price);
        out.real("base_amount", line.base_amount);
        out.integer("discount_pct", line.discount_pct);
        out.real("discount_amount", line.discount_amount);
        out.string("tax_code", tax_code(line.tax_pct));
        out.integer("tax_pct", line.tax_pct);
        out.real("tax_amount", line.tax_amount);
        out.real("net_amount", line.net_amount);
        out.string("comment", random_text(random, 200));
        out.end_object();
    }
    out.end_array();
}

void write_comments(JsonWriter &out, Random &random) {
    out.begin_array("comments");
    const int count = random.between(1, 10);
    for (int number = 1; number <= count; number++) {
        out.begin_element();
        out.integer("comment_number", number);
        out.string("comment_text", random_text(random, 200));
        out.end_object();
    }
    out.end_array();
}

} // namespace

void write_invoice_file(JsonWriter &out, Random &random, Day day, const InvoiceSize &size) {
    const int documents = random.between(1, size.max_documents_per_file);
    for (int i = 0; i < documents; i++) {
        std::vector<Line> lines(random.between(size.min_lines, size.max_lines));
        for (Line &line : lines)
            line = random_line(random);

        out.begin_document();
        write_detail(out, random, day);
        write_customer(out, random);
        write_total(out, lines);
        write_tax_lines(out, lines);
        write_lines(out, random, lines);
        write_comments(out, random);
        out.end_object();
    }
}

} // namespace generator
