// The names of the audit enums in stored entries, filters and metric labels.
// They are part of audit format 1, and independent of the names in the proto
// file.

#ifndef POSTERN_COMMON_RESULTS_AUDIT_NAMES_H_
#define POSTERN_COMMON_RESULTS_AUDIT_NAMES_H_

#include <type_traits>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern {

template <typename Enum>
struct AuditName {
  Enum value;
  absl::string_view name;
};

// Each returns the table of its argument's type.
absl::Span<const AuditName<audit::v1::Phase>> GetAuditNameTable(
    std::type_identity<audit::v1::Phase>);
absl::Span<const AuditName<audit::v1::CallDecision>> GetAuditNameTable(
    std::type_identity<audit::v1::CallDecision>);
absl::Span<const AuditName<audit::v1::Outcome>> GetAuditNameTable(
    std::type_identity<audit::v1::Outcome>);
absl::Span<const AuditName<audit::v1::ApprovalChannel>> GetAuditNameTable(
    std::type_identity<audit::v1::ApprovalChannel>);

// Returns the name of `value`; empty if it is unspecified or unknown.
template <typename Enum>
absl::string_view GetAuditName(Enum value) {
  for (const auto& entry : GetAuditNameTable(std::type_identity<Enum>())) {
    if (entry.value == value) return entry.name;
  }
  return "";
}

// Returns the value that is named `name`, or the unspecified value.
template <typename Enum>
Enum ParseAuditName(absl::string_view name) {
  for (const auto& entry : GetAuditNameTable(std::type_identity<Enum>())) {
    if (entry.name == name) return entry.value;
  }
  return Enum();
}

template <typename Enum>
std::vector<absl::string_view> ListAuditNames() {
  std::vector<absl::string_view> names;
  for (const auto& entry : GetAuditNameTable(std::type_identity<Enum>()))
    names.push_back(entry.name);
  return names;
}

}  // namespace postern

#endif  // POSTERN_COMMON_RESULTS_AUDIT_NAMES_H_
