#ifndef POSTERN_POLICY_SERVICE_TOOLS_TYPED_SORT_ORDER_H_
#define POSTERN_POLICY_SERVICE_TOOLS_TYPED_SORT_ORDER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "policy-service/model/field.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {

// The total order that read_records uses for pagination. As in PostgreSQL, null
// sorts after every value.
class SortOrder {
 public:
  // Builds the order from the caller's "orderby", followed by the remaining key
  // fields. An error carries a Failure.
  static absl::StatusOr<SortOrder> FromCall(const ToolCall& call,
                                            const Target& target,
                                            const Fields& selected_fields);

  // Returns true if the sort key identifies a row, which allows keyset
  // pagination. False if the entity has no key, or if the key is hidden from
  // the role, since sorting would disclose its order. The whole row is then the
  // tiebreaker, and pagination uses offsets.
  bool uses_keyset() const { return uses_keyset_; }
  const Fields& fields() const { return fields_; }
  // Returns " ORDER BY ...".
  std::string BuildOrderBySql() const;

  // Returns conditions whose union is exactly the rows after `cursor`. Returns
  // several only if an index can serve each condition but not their
  // disjunction.
  std::vector<std::string> BuildKeysetConditions(const v1::Cursor& cursor,
                                                 Statement& statement) const;

 private:
  explicit SortOrder(const Target& target) : target_(target) {}
  void AddSortField(const Field* field, bool is_descending);

  Target target_;
  Fields fields_;
  std::vector<bool> is_descending_;
  bool uses_keyset_ = false;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_TOOLS_TYPED_SORT_ORDER_H_
