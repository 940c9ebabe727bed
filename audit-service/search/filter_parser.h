#ifndef POSTERN_AUDIT_SERVICE_SEARCH_FILTER_PARSER_H_
#define POSTERN_AUDIT_SERVICE_SEARCH_FILTER_PARSER_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern::audit {

// Parses search filters from command-line flags or the console's query string.

struct FilterField {
  const char* name;
  const char* help;
};

absl::Span<const FilterField> GetFilterFields();

// Parses `values`, which maps field names to text. Ignores unknown names and
// empty values. An InvalidArgument error describes the expected format.
absl::StatusOr<v1::Filter> ParseFilter(
    const std::map<std::string, std::string>& values, absl::Time now);

// Returns the set fields of `filter` as a JSON object.
std::string DescribeFilter(const v1::Filter& filter);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_SEARCH_FILTER_PARSER_H_
