#include "policy-service/sql/rewriter/write_clauses.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/modes.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/sql/analysis/leakproof_analysis.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/parse_tree_walker.h"
#include "policy-service/sql/rewriter/rewrite_context.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

using tree::IsPresent;

constexpr char kUnsupportedStatementReason[] =
    "only a plain INSERT, UPDATE or DELETE can be counted beforehand";

bool MayCallSetReturningFunction(const StatementFacts& facts,
                                 const CatalogIndex& catalog) {
  return std::ranges::any_of(facts.functions, [&](const FunctionCall& call) {
    return std::ranges::any_of(catalog.FindFunctions(call.name),
                               &pg::Function::returns_set);
  });
}

// Returns true if `node`, of the type `kind`, can evaluate to the current time.
bool ReadsClock(std::string_view kind, tree::Value node) {
  static const auto& kFunctionPattern =
      *new RE2("age|now|(transaction|statement)_timestamp");
  static const auto& kInputPattern =
      *new RE2(R"((?i)\s*(now|today|tomorrow|yesterday)[\s\d:.+-]*)");
  if (kind == "SQLValueFunction")
    return absl::StrContains(tree::GetStringView(node["op"]), "TIME") ||
           tree::GetStringView(node["op"]) == "SVFOP_CURRENT_DATE";
  if (kind == "FuncCall")
    return RE2::FullMatch(std::string(tree::GetLastString(node["funcname"])),
                          kFunctionPattern);
  return kind == "A_Const" &&
         RE2::FullMatch(tree::GetString(node["sval"]["sval"]), kInputPattern);
}

// Returns true if a value in `node`, outside WHERE, can depend on the time.
bool MayDependOnTime(tree::Value node) {
  if (tree::Object object; node.get(object) == simdjson::SUCCESS) {
    for (const auto [key, child] : object) {
      const tree::Value value = tree::ToValue(child);
      if (key != "whereClause" &&
          (ReadsClock(key, value) || MayDependOnTime(value)))
        return true;
    }
  }
  return std::ranges::any_of(tree::GetElements(node), MayDependOnTime,
                             tree::ToValue);
}

class ClauseRenderer {
 public:
  ClauseRenderer(const StatementFacts& facts, const WriteUse& write,
                 const SqlText& text)
      : facts_(facts),
        write_(write),
        text_(text),
        node_(write.node),
        entity_(*write.target->entity) {}

  WriteText Render() && {
    const auto [first_index, name_end_index] =
        GetRangeVarTokens(text_, write_.target->range);
    target_end_index_ = name_end_index;
    if (IsPresent(node_["relation"]["alias"]))
      target_end_index_ += text_.MatchesToken(name_end_index, "as") ? 2 : 1;
    clauses_.with_clause =
        text_.Render(0, first_index - (write_.kind == "UpdateStmt" ? 1 : 2));
    const bool is_insert = write_.kind == "InsertStmt";
    is_insert ? RenderInsert() : RenderUpdateOrDelete();
    if (clauses_.listed_row_count.has_value()) return std::move(clauses_);

    const StatementFacts selection =
        WalkClauses(node_, {"withClause", "selectStmt", "fromClause",
                            "usingClause", "whereClause"});
    if (clauses_.from_clause.empty() ||
        selection.query_class != QueryClass::kSelect) {
      clauses_.unknown_reason = kUnsupportedStatementReason;
    } else if (MayCallVolatileFunction(selection, *entity_.catalog)) {
      clauses_.unknown_reason = "a volatile function chooses them";
    } else if (is_insert) {
      clauses_.has_repeatable_values = !MayDependOnTime(node_["withClause"]) &&
                                       !MayDependOnTime(node_["selectStmt"]);
    } else {
      clauses_.alias = write_.target->sql_alias;
    }
    return std::move(clauses_);
  }

 private:
  // Leaves `from_clause` empty if no SELECT can give the rows.
  void RenderInsert() {
    const tree::Value conflict = node_["onConflictClause"];
    clauses_.has_on_conflict = IsPresent(conflict);
    const tree::Value source = node_["selectStmt"]["SelectStmt"];
    if (!IsPresent(source)) {
      clauses_.listed_row_count = 1;
      return;
    }
    const size_t values_row_count =
        tree::GetElements(source["valuesLists"]).size();
    // In a VALUES list of one row, a function can return a set.
    const bool may_expand =
        values_row_count == 1 &&
        MayCallSetReturningFunction(facts_, *entity_.catalog);
    if (values_row_count > 0 && !may_expand &&
        !IsPresent(source["limitCount"]) && !IsPresent(source["limitOffset"])) {
      clauses_.listed_row_count = values_row_count;
      return;
    }
    size_t first_index = IsPresent(node_["cols"])
                             ? text_.FindToken(target_end_index_ + 1, {}) + 1
                             : target_end_index_;
    if (text_.MatchesToken(first_index, "overriding")) first_index += 3;
    const size_t end = IsPresent(conflict)
                           ? text_.GetTokenIndex(tree::GetLocation(conflict))
                           : text_.FindToken(first_index, {"returning", ";"});
    if (!may_expand) {
      clauses_.from_clause =
          absl::StrCat("FROM (", text_.Render(first_index, end), "\n) t");
    } else if (text_.MatchesToken(first_index, "values") &&
               text_.FindToken(first_index + 2, {"default"}) + 1 == end) {
      clauses_.from_clause = absl::StrCat(
          "FROM (SELECT ", text_.Render(first_index + 2, end - 1), "\n) t");
    }
  }

  void RenderUpdateOrDelete() {
    const size_t end = text_.FindToken(target_end_index_, {"returning", ";"});
    const size_t where_index =
        std::min(text_.FindToken(target_end_index_, {"where"}), end);
    size_t from_list_index =
        text_.FindToken(target_end_index_, {"from", "using"});
    while (text_.MatchesToken(from_list_index - 1, "distinct"))
      from_list_index = text_.FindToken(from_list_index + 1, {"from"});
    clauses_.before_where = text_.Render(0, where_index);
    clauses_.condition =
        where_index < end
            ? text_.RenderAfter(where_index, end)
            : text_.FindAddedClause(end, "WHERE").value_or("true");
    const std::optional<std::string> returning =
        text_.FindAddedClause(end, "RETURNING");
    clauses_.after_where =
        absl::StrCat(returning.has_value() ? "RETURNING " + *returning : "",
                     text_.Render(end, text_.size()));
    // The target is schema-qualified, since a WITH query of the same name would
    // shadow it in a SELECT. EXISTS replaces the join, which would return a row
    // once per match.
    const bool has_alias =
        IsPresent(node_["relation"]["alias"]) || write_.target->is_restricted;
    clauses_.from_clause = absl::StrCat(
        "FROM ", IsPresent(node_["relation"]["inh"]) ? "" : "ONLY ",
        BuildObjectNameSql(entity_),
        has_alias ? " AS " + write_.target->sql_alias : "", "\nWHERE ",
        from_list_index < where_index
            ? absl::StrCat("EXISTS (SELECT FROM ",
                           text_.Render(from_list_index + 1, where_index),
                           "\nWHERE ", clauses_.condition, "\n)")
            : clauses_.condition);
    if (from_list_index >= where_index) RenderAssignments(where_index);
  }

  void RenderAssignments(size_t end) {
    const std::vector<tree::Element> targets =
        tree::GetElements(node_["targetList"]);
    if (MayCallVolatileFunction(facts_, *entity_.catalog) ||
        std::ranges::any_of(targets, [](tree::Element target) {
          return IsPresent(target["ResTarget"]["val"]["MultiAssignRef"]);
        })) {
      return;
    }
    for (const tree::Element item : std::views::reverse(targets)) {
      const tree::Value target = item["ResTarget"];
      const size_t name_index = text_.GetTokenIndex(tree::GetLocation(target));
      if (text_.MatchesToken(name_index + 1, "=") &&
          !IsPresent(target["val"]["SetToDefault"]))
        clauses_.assignments[tree::GetString(target["name"])] =
            text_.RenderAfter(name_index + 1, end);
      end = name_index - 1;
    }
  }

  const StatementFacts& facts_;
  const WriteUse& write_;
  const SqlText& text_;
  const tree::Element node_;
  const Entity& entity_;
  size_t target_end_index_ = 0;  // The token after the target and its alias.
  WriteText clauses_;
};

}  // namespace

WriteText RenderWriteClauses(const StatementFacts& facts,
                             const ResolvedStatement& resolved,
                             const SqlText& text) {
  const auto write =
      std::ranges::find(resolved.writes, false, &WriteUse::is_nested);
  if (write == resolved.writes.end() || write->kind == "MergeStmt" ||
      facts.is_explain)
    return {.unknown_reason = kUnsupportedStatementReason};
  return ClauseRenderer(facts, *write, text).Render();
}

}  // namespace postern::policy
