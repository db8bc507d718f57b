#pragma once

namespace jsonlake::scan {

enum ScanMode : int { scan_off, scan_on, scan_required };

// jsonlake.column_scan
extern int column_scan;

[[noreturn]] void refuse_whole_documents(const char *table, const char *reason);

// Defines the setting, and installs the planner's hooks and the scan's plan nodes.
void initialize();

} // namespace jsonlake::scan
