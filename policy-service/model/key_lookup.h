#ifndef POSTERN_POLICY_SERVICE_MODEL_KEY_LOOKUP_H_
#define POSTERN_POLICY_SERVICE_MODEL_KEY_LOOKUP_H_

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::policy {

// FindUniqueKey() and FindIndexLookup() classify a scan of `relation` by the
// `columns` that its conditions equate with values. Only a table without
// partitions or children has such lookups.

// Returns the unique key that `columns` cover, or null.
const pg::UniqueKey* FindUniqueKey(const pg::Relation& relation,
                                   absl::Span<const absl::string_view> columns);

// Returns the lookup by those `columns` that lead an index, if there are any.
std::optional<pg::IndexLookup> FindIndexLookup(
    const pg::Relation& relation, absl::Span<const absl::string_view> columns);

// Returns the columns that the row rule of `access` equates with a value or
// claim.
std::vector<absl::string_view> ListRuleEqualities(const Access& access);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_MODEL_KEY_LOOKUP_H_
