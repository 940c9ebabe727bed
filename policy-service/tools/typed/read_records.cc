#include "policy-service/tools/typed/read_records.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/results/failure.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/tools/typed/selection.h"
#include "policy-service/tools/typed/sort_order.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {
namespace {

absl::StatusOr<const Field*> FindSelectedField(const Target& target,
                                               absl::string_view name) {
  const Fields& fields = target.access.fields;
  if (const Field* field = FindField(fields, name)) return field;
  const auto case_insensitive_match =
      std::ranges::find_if(fields, [&](const Field* field) {
        return absl::EqualsIgnoreCase(field->name, name);
      });
  return case_insensitive_match != fields.end()
             ? *case_insensitive_match
             : target.FindField(name, "select");
}

absl::StatusOr<Fields> ParseSelectList(absl::string_view select,
                                       const Target& target) {
  select = absl::StripAsciiWhitespace(select);
  if (select.empty() || select == "*") return target.access.fields;
  Fields fields;
  do {
    std::string name;
    if (absl::string_view remaining = select;
        absl::StartsWith(remaining, "\"") || absl::StartsWith(remaining, "'")) {
      name = ConsumeQuotedText(remaining).value_or("");
      if (!name.empty()) select = remaining;
    }
    const absl::string_view unquoted_text = select.substr(0, select.find(','));
    absl::StrAppend(&name, absl::StripAsciiWhitespace(unquoted_text));
    select = absl::StripLeadingAsciiWhitespace(
        select.substr(std::min(unquoted_text.size() + 1, select.size())));
    ASSIGN_OR_RETURN(const Field* field, FindSelectedField(target, name));
    if (std::ranges::count(fields, field) == 0) fields.push_back(field);
  } while (!select.empty());
  return fields;
}

// Returns " FROM ..." for the rows from `page_start` on. `suffix` is the ORDER
// BY and LIMIT clauses.
std::string BuildFromSql(const Selection& selection, const SortOrder& order,
                         Fields fields, const v1::Cursor& page_start,
                         const std::string& suffix, Statement& statement) {
  if (page_start.sort_key().empty()) return selection.BuildFromWhereSql();
  std::vector<std::string> ranges =
      order.BuildKeysetConditions(page_start, statement);
  if (ranges.size() == 1)
    return selection.BuildFromWhereSql(ranges.front(), order.fields());
  for (const Field* field : order.fields()) {
    if (std::ranges::count(fields, field) == 0) fields.push_back(field);
  }
  const std::string columns =
      absl::StrJoin(fields, ", ", [](std::string* out, const Field* field) {
        *out += BuildStoredColumnSql("t", *field);
      });
  for (std::string& range : ranges) {
    range = absl::StrCat("(SELECT ", columns,
                         selection.BuildFromWhereSql(range, order.fields()),
                         suffix, ")");
  }
  return absl::StrCat(" FROM (", absl::StrJoin(ranges, " UNION ALL "), ") t");
}

absl::StatusOr<DatabasePlan> BuildReadPlan(const ToolCall& call,
                                           CallFacts& facts) {
  ASSIGN_OR_RETURN(const Target target, FindTarget(call, Action::kRead, facts));
  ASSIGN_OR_RETURN(DatabasePlan planned, StartTypedPlan(call, target, facts));
  executor::v1::Plan& plan = planned.plan;
  ASSIGN_OR_RETURN(const Fields fields,
                   ParseSelectList(call.GetStringArgument("select"), target));
  ASSIGN_OR_RETURN(const SortOrder order,
                   SortOrder::FromCall(call, target, fields));
  ASSIGN_OR_RETURN(const int64_t page_size, GetPageSize(call));
  const std::string order_by = order.BuildOrderBySql();
  ASSIGN_OR_RETURN(v1::Cursor page_start, GetPageStart(call, order_by));
  if (const auto& key = call.request().cursor().sort_key();
      !key.empty() && std::cmp_not_equal(key.size(), order.fields().size()))
    return MakeRefusal(
        "BadRequest",
        "\"after\" does not fit this order. Read the first page again.");
  Statement& statement = AddStatement("SELECT", plan);
  ASSIGN_OR_RETURN(const Selection selection,
                   Selection::FromCall(call, target, statement));

  std::vector<std::string> columns;
  columns.reserve(fields.size() + order.fields().size());
  for (const Field* field : fields)
    columns.push_back(AddOutputColumn(*field, statement));
  // Fetch one extra row to detect whether another page follows.
  std::string suffix = absl::StrCat(order_by, " LIMIT ", page_size + 1);
  if (order.uses_keyset()) {
    for (const Field* field : order.fields())
      columns.push_back(BuildRoundTripSql(BuildFieldSql(*field),
                                          field->column->type_oid(),
                                          *target.entity.catalog));
    statement.set_sort_key_column_count(order.fields().size());
    if (!target.entity.has_primary_key) {
      *plan.mutable_commit_guards()->mutable_check_violation_error() =
          MakeFailure("BadRequest",
                      "The page would end between two records with the same "
                      "key, and the next page would skip one. Use a larger "
                      "\"first\". An operator must give the entity key-fields "
                      "that are unique.");
    }
  } else {
    suffix += " OFFSET " +
              BindParameter(absl::StrCat(page_start.offset()), "", statement);
  }
  statement.set_sql(absl::StrCat(
      "SELECT ", absl::StrJoin(columns, ", "),
      BuildFromSql(selection, order, fields, page_start, suffix, statement),
      suffix));
  plan.mutable_limits()->set_row_limit(page_size);
  selection.SetExecutionHints(plan);
  planned.slots = selection.slots();
  SetRecordsReply(executor::v1::RECORDS_LAYOUT_LIST, "The records were read.",
                  plan);
  planned.page_start = std::move(page_start);
  return planned;
}

}  // namespace

PlannedCall PlanReadRecords(const ToolCall& call) {
  return PlanWithFacts(call, BuildReadPlan);
}

}  // namespace postern::policy
