#ifndef POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_ASSIGNMENT_RESOLVER_H_
#define POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_ASSIGNMENT_RESOLVER_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/scope.h"
#include "policy-service/sql/resolver/traversal/expression_resolver.h"
#include "policy-service/sql/resolver/traversal/resolver_context.h"

namespace postern::policy {

// Resolves the columns that a write assigns, and checks that the role may
// assign them.
class AssignmentResolver {
 public:
  // The arguments must outlive this object.
  AssignmentResolver(ResolverContext& context, ExpressionResolver& expressions)
      : context_(context), expressions_(expressions) {}

  // `targets` is a SET list.
  void ReadAssignments(tree::Value targets, WriteUse& write, Scope& scope);
  // `rows` are the VALUES lists, if any. Returns the fields that the INSERT
  // sets.
  Fields ReadInsertColumns(tree::Value targets,
                           std::optional<size_t> column_count,
                           const std::vector<tree::Value>& rows,
                           WriteUse& write);

 private:
  std::vector<absl::string_view> ListImplicitColumns(
      const TableUse& table, std::optional<size_t> column_count);
  const Field* FindWritableField(absl::string_view name, const TableUse& table,
                                 Action action);
  void CheckAssignment(const Field& field,
                       const std::vector<tree::Value>& values, Action action,
                       WriteUse& write);

  ResolverContext& context_;
  ExpressionResolver& expressions_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_RESOLVER_TRAVERSAL_ASSIGNMENT_RESOLVER_H_
