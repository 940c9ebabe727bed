#ifndef POSTERN_POLICY_SERVICE_SQL_ANALYSIS_LOOKUP_ANALYSIS_H_
#define POSTERN_POLICY_SERVICE_SQL_ANALYSIS_LOOKUP_ANALYSIS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "policy-service/model/catalog_index.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::policy {

// How the conditions of a statement find the rows of its tables.
struct Lookups {
  // True if each table is found by a unique key or by one of `index_lookups`,
  // starting from constants and following equijoins.
  bool covers_all_tables = false;
  std::vector<pg::IndexLookup> index_lookups;
  // Set if the statement has one table, whose unique key its WHERE clause
  // equates with constants: the most rows that can match.
  std::optional<uint64_t> max_row_count;
};

Lookups AnalyzeLookups(const ResolvedStatement& resolved,
                       const RoleContext& context);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_ANALYSIS_LOOKUP_ANALYSIS_H_
