#include "policy-service/approval/binding.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/unicode_escape.h"
#include "common/results/error_markers.h"
#include "common/results/failure.h"
#include "policy-service/approval/cascade_count.h"
#include "policy-service/approval/row_count.h"
#include "policy-service/effects/cascade_graph.h"
#include "policy-service/effects/cascade_sql.h"
#include "policy-service/effects/write_statement.h"
#include "policy-service/model/statement_sql.h"

namespace postern::policy {
namespace {

using executor::v1::STATEMENT_PURPOSE_GUARD;

// The rows are selected again in the write's own transaction, since a trigger
// can hide them from the command tag.
void BindRows(const RowCountPlan& count_plan,
              const v1::ApprovedEffect& approved_effect) {
  WriteStatement& write = *count_plan.counted_write;
  const WriteText& text = write.text();
  const uint64_t row_count = approved_effect.counts(0);
  const bool binds_keys =
      !count_plan.key_hash_sql.empty() &&
      approved_effect.key_hashes_size() <= kMaxBoundKeyCount;
  const auto build_key_condition = [&](Statement& statement) {
    return absl::StrCat(
        count_plan.key_hash_sql, " = ANY (",
        BindParameter(
            absl::StrCat("{", absl::StrJoin(approved_effect.key_hashes(), ","),
                         "}"),
            "", statement),
        "::pg_catalog.int8[])");
  };
  Statement guard = write.MakeAuxiliaryStatement(STATEMENT_PURPOSE_GUARD);
  // A count above the limit is a lower bound, so it is not enforced.
  const std::string count_condition =
      row_count > count_plan.row_count.limit()
          ? "true"
          : absl::StrCat("pg_catalog.count(*) <= ", row_count);
  SetQuery(
      absl::StrCat(
          "SELECT ",
          BuildAssertionSql(
              count_condition +
              " AND pg_catalog.bool_and(is_approved) IS NOT FALSE"),
          " FROM (",
          text.BuildSelect(binds_keys ? build_key_condition(guard) : "true"),
          "LIMIT ", row_count + 1, ") t (is_approved)"),
      guard);
  *guard.mutable_guard_failure() = MakeFailure(
      "BadRequest",
      absl::StrCat(
          "The write now matches other rows than the ", row_count,
          " that were approved. Nothing was changed. Send it again for "
          "a new approval, or name the rows by their keys."));
  write.AddBefore(std::move(guard));
  // Excludes a row that is inserted between the guard and the write.
  if (binds_keys && count_plan.is_key_stored) {
    write.statement().set_sql(
        text.BuildNarrowedWrite(build_key_condition(write.statement())));
  }
}

void BindCascades(const RowCountPlan& count_plan,
                  const v1::ApprovedEffect& approved_effect,
                  executor::v1::SessionContext& session) {
  WriteStatement& write = *count_plan.counted_write;
  std::vector<ChangeLimit> limits;
  for (size_t i = 0; i < count_plan.cascades.size(); ++i) {
    const auto& [target, description] = count_plan.cascades[i];
    if (description.is_lower_bound()) continue;
    const TableAction& root = write.cascades().nodes().front().change;
    const std::vector<uint32_t> root_oids =
        ListStorageOids(*root.relation, write.catalog());
    const std::vector<uint32_t> oids =
        ListStorageOids(*target.relation, write.catalog());
    const bool includes_root =
        root.action == target.action &&
        std::ranges::find_first_of(oids, root_oids) != oids.end();
    const uint64_t row_count = approved_effect.counts(static_cast<int>(i) + 1);
    const Failure failure = MakeFailure(
        "BadRequest",
        absl::StrCat(
            "Foreign keys would change more rows than the ", row_count,
            " that were approved (",
            EscapeInvisibleCharacters(description.label(), " "),
            "). Nothing was changed. Send it again for a new approval, "
            "or change the referring rows first."));
    if (!write.MayTriggerChange(*target.relation)) {
      limits.push_back(
          {target,
           absl::StrCat(row_count +
                        (includes_root ? approved_effect.counts(0) : 0)),
           failure});
      continue;
    }
    // The counters would include the trigger's rows, so the count is repeated.
    Statement guard = count_plan.row_count.plan().statements(1);
    guard.set_purpose(STATEMENT_PURPOSE_GUARD);
    guard.set_sql("SELECT " +
                  BuildAssertionSql(absl::StrCat("(ARRAY(", guard.sql(), "))[",
                                                 i + 1, "] <= ", row_count)));
    *guard.mutable_guard_failure() = failure;
    write.AddBefore(std::move(guard));
    DisableJit(session);
  }
  if (limits.empty()) return;
  Statement baseline_statement;
  baseline_statement.set_purpose(STATEMENT_PURPOSE_GUARD);
  baseline_statement.set_sql("SELECT " +
                             AddChangeLimits("approved_rows", limits, write));
  write.AddBefore(std::move(baseline_statement));
}

}  // namespace

void BindToApproval(const RowCountPlan& count_plan,
                    const v1::ApprovedEffect& approved_effect,
                    executor::v1::SessionContext& session) {
  if (count_plan.counted_write == nullptr ||
      std::cmp_less_equal(approved_effect.counts_size(),
                          count_plan.cascades.size())) {
    return;
  }
  BindRows(count_plan, approved_effect);
  BindCascades(count_plan, approved_effect, session);
}

}  // namespace postern::policy
