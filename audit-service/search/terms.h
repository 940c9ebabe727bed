#ifndef POSTERN_AUDIT_SERVICE_SEARCH_TERMS_H_
#define POSTERN_AUDIT_SERVICE_SEARCH_TERMS_H_

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern::audit {

// The searchable fields of a record. The values are part of the stored index
// format.
enum class TermKind : uint8_t {
  kPrincipal,
  kRole,
  kTool,
  kTable,
  kDecision,
  kApprover,
  kOutcome,
  kPhase,
  kCall,
  kWord
};

// Terms ignore the case of ASCII letters.
struct Term {
  TermKind kind;
  absl::string_view text;

  // Returns a hash that is stable across versions.
  uint32_t Hash() const;
};

// A call's outcome, for the activity histogram. The values are part of the
// stored index format.
enum class OutcomeCategory : uint8_t {
  kNone,
  kOk,
  kRefused,
  kFailed,
  kUnknown
};

// The indexed data of one entry.
struct EntryTerms {
  std::vector<Term> terms;
  int64_t unix_seconds = 0;
  OutcomeCategory outcome_category = OutcomeCategory::kNone;

  bool HasTerm(const Term& search_term) const;
};

// Returns the terms of `entry`, valid until the next call on this thread. A
// malformed entry yields partial or empty results.
const EntryTerms& ExtractTerms(absl::string_view entry);

// Returns the terms that a record must all contain to match `filter`. The terms
// point into `filter`.
std::vector<Term> ExtractTerms(const v1::Filter& filter);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_SEARCH_TERMS_H_
