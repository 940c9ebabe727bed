#include "policy-service/redaction/secret_flow.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/redaction/payload_names.h"
#include "policy-service/redaction/query_tree.h"
#include "policy-service/redaction/secret_index.h"
#include "policy-service/redaction/secret_keys.h"
#include "policy-service/redaction/secret_marker.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"
#include "policy-service/sql/parser/sql_parser.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;

using Names = std::vector<absl::string_view>;

// Returns true for a node that computes one value from several operands.
bool IsMultiOperandExpression(absl::string_view kind) {
  static constexpr absl::string_view kKinds[] = {
      "A_ArrayExpr", "A_Expr",  "A_Indirection", "CaseExpr", "CoalesceExpr",
      "MinMaxExpr",  "RowExpr", "FuncCall",      "SubLink",  "XmlExpr"};
  return std::ranges::count(kKinds, kind) > 0;
}

// Reports each flow of a value in the statements to a SecretMarker, until the
// marker's sets of names reach a fixed point.
class FlowAnalysis {
 public:
  FlowAnalysis(const SecretIndex& index, SecretMarker& marker)
      : index_(index), marker_(marker) {}

  void Run(const ParsedSql& parsed) {
    for (size_t name_count = SIZE_MAX; name_count != marker_.CountNames();) {
      name_count = marker_.CountNames();
      for (const StatementFacts& statement : parsed.statements)
        Visit("", statement.tree, /*is_operand=*/false);
    }
  }

 private:
  void Visit(absl::string_view key, Element node, bool is_operand) {
    if (!marker_.ConsumeStep(key, node)) return;
    if (IsValueBoundary(key, node)) {
      is_operand = false;
    } else if (!is_operand && IsMultiOperandExpression(key)) {
      is_operand = true;
      if (marker_.HasSecret(key, node)) marker_.MarkSecret(key, node);
    }
    VisitNode(key, node);
    VisitChildren(node, [&](auto... child) { Visit(child..., is_operand); });
  }

  void VisitNode(absl::string_view key, Element node) {
    if (key == "A_Const") {
      marker_.RedactConstant(node);
    } else if (key == "FuncCall" || key == "funccall") {
      VisitCall(node);
    } else if (key == "SelectStmt") {
      VisitQuery(node, {}, /*is_derived_table=*/false);
    } else if (key == "CommonTableExpr") {
      VisitQuery(tree::UnwrapNode(node["ctequery"].value()).second,
                 GetNames(node["aliascolnames"]), /*is_derived_table=*/true);
    } else if (key == "RangeSubselect") {
      VisitQuery(tree::UnwrapNode(node["subquery"].value()).second,
                 GetNames(node["alias"]["colnames"]),
                 /*is_derived_table=*/true);
    } else if (key == "RangeFunction" || key == "RangeTableFunc") {
      VisitTableFunction(node);
    } else if (key == "RangeVar" || key == "JoinExpr") {
      marker_.MarkColumnAliases(GetNames(node["alias"]["colnames"]));
    } else if (key == "UpdateStmt" || key == "onConflictClause") {
      VisitAssignments(node["targetList"]);
    } else if (key == "InsertStmt" && IsPresent(node["selectStmt"])) {
      VisitInsert(node["relation"].value(), node["cols"],
                  GetQueryOutput(node["selectStmt"]["SelectStmt"].value()));
    } else if (key == "MergeStmt") {
      for (const Element item : GetElements(node["mergeWhenClauses"])) {
        const tree::Value clause = item["MergeWhenClause"];
        QueryOutput row;
        row.AddRow(GetElements(clause["values"]));
        row.columns.empty()
            ? VisitAssignments(clause["targetList"])
            : VisitInsert(node["relation"].value(), clause["targetList"], row);
      }
    }
  }

  void VisitCall(Element call) {
    const SqlName name = tree::ToName(call["funcname"]);
    const std::vector<Element> arguments = GetElements(call["args"]);
    std::vector<const pg::Function*> overloads;
    for (const auto& [provider, catalog] : index_.policy().catalogs()) {
      for (const pg::Function* routine : catalog.FindFunctions(name))
        overloads.push_back(routine);
    }
    for (int i = 0; i < std::ssize(arguments); ++i) {
      const absl::string_view argument_name =
          GetStringView(arguments[i]["NamedArgExpr"]["name"]);
      const auto is_secret_parameter = [&](const pg::Function* routine) {
        const auto& argument_names = routine->argument_names();
        const auto it = std::ranges::find(argument_names, argument_name);
        return index_.IsSecretParameter(
            *routine, argument_name.empty() ? i
                      : it == argument_names.end()
                          ? routine->argument_oids_size()
                          : static_cast<int>(it - argument_names.begin()));
      };
      if (overloads.empty() || IsSecretKey(argument_name) ||
          std::ranges::any_of(overloads, is_secret_parameter) ||
          (i % 2 == 1 && absl::EndsWith(name.name, "build_object") &&
           marker_.HasSecretKeyConstant(arguments[i - 1])))
        marker_.MarkSecret("", arguments[i]);
    }
  }

  // `aliases` rename the first columns of `query`.
  void VisitQuery(Element query, const Names& aliases, bool is_derived_table) {
    const QueryOutput output = GetQueryOutput(query);
    const bool is_source = is_derived_table && marker_.IsSource("*");
    const bool is_ambiguous = !output.has_exact_positions &&
                              (!aliases.empty() || IsPresent(query["larg"]));
    Names names = is_ambiguous ? aliases : Names();
    std::vector<Element> values;
    for (size_t i = 0; i < output.columns.size(); ++i) {
      const OutputColumn& column = output.columns[i];
      const std::string default_name = absl::StrCat("column", i + 1);
      names.push_back(i < aliases.size() ? aliases[i] : column.name);
      values.insert(values.end(), column.values.begin(), column.values.end());
      if (is_ambiguous && i + 1 < output.columns.size()) continue;
      marker_.MarkOutputColumn(std::exchange(names, {}),
                               std::exchange(values, {}),
                               is_source || marker_.IsSource(default_name));
    }
  }

  void VisitTableFunction(Element node) {
    Names names = GetNames(node["alias"]["colnames"]);
    for (const Element column : GetElements(node["coldeflist"]))
      names.push_back(GetStringView(column["ColumnDef"]["colname"]));
    names.push_back(GetStringView(node["alias"]["aliasname"]));
    // The function may return additional columns of any name.
    marker_.MarkOutputColumn(names, {node}, /*is_source=*/marker_.HasSources());
  }

  void VisitAssignments(tree::Value targets) {
    for (const Element item : GetElements(targets)) {
      const tree::Value target = item["ResTarget"];
      if (!IsPresent(target["val"]) || !marker_.IsSecretTarget(target))
        continue;
      const tree::Value tuple = target["val"]["MultiAssignRef"];
      QueryOutput row;
      if (tree::Value query =
              tuple["source"]["SubLink"]["subselect"]["SelectStmt"];
          IsPresent(query)) {
        row = GetQueryOutput(query.value());
      } else {
        row.AddRow(GetElements(tuple["source"]["RowExpr"]["args"]));
      }
      IsPresent(tuple) && row.has_exact_positions&& row.columns.size() ==
                              tree::GetUint64(tuple["ncolumns"])
          ? marker_.MarkAllSecret(
                row.columns[tree::GetUint64(tuple["colno"]) - 1].values)
          : marker_.MarkSecret("", target["val"].value());
    }
  }

  void VisitInsert(Element table, tree::Value targets,
                   const QueryOutput& rows) {
    std::vector<bool> is_secret;
    for (const Element item : GetElements(targets))
      is_secret.push_back(marker_.IsSecretTarget(item["ResTarget"]));
    if (!is_secret.empty()) return MarkInsertedColumns(is_secret, rows);
    for (const pg::Relation* relation :
         FindRelations(index_, tree::GetRangeVarName(table))) {
      is_secret.clear();
      for (const pg::Column& column : relation->columns())
        is_secret.push_back(marker_.IsSecretOrSource(column.name()));
      MarkInsertedColumns(is_secret, rows);
    }
  }

  void MarkInsertedColumns(const std::vector<bool>& is_secret,
                           const QueryOutput& rows) {
    if (std::count(is_secret.begin(), is_secret.end(), true) == 0) return;
    // With too few or too many values, the caller may have meant any position.
    const bool is_aligned =
        rows.has_exact_positions && rows.columns.size() == is_secret.size();
    for (size_t i = 0; i < rows.columns.size(); ++i) {
      if (!is_aligned || is_secret[i])
        marker_.MarkAllSecret(rows.columns[i].values);
    }
  }

  const SecretIndex& index_;
  SecretMarker& marker_;
};

}  // namespace

std::optional<TokenReplacements> FindSecretConstants(
    const SecretIndex& index, const std::string& hash_key,
    const std::string& sql, const ParsedSql& parsed) {
  std::optional<PayloadNames> names = CollectPayloadNames(index, parsed);
  if (!names.has_value()) return std::nullopt;
  SecretMarker marker(hash_key, sql, *std::move(names));
  FlowAnalysis(index, marker).Run(parsed);
  return std::move(marker).TakeReplacements();
}

}  // namespace postern::policy
