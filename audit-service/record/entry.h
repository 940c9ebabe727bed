#ifndef POSTERN_AUDIT_SERVICE_RECORD_ENTRY_H_
#define POSTERN_AUDIT_SERVICE_RECORD_ENTRY_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "proto/audit/v1/audit.pb.h"

// The text format of a log entry, as it is stored, hashed and exported.
// docs/audit.md specifies it. A format change requires a new kFormatVersion.
namespace postern::audit {

inline constexpr int kFormatVersion = 1;

// The prev_hash of the first entry.
inline constexpr absl::string_view kGenesisHash =
    "0000000000000000000000000000000000000000000000000000000000000000";

// Returns `record` as one line of JSON, whose SHA-256 is the next entry's
// `prev_hash`.
std::string FormatEntry(const v1::Record& record, int64_t seq,
                        absl::string_view prev_hash);

// Parses a stored entry or an export line. Fields that do not parse are left
// empty.
v1::Record ParseEntry(absl::string_view entry);

// Returns a PHASE_ADMIN_EVENT record for an operation on the audit log itself.
v1::Record MakeReviewRecord(const std::string& principal,
                            const std::string& tool,
                            const std::string& arguments_json, absl::Time now);

// Appends `entry` as a line of an export, with `hash` as its last member.
void AppendExportLine(absl::string_view entry, absl::string_view hash,
                      std::string& out);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_RECORD_ENTRY_H_
