#ifndef POSTERN_AUDIT_SERVICE_RECORD_CSV_H_
#define POSTERN_AUDIT_SERVICE_RECORD_CSV_H_

#include <string>

#include "absl/strings/string_view.h"

namespace postern::audit {

// Formats the audit log as CSV (RFC 4180), with cells escaped against
// spreadsheet formula injection.

std::string FormatCsvHeader();

// Converts `json_lines`, in the export format, to CSV rows.
std::string FormatCsvRows(absl::string_view json_lines);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_RECORD_CSV_H_
