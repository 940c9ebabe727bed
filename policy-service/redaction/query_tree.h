#ifndef POSTERN_POLICY_SERVICE_REDACTION_QUERY_TREE_H_
#define POSTERN_POLICY_SERVICE_REDACTION_QUERY_TREE_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "policy-service/sql/parser/parse_tree.h"

// Structural queries on a parse tree that need no catalog.
namespace postern::policy {

// `key` is a node's kind, such as "FuncCall", a field's name, such as
// "whereClause", or empty for an item of a list.
using NodeVisitor =
    absl::FunctionRef<void(absl::string_view key, tree::Element node)>;

// Calls `visit` for each object or array directly inside `node`.
void VisitChildren(tree::Element node, NodeVisitor visit);

// Returns true if the values inside `node` do not flow into the value of the
// expression around it, as with a subquery's WHERE clause.
bool IsValueBoundary(absl::string_view key, tree::Element node);

// Returns the texts of a list of String nodes.
std::vector<absl::string_view> GetNames(tree::Value list);

// Returns the string constants in `node`, through casts, arrays and subscripts.
std::vector<absl::string_view> GetStringConstants(tree::Element node);

struct OutputColumn {
  absl::string_view name;  // Empty for "*" and for an unknown name.
  // One expression for each row of VALUES and each arm of a set operation.
  std::vector<tree::Element> values;
};

struct QueryOutput {
  std::vector<OutputColumn> columns;
  // False if a "*" or a row of different length makes column positions
  // ambiguous.
  bool has_exact_positions = true;

  void AddRow(const std::vector<tree::Element>& values);
};

// `query` holds the fields of a SELECT, or of a write with RETURNING.
QueryOutput GetQueryOutput(tree::Element query);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_REDACTION_QUERY_TREE_H_
