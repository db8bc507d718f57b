// Events: small web-server log records with skewed values and optional members.
#pragma once

#include "calendar.hpp"
#include "json_writer.hpp"
#include "random.hpp"

namespace generator {

constexpr int event_files_per_day = 100;

// Each file covers its own part of the day, so timestamps rise across files as well.
void write_event_file(JsonWriter &out, Random &random, Day day, int file_index);

} // namespace generator
