#include "policy-service/approval/row_count.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "policy-service/approval/cascade_count.h"
#include "policy-service/effects/cascade_sql.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/modes.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {
namespace {

using executor::v1::Plan;
using enum executor::v1::StatementPurpose;

constexpr char kUnreadableRowsReason[] =
    "the role may change rows that it may not read";
constexpr char kEarlierWriteReason[] =
    "a count cannot see the call's earlier writes";

// Without a key, a row is identified by all of its stored values.
Fields ListIdentifyingFields(const Entity& entity) {
  Fields fields = entity.key;
  if (!fields.empty()) return fields;
  for (const Field& field : entity.fields) {
    if (!field.column->is_computed()) fields.push_back(&field);
  }
  return fields;
}

class RowCountPlanner {
 public:
  RowCountPlanner(const ToolCall& call, const Plan& plan,
                  const WriteSummary& summary, WriteStatements& writes)
      : call_(call), writes_(writes), plan_(plan), summary_(summary) {
    row_count_.set_total_limit(call.GetMaxAffectedRows());
    row_count_.set_limit(plan_.commit_guards().has_row_limit_error()
                             ? plan_.commit_guards().max_changed_rows()
                             : row_count_.total_limit());
  }

  RowCountPlan Build() && {
    if (summary_.access_set.query_class() == QueryClass::kLifecycle)
      row_count_.set_unknown_reason("a routine decides");
    auto write = writes_.begin();
    for (int i = 0;
         i < plan_.statements_size() && row_count_.unknown_reason().empty();
         ++i) {
      if (write != writes_.end() && write->index() == i) {
        row_count_.set_unknown_reason(AddWrite(*write++));
      } else if (plan_.statements(i).purpose() ==
                 STATEMENT_PURPOSE_TRUNCATED_ROW_COUNT) {
        row_count_.set_unknown_reason(AddTruncation(plan_.statements(i)));
      }
    }
    if (!row_count_.unknown_reason().empty()) {
      row_count_.clear_plan();
      result_.counted_write = nullptr;
    }
    result_.has_uncounted_cascades =
        std::ranges::any_of(writes_, [&](const WriteStatement& other_write) {
          return &other_write != result_.counted_write &&
                 !other_write.cascades().edges().empty();
        });
    if (row_count_.has_plan()) FinishPlan();
    return std::move(result_);
  }

 private:
  // AddWrite() and AddTruncation() return the reason why the rows cannot be
  // counted, or an empty string.

  std::string AddWrite(WriteStatement& write) {
    const bool follows_write = write_count_++ > 0;
    const WriteText& text = write.text();
    row_count_.set_is_upper_bound(row_count_.is_upper_bound() ||
                                  text.has_on_conflict);
    if (write.index() + 1 < plan_.statements_size() &&
        plan_.statements(write.index() + 1).purpose() ==
            STATEMENT_PURPOSE_ROW_COUNT) {
      return "a write is nested in another statement";
    }
    if (text.listed_row_count.has_value()) {
      row_count_.set_listed_row_count(row_count_.listed_row_count() +
                                      *text.listed_row_count);
      return "";
    }
    if (!text.unknown_reason.empty()) return text.unknown_reason;
    if (follows_write) return kEarlierWriteReason;
    if (!summary_.may_count) return kUnreadableRowsReason;
    result_.counted_write = &write;
    AddRead(write.MakeAuxiliaryStatement(STATEMENT_PURPOSE_ROW_COUNT),
            BuildCountQuery(text.BuildSelect(""), row_count_.limit()));
    return "";
  }

  std::string AddTruncation(const Statement& statement) {
    if (!summary_.may_count) return kUnreadableRowsReason;
    if (write_count_++ > truncation_count_++) return kEarlierWriteReason;
    *row_count_.mutable_plan()->add_statements() = statement;
    return "";
  }

  void AddRead(Statement statement, const std::string& query) {
    SetQuery(query, statement);
    *row_count_.mutable_plan()->add_statements() = std::move(statement);
  }

  void FinishPlan() {
    Plan& count_plan = *row_count_.mutable_plan();
    *count_plan.mutable_session() = plan_.session();
    *count_plan.mutable_limits() = plan_.limits();
    count_plan.mutable_limits()->clear_row_limit();
    count_plan.set_runs_user_code(true);
    count_plan.mutable_result_spec()->set_format(
        executor::v1::RESULT_FORMAT_ROWS);
    row_count_.set_counted_statement_count(count_plan.statements_size());
    const WriteStatement* write = result_.counted_write;
    if (write == nullptr) return;
    if (!write->text().selects_existing_rows()) return AddValueHashes(*write);
    AddCascades(*write);
    if (write_count_ == 1) AddTableSize(write->target());
    AddKeyHashes(*write);
  }

  void AddCascades(const WriteStatement& write) {
    CascadeCountPlan cascades = PlanCascadeCount(call_, write);
    result_.has_uncounted_cascades |= !cascades.is_complete;
    result_.cascades = std::move(cascades.counted_cascades);
    if (result_.cascades.empty()) return;
    for (const CountedCascade& cascade : result_.cascades)
      *row_count_.add_cascades() = cascade.description;
    *row_count_.mutable_plan()->add_statements() =
        std::move(cascades.statement);
    DisableJit(*row_count_.mutable_plan()->mutable_session());
  }

  void AddTableSize(const Entity& table) {
    const Access* read_access = table.FindAccess(call_.role(), Action::kRead);
    if (read_access == nullptr) return;
    Statement statement;
    statement.set_purpose(STATEMENT_PURPOSE_ROW_COUNT);
    const absl::StatusOr<std::string> rule =
        BuildRowRuleSql(*read_access, call_.claims(), statement);
    if (!rule.ok()) return;
    AddRead(std::move(statement),
            BuildCountQuery(
                absl::StrCat("SELECT FROM ", BuildObjectNameSql(table), " t",
                             rule->empty() ? "" : " WHERE ", *rule),
                row_count_.limit()));
    row_count_.set_whole_table_label(
        rule->empty() && !table.relation->has_row_security()
            ? "the whole table"
            : "all of the table that the role sees");
  }

  void AddKeyHashes(const WriteStatement& write) {
    std::vector<std::string> columns;
    for (const Field* field : ListIdentifyingFields(write.target())) {
      columns.push_back(BuildStoredColumnSql(write.text().alias, *field));
      result_.is_key_stored &= write.target().relation->kind() != "v";
    }
    if (!columns.empty()) AddHashes(write, absl::StrJoin(columns, ", "));
  }

  // The rows of INSERT ... SELECT are identified by their values, unless a view
  // or function may compute them from the time.
  void AddValueHashes(const WriteStatement& write) {
    if (!write.text().has_repeatable_values ||
        std::ranges::any_of(summary_.access_set.entities(),
                            [](const Entity* entity) {
                              return entity->relation == nullptr ||
                                     entity->relation->kind() == "v";
                            }))
      return;
    result_.is_key_stored = false;
    AddHashes(write, "t.*");
  }

  void AddHashes(const WriteStatement& write, absl::string_view columns) {
    result_.key_hash_sql =
        absl::StrCat("pg_catalog.hashtextextended(ROW(", columns,
                     R"sql()::pg_catalog.text COLLATE pg_catalog."C", 0))sql");
    AddRead(write.MakeAuxiliaryStatement(STATEMENT_PURPOSE_KEY_HASHES),
            absl::StrCat("SELECT * FROM (",
                         write.text().BuildSelect(result_.key_hash_sql),
                         "LIMIT ", kMaxBoundKeyCount + 1, ") t"));
  }

  const ToolCall& call_;
  WriteStatements& writes_;
  const Plan& plan_;
  const WriteSummary& summary_;
  RowCountPlan result_;
  v1::RowCount& row_count_ = result_.row_count;
  int write_count_ = 0;
  int truncation_count_ = 0;
};

}  // namespace

RowCountPlan PlanRowCount(const ToolCall& call, const Plan& plan,
                          const WriteSummary& summary,
                          WriteStatements& writes) {
  return RowCountPlanner(call, plan, summary, writes).Build();
}

}  // namespace postern::policy
