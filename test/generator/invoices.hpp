// Invoices: nested documents whose bulk is an array of lines.
#pragma once

#include "calendar.hpp"
#include "json_writer.hpp"
#include "random.hpp"

namespace generator {

struct InvoiceSize {
    int max_documents_per_file;
    int min_lines;
    int max_lines;
};

void write_invoice_file(JsonWriter &out, Random &random, Day day, const InvoiceSize &size);

} // namespace generator
