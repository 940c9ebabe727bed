#ifndef POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_FACTS_H_
#define POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_FACTS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "common/config/config.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/modes.h"
#include "policy-service/sql/parser/parse_tree.h"

// The syntactic properties of a statement, before name resolution.
namespace postern::policy {

struct FunctionCall {
  SqlName name;
  size_t argument_count = 0;
  // True if the result is returned directly to the caller or cast to text.
  bool is_output_only = false;
};

struct StatementFacts {
  std::string text;
  size_t offset = 0;  // Byte offset of `text` in the payload.
  tree::Element tree;
  // Determined by syntax only; a call of a volatile routine raises the class
  // later.
  QueryClass query_class = QueryClass::kSelect;
  // If `query_class` is kUnknown, the kind of the unsupported parse node.
  std::string unknown_node;
  bool returns_rows = false;
  // See Statement.command_tag_prefix in executor.proto.
  std::string command_tag_prefix;
  bool is_explain = false;
  // False for EXPLAIN without ANALYZE.
  bool executes = true;
  bool has_placeholder = false;
  std::string show_setting_name;
  std::vector<FunctionCall> functions;
  std::vector<SqlName> operators;
  std::vector<SqlName> types;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_PARSER_SQL_FACTS_H_
