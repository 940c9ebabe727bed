#include "policy-service/sql/parser/parse_tree_walker.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/config/config.h"
#include "policy-service/model/modes.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetString;
using tree::GetUint64;
using tree::IsPresent;
using tree::Object;
using tree::ToName;
using tree::Value;

// The JSON wraps a node as {"Kind": {fields}} where a field can hold several
// kinds, and gives the bare fields elsewhere.
bool IsNodeKind(std::string_view key) {
  return absl::ascii_isupper(key.front());
}

// Returns true if a node of `kind` needs only a traversal of its fields.
bool IsPlainKind(std::string_view kind) {
  static const auto& kPlainKinds = *new absl::flat_hash_set<std::string_view>{
      "A_ArrayExpr", "A_Const", "A_Indirection", "ColumnRef", "CommonTableExpr",
      "RangeFunction", "RangeVar", "A_Indices", "A_Star", "Alias", "BitString",
      "BoolExpr", "Boolean", "BooleanTest", "CaseWhen", "CoalesceExpr",
      "ColumnDef", "Float", "FuncCall", "GroupingFunc", "GroupingSet",
      "IndexElem", "Integer", "List", "MinMaxExpr", "MultiAssignRef",
      "NamedArgExpr", "NullTest", "RangeSubselect", "RangeTableFunc",
      "RangeTableFuncCol", "ResTarget", "RowExpr", "SQLValueFunction",
      "SelectStmt", "SetToDefault", "SortBy", "String", "TypeName", "WindowDef",
      "XmlExpr", "XmlSerialize",
      // From PostgreSQL 16 and 17.
      "JsonArgument", "JsonArrayAgg", "JsonArrayConstructor",
      "JsonArrayQueryConstructor", "JsonFuncExpr", "JsonIsPredicate",
      "JsonKeyValue", "JsonObjectAgg", "JsonObjectConstructor", "JsonParseExpr",
      "JsonScalarExpr", "JsonSerializeExpr", "JsonTable", "JsonTableColumn",
      "JsonValueExpr", "MergeSupportFunc"};
  return kPlainKinds.contains(kind);
}

bool IsOptionEnabled(Value argument) {
  if (IsPresent(argument["Integer"]))
    return IsPresent(argument["Integer"]["ival"]);
  const std::string option_value = GetString(argument["String"]["sval"]);
  return !absl::EqualsIgnoreCase(option_value, "false") &&
         !absl::EqualsIgnoreCase(option_value, "off");
}

class ParseTreeWalker {
 public:
  StatementFacts Walk(Object statement) && {
    const auto [kind, body] = *statement.begin();
    const bool has_returning = IsPresent(body["returningList"]);
    facts_.returns_rows = has_returning || kind == "SelectStmt" ||
                          kind == "CallStmt" || kind == "ExplainStmt" ||
                          kind == "VariableShowStmt";
    for (const Element output : GetElements(body["targetList"])) {
      if (kind == "SelectStmt")
        RecordOutputOnlyCall(output["ResTarget"]["val"]);
    }
    VisitNode(kind, body);
    if (kind == "SelectStmt") facts_.command_tag_prefix = "SELECT";
    if (has_returning) {
      facts_.command_tag_prefix =
          absl::AsciiStrToUpper(std::string(kind.substr(0, kind.find("Stmt"))));
      if (kind == "InsertStmt") facts_.command_tag_prefix += " 0";
    }
    if (has_modifying_cte_) facts_.command_tag_prefix.clear();
    return std::move(facts_);
  }

  StatementFacts WalkFields(Element node,
                            std::initializer_list<const char*> field_names) && {
    for (const char* name : field_names) {
      if (IsPresent(node[name])) Visit(node[name].value());
    }
    return std::move(facts_);
  }

 private:
  void RaiseQueryClass(QueryClass query_class) {
    facts_.query_class =
        GetMorePrivilegedClass(facts_.query_class, query_class);
  }

  void RecordOutputOnlyCall(Value expression) {
    if (IsPresent(expression["FuncCall"]))
      output_only_calls_.insert(GetUint64(expression["FuncCall"]["location"]));
  }

  void VisitCast(Object cast) {
    if (ToName(cast["typeName"]["names"]).ToString() == "text")
      RecordOutputOnlyCall(cast["arg"]);
    VisitFields(cast);
  }

  // PostgreSQL's error for a collation would disclose whether its schema
  // exists.
  void VisitCollate(Object collate) {
    const std::string schema = ToName(collate["collname"]).schema;
    if (!schema.empty() && schema != "pg_catalog" && schema != "public")
      MarkUnknown("QualifiedCollation");
    VisitFields(collate);
  }

  void MarkUnknown(std::string_view kind) {
    if (facts_.unknown_node.empty()) facts_.unknown_node = kind;
    RaiseQueryClass(QueryClass::kUnknown);
  }

  void Visit(Element element) {
    if (Object object; element.get(object) == simdjson::SUCCESS) {
      VisitFields(object);
    } else if (simdjson::dom::array list;
               element.get(list) == simdjson::SUCCESS) {
      for (const Element item : list) Visit(item);
    }
  }

  // Detects names by their field key, so that wrapped and unwrapped nodes are
  // handled alike.
  void VisitFields(Object node,
                   std::initializer_list<std::string_view> skipped_keys = {}) {
    for (const auto [key, value] : node) {
      if (std::ranges::find(skipped_keys, key) != skipped_keys.end()) continue;
      if (IsNodeKind(key)) {
        VisitNode(key, value);
      } else if (key == "funcname") {
        facts_.functions.push_back(
            {ToName(node[key]), GetElements(node["args"]).size(),
             output_only_calls_.contains(GetUint64(node["location"]))});
      } else if (key == "names") {
        facts_.types.push_back(ToName(node[key]));
      } else if (key == "operName" || key == "useOp") {
        facts_.operators.push_back(ToName(node[key]));
      } else if (key == "intoClause") {
        MarkUnknown("SelectIntoStmt");
      } else if (key == "ctequery") {
        has_modifying_cte_ |= !IsPresent(value["SelectStmt"]);
        Visit(value);
      } else {
        Visit(value);
      }
    }
  }

  void VisitNode(std::string_view kind, Object node) {
    using Handler = void (ParseTreeWalker::*)(Object);
    static const auto& kHandlers =
        *new absl::flat_hash_map<std::string_view, Handler>{
            {"A_Expr", &ParseTreeWalker::VisitOperator},
            {"CallStmt", &ParseTreeWalker::VisitCall},
            {"CaseExpr", &ParseTreeWalker::VisitImplicitEquality},
            {"CollateClause", &ParseTreeWalker::VisitCollate},

            {"DeleteStmt", &ParseTreeWalker::VisitDelete},
            {"ExplainStmt", &ParseTreeWalker::VisitExplain},
            {"InsertStmt", &ParseTreeWalker::VisitMutation},
            {"JoinExpr", &ParseTreeWalker::VisitImplicitEquality},
            // A read-only transaction cannot lock rows.
            {"LockingClause", &ParseTreeWalker::VisitMutation},
            {"MergeStmt", &ParseTreeWalker::VisitMutation},
            {"MergeWhenClause", &ParseTreeWalker::VisitMergeBranch},
            {"ParamRef", &ParseTreeWalker::VisitPlaceholder},

            {"RangeTableSample", &ParseTreeWalker::VisitSample},

            {"SubLink", &ParseTreeWalker::VisitImplicitEquality},
            {"TruncateStmt", &ParseTreeWalker::VisitDelete},
            {"TypeCast", &ParseTreeWalker::VisitCast},
            {"UpdateStmt", &ParseTreeWalker::VisitMutation},
            {"VariableShowStmt", &ParseTreeWalker::VisitShow}};
    if (const auto it = kHandlers.find(kind); it != kHandlers.end()) {
      (this->*it->second)(node);
    } else if (IsPlainKind(kind)) {
      VisitFields(node);
    } else {
      MarkUnknown(kind);
    }
  }

  void VisitMutation(Object node) {
    RaiseQueryClass(QueryClass::kMutationCreate);
    VisitFields(node);
  }

  void VisitDelete(Object node) {
    RaiseQueryClass(QueryClass::kMutationDelete);
    VisitFields(node);
  }

  void VisitMergeBranch(Object branch) {
    GetString(branch["commandType"]) == "CMD_DELETE" ? VisitDelete(branch)
                                                     : VisitFields(branch);
  }

  void VisitCall(Object call) {
    RaiseQueryClass(QueryClass::kLifecycle);
    VisitFields(call);
  }

  void VisitExplain(Object explain) {
    facts_.is_explain = true;
    facts_.executes = std::ranges::any_of(
        GetElements(explain["options"]), [](Element option) {
          return GetString(option["DefElem"]["defname"]) == "analyze" &&
                 IsOptionEnabled(option["DefElem"]["arg"]);
        });
    VisitFields(explain, {"options"});
    if (!facts_.executes && facts_.query_class != QueryClass::kUnknown) {
      facts_.query_class = QueryClass::kSelect;
    }
  }

  void VisitShow(Object show) {
    facts_.show_setting_name = GetString(show["name"]);
  }

  void VisitPlaceholder(Object /*unused*/) { facts_.has_placeholder = true; }

  void VisitOperator(Object expression) {
    if (absl::StrContains(GetString(expression["kind"]), "BETWEEN")) {
      for (const char* symbol : {"<", "<=", ">", ">="}) {
        facts_.operators.push_back({.name = symbol});
      }
    } else {
      facts_.operators.push_back(ToName(expression["name"]));
    }
    VisitFields(expression, {"name"});
  }

  // CASE x WHEN, JOIN USING and IN (SELECT) look up "=" by name.
  void VisitImplicitEquality(Object node) {
    facts_.operators.push_back({.name = "="});
    VisitFields(node);
  }

  void VisitSample(Object sample) {
    const std::string method = ToName(sample["method"]).ToString();
    if (method != "system" && method != "bernoulli") {
      MarkUnknown("TablesampleMethod");
    }
    VisitFields(sample);
  }

  StatementFacts facts_;

  absl::flat_hash_set<uint64_t> output_only_calls_;  // Node locations.
  bool has_modifying_cte_ = false;
};

}  // namespace

StatementFacts WalkStatement(const Element& raw_statement,
                             const std::string& sql) {
  const size_t start = GetUint64(raw_statement["stmt_location"]);
  StatementFacts facts;
  try {
    facts = ParseTreeWalker().Walk(raw_statement["stmt"]);
    facts.tree = raw_statement["stmt"];
    facts.offset = start;
  } catch (const simdjson::simdjson_error&) {
    facts.query_class = QueryClass::kUnknown;
    facts.unknown_node = "UnreadableStmt";
  }
  const size_t length = GetUint64(raw_statement["stmt_len"]);
  facts.text = sql.substr(start, length == 0 ? std::string::npos : length);
  return facts;
}

StatementFacts WalkClauses(const Element& node,
                           std::initializer_list<const char*> field_names) {
  return ParseTreeWalker().WalkFields(node, field_names);
}

}  // namespace postern::policy
