#include "policy-service/sql/rewriter/write_rewriter.h"

#include <pg_query.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/substitute.h"
#include "common/base/quoted_text.h"
#include "common/config/config.h"
#include "common/results/error_markers.h"
#include "common/results/failure.h"
#include "policy-service/model/field.h"
#include "policy-service/model/masked_text.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/resolver/resolved_statement.h"
#include "policy-service/sql/resolver/view_guard.h"
#include "policy-service/sql/rewriter/rewrite_context.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;
using tree::IsPresent;
using enum Action;

// The first version in which MERGE has RETURNING.
constexpr uint32_t kMergeReturningVersion = 170000;

std::string DefaultToTrue(const std::string& rule) {
  return rule.empty() ? "true" : rule;
}

// Either condition may be empty.
std::string JoinWithAnd(const std::string& first, const std::string& second) {
  return absl::StrCat(first, first.empty() || second.empty() ? "" : " AND ",
                      second);
}

// Follows PostgreSQL's row security semantics: if a write references columns of
// its target, the read policy also applies.
class WriteRewriter {
 public:
  WriteRewriter(const WriteUse& write, RewriteContext& rewrite_context)
      : write_(write),
        target_(*write.target),
        rewrite_context_(rewrite_context),
        text_(rewrite_context.text()) {
    after_target_index_ = GetRangeVarTokens(text_, target_.range).second;
    end_index_ = text_.FindToken(after_target_index_, {";"});
    const tree::Value first_output =
        write.node["returningList"].at(0)["ResTarget"];
    returning_index_ =
        IsPresent(first_output)
            ? text_.GetTokenIndex(tree::GetLocation(first_output)) - 1
            : end_index_;
  }

  void Rewrite() {
    SetTargetAlias();
    std::string check;
    if (write_.kind == "InsertStmt") {
      check = RewriteInsert();
    } else if (write_.kind == "MergeStmt") {
      check = RewriteMerge();
    } else {
      const std::string rule = BuildRowRuleSql({kRead, kUpdate, kDelete});
      if (!rule.empty() || rewrite_context_.ExposesViewRows(target_))
        RestrictWhere(rule);
      if (write_.kind == "UpdateStmt") check = rule;
    }
    for (const auto& [field, mask] : write_.masked_fields)
      check = JoinWithAnd(
          check, RenderIsNotMaskedText(
                     mask, BuildStoredColumnSql(target_.sql_alias, *field)));
    if (write_.is_nested) return InjectCheckIntoReturning(check);
    if (check.empty()) return;
    returning_index_ == end_index_
        ? text_.AddClause(end_index_, "RETURNING", BuildAssertionSql(check))
        : text_.InsertBefore(end_index_, ", " + BuildAssertionSql(check));
    rewrite_context_.statement().set_has_check_column(true);
  }

 private:
  std::string BuildRowRuleSql(const config::Actions& actions) {
    return rewrite_context_.BuildRowRuleSql(target_, actions,
                                            target_.sql_alias);
  }

  std::string BuildViewGuard(const Fields& tested_fields) {
    const absl::StatusOr<std::string> guard =
        RenderViewGuard(*target_.entity, target_.sql_alias, tested_fields);
    rewrite_context_.RecordError(guard.status());
    return guard.value_or("false");
  }

  void SetTargetAlias() {
    const size_t start = after_target_index_;
    if (IsPresent(target_.range["alias"]))
      after_target_index_ += text_.MatchesToken(start, "as") ? 2 : 1;
    if (!target_.is_restricted) return;
    const std::string alias = "AS " + target_.sql_alias;
    start == after_target_index_
        ? text_.InsertBefore(start, alias)
        : text_.Replace(start, after_target_index_, alias);
  }

  void RestrictWhere(const std::string& rule) {
    const size_t where_index =
        text_.FindToken(after_target_index_, {"where", "returning", ";"});
    if (!IsPresent(write_.node["whereClause"]))
      return text_.AddClause(returning_index_, "WHERE", DefaultToTrue(rule));
    RestrictCondition(write_.node["whereClause"], where_index + 1,
                      returning_index_, rule, rewrite_context_.exposes_all());
  }

  // The tokens [`first`, `end`) are `condition`. Wraps each conjunct that could
  // raise an error on a hidden row so that it is evaluated after `rule`, which
  // may be empty, and after a view's filter.
  void RestrictCondition(tree::Value condition, size_t first, size_t end,
                         const std::string& rule,
                         bool guards_unrelated_conjuncts) {
    absl::flat_hash_map<const DataFlowNode*, const Column*> columns;
    for (const Column& column : target_.columns)
      columns[column.flow_node] = &column;
    std::map<size_t, bool> is_exposed_by_token;  // Keyed by token index.
    Fields tested_fields;
    for (const auto& [location, flow_node] : target_.references) {
      const size_t token = text_.GetTokenIndex(location);
      if (token < first || token >= end) continue;
      const Column& column = *columns.at(flow_node);
      is_exposed_by_token[token] |= rewrite_context_.IsExposed(column);
      if (std::ranges::count(tested_fields, column.field) == 0)
        tested_fields.push_back(column.field);
    }
    const std::string guard =
        JoinWithAnd(rule, rewrite_context_.ExposesViewRows(target_)
                              ? BuildViewGuard(tested_fields)
                              : "");
    const bool is_conjunction =
        GetStringView(condition["BoolExpr"]["boolop"]) == "AND_EXPR";
    bool has_guarded_conjunct = false;
    text_.InsertBefore(first, "(");
    for (size_t start = first; start < end;) {
      const size_t stop_index =
          is_conjunction ? FindConjunctEnd(start, end) : end;
      const auto references_begin = is_exposed_by_token.lower_bound(start);
      const auto references_end = is_exposed_by_token.lower_bound(stop_index);
      if (references_begin == references_end
              ? guards_unrelated_conjuncts
              : std::any_of(
                    references_begin, references_end,
                    [](const auto& reference) { return reference.second; })) {
        text_.InsertBefore(start, absl::StrCat("CASE WHEN ", guard, " THEN"));
        text_.InsertBefore(stop_index, "END");
        has_guarded_conjunct = true;
      }
      start = stop_index + 1;
    }
    text_.InsertBefore(
        end,
        ") AND " + DefaultToTrue(has_guarded_conjunct
                                     ? RewriteContext::AppendFilters(
                                           rule, target_, target_.sql_alias)
                                     : rule));
  }

  size_t FindConjunctEnd(size_t start, size_t end) const {
    int open_between_count = 0;
    for (size_t i = text_.FindToken(start, {"and", "between"}); i < end;
         i = text_.FindToken(i + 1, {"and", "between"})) {
      open_between_count += text_.MatchesToken(i, "between") ? 1 : -1;
      if (open_between_count < 0) return i;
    }
    return end;
  }

  // RewriteInsert() and RewriteMerge() return the condition that each written
  // row must satisfy.
  std::string RewriteInsert() {
    std::string insert_check = write_.sequence_key == nullptr
                                   ? BuildRowRuleSql({kCreate, kRead})
                                   : "false";
    const tree::Value conflict = write_.node["onConflictClause"];
    if (!target_.actions.contains(kUpdate)) return insert_check;
    std::string update_check = BuildRowRuleSql({kUpdate, kRead});
    if (insert_check.empty() && update_check.empty() &&
        !target_.is_protected_view)
      return "";

    // The conflicting row may be one that a view filters out.
    Fields all_fields;
    for (const Field& field : target_.entity->fields)
      all_fields.push_back(&field);
    const std::string visibility_check =
        target_.is_protected_view ? BuildViewGuard(all_fields) : "";
    const std::string guard = BuildAssertionSql(absl::StrCat(
        DefaultToTrue(JoinWithAnd(update_check, visibility_check)), " AND ",
        DefaultToTrue(rewrite_context_.BuildRowRuleSql(
            target_, {kCreate, kRead}, "excluded"))));
    // In a plain table, xmax distinguishes an updated row from an inserted row.
    // In a partitioned table the update sets a flag, unless a BEFORE trigger
    // could skip the update.
    const pg::Relation& relation = *target_.entity->relation;
    const bool uses_update_flag =
        insert_check != update_check && relation.kind() == "p" &&
        std::ranges::none_of(
            rewrite_context_.role_context().catalog.GetInheritanceTree(
                relation),
            &pg::Relation::has_before_trigger);
    const std::string flag_setting =
        absl::StrCat("'postern.updated_", write_.write_index, "'");
    const std::string guard_suffix = absl::StrCat(
        "THEN ",
        uses_update_flag ? absl::StrCat("pg_catalog.set_config(", flag_setting,
                                        ", 'yes', true) IS NOT NULL")
                         : "true",
        " END END");
    const std::string guard_prefix =
        absl::StrCat("CASE WHEN ", guard, " THEN CASE WHEN");
    if (IsPresent(conflict["whereClause"])) {
      const size_t do_index = text_.FindToken(
          text_.GetTokenIndex(tree::GetLocation(conflict)), {"do"});
      text_.InsertBefore(text_.FindToken(do_index, {"where"}) + 1,
                         guard_prefix);
    } else {
      text_.InsertBefore(returning_index_,
                         absl::StrCat("WHERE ", guard_prefix, " true"));
    }
    text_.InsertBefore(returning_index_, guard_suffix);
    if (insert_check == update_check) return insert_check;
    if (!uses_update_flag && relation.kind() != "r")
      return absl::StrCat(DefaultToTrue(insert_check), " AND ",
                          DefaultToTrue(update_check));
    const std::string is_updated_sql =
        uses_update_flag
            ? absl::Substitute(
                  "CASE WHEN pg_catalog.current_setting($0, true) = 'yes' THEN "
                  "pg_catalog.set_config($0, '', true) IS NOT NULL END",
                  flag_setting)
            : absl::StrCat("NOT ", target_.sql_alias, ".xmax = 0");
    return absl::StrCat("CASE WHEN ", is_updated_sql, " THEN ",
                        DefaultToTrue(update_check), " ELSE ",
                        DefaultToTrue(insert_check), " END");
  }

  std::string RewriteMerge() {
    const bool has_rule =
        HasRowRule(target_, rewrite_context_.role_context().role);
    if ((has_rule || !write_.masked_fields.empty()) &&
        std::min<uint32_t>(PG_VERSION_NUM, rewrite_context_.role_context()
                                               .catalog.catalog()
                                               .server_version()) <
            kMergeReturningVersion) {
      rewrite_context_.RecordError(ToStatus(MakeFailure(
          "PermissionDenied",
          absl::StrCat(has_rule ? "Under a row rule"
                                : "To set a masked column to an expression",
                       ", MERGE needs PostgreSQL 17, in the "
                       "database and in this build of the gateway. "
                       "Use INSERT ... ON CONFLICT, or UPDATE and DELETE."))));
    }
    const size_t first_when_index =
        text_.FindToken(after_target_index_, {"when"});
    const std::vector<Element> branches =
        GetElements(write_.node["mergeWhenClauses"]);
    if (const std::string visibility_check = BuildRowRuleSql({kRead});
        !visibility_check.empty() ||
        rewrite_context_.ExposesViewRows(target_)) {
      size_t on_index = text_.FindToken(
          after_target_index_, {"on"});  // Earlier ONs are the source's.
      while (text_.FindToken(on_index + 1, {"on", "when"}) < first_when_index)
        on_index = text_.FindToken(on_index + 1, {"on"});
      RestrictCondition(
          write_.node["joinCondition"], on_index + 1, first_when_index,
          visibility_check,
          rewrite_context_.exposes_all() ||
              std::ranges::any_of(branches, IsNotMatchedBySource));
    }
    size_t when_index = first_when_index;

    for (const Element branch : branches) {
      const size_t then_index = text_.FindToken(when_index, {"then"});
      GuardBranch(branch, when_index, then_index);
      when_index = text_.FindToken(then_index, {"when"});
    }
    const std::string insert_check = returning_index_ == end_index_
                                         ? BuildRowRuleSql({kCreate})
                                         : BuildRowRuleSql({kCreate, kRead});
    const std::string update_check = BuildRowRuleSql({kUpdate, kRead});
    if (insert_check.empty() && update_check.empty()) return "";
    return absl::StrCat("CASE merge_action() WHEN 'INSERT' THEN ",
                        DefaultToTrue(insert_check), " WHEN 'UPDATE' THEN ",
                        DefaultToTrue(update_check), " ELSE true END");
  }

  static bool IsNotMatchedBySource(Element branch) {
    return GetStringView(branch["MergeWhenClause"]["matchKind"]) ==
           "MERGE_WHEN_NOT_MATCHED_BY_SOURCE";
  }

  // A hidden row matches no source row, so a WHEN NOT MATCHED BY SOURCE branch
  // must skip it.
  void GuardBranch(Element branch, size_t when_index, size_t then_index) {
    const std::string visibility_check =
        IsNotMatchedBySource(branch) ? BuildRowRuleSql({kRead}) : "";
    const std::string permission_check =
        text_.MatchesToken(then_index + 1, "update")
            ? BuildRowRuleSql({kUpdate})
        : text_.MatchesToken(then_index + 1, "delete")
            ? BuildRowRuleSql({kDelete})
            : "";
    if (visibility_check.empty() && permission_check.empty()) return;
    const std::string guard_prefix = absl::StrCat(
        "CASE WHEN ", DefaultToTrue(visibility_check), " THEN CASE WHEN");
    if (IsPresent(branch["MergeWhenClause"]["condition"])) {
      text_.InsertBefore(text_.FindToken(when_index, {"and"}) + 1,
                         guard_prefix);
    } else {
      text_.InsertBefore(then_index,
                         absl::StrCat("AND ", guard_prefix, " true"));
    }
    text_.InsertBefore(
        then_index,
        absl::StrCat("THEN ",
                     BuildAssertionSql(DefaultToTrue(permission_check)),
                     " END END"));
  }

  // Evaluates `check` and counts the row inside the first RETURNING column,
  // since an additional column of a nested write would be visible to the outer
  // query.
  void InjectCheckIntoReturning(const std::string& check) {
    const std::string side_effect_sql = absl::StrCat(
        check.empty() ? "" : BuildAssertionSql(check) + " AND ",
        "pg_catalog.set_config('postern.changed_rows', (", kChangeCountSql,
        " + 1)::pg_catalog.text, true) IS NOT NULL");
    if (returning_index_ == end_index_)
      return text_.AddClause(end_index_, "RETURNING", side_effect_sql);
    const std::string case_prefix =
        absl::StrCat("CASE WHEN NOT (", side_effect_sql, ") THEN NULL ELSE ");
    const std::string case_suffix =
        " END AS " + QuoteIdentifier(write_.first_output_name);
    if (write_.first_star_rewrite != nullptr) {
      std::string& first = write_.first_star_rewrite->expressions[0];
      first = absl::StrCat(case_prefix, first, case_suffix);
      return;
    }
    const size_t stop_index = text_.FindToken(returning_index_, {","});
    text_.InsertBefore(returning_index_ + 1, case_prefix);
    if (!IsPresent(write_.node["returningList"].at(0)["ResTarget"]["name"]))
      return text_.InsertBefore(stop_index, case_suffix);
    text_.Replace(text_.MatchesToken(stop_index - 2, "as") ? stop_index - 2
                                                           : stop_index - 1,
                  stop_index, case_suffix);
  }

  const WriteUse& write_;
  const TableUse& target_;
  RewriteContext& rewrite_context_;
  SqlText& text_;
  // Token indexes: the token after the target, RETURNING (or the end if
  // absent), and the end of the statement.
  size_t after_target_index_;
  size_t returning_index_;
  size_t end_index_;
};

}  // namespace

void RewriteWrite(const WriteUse& write, RewriteContext& rewrite_context) {
  WriteRewriter(write, rewrite_context).Rewrite();
}

}  // namespace postern::policy
