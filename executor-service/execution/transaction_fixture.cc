#include "executor-service/execution/transaction_fixture.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/results/failure.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/execution/fake_database.h"
#include "executor-service/execution/transaction.h"

namespace postern::executor {
namespace {

constexpr uint32_t kTableOid = 20000;

std::shared_ptr<const Schema> MakeSchema() {
  v1::Catalog catalog;
  catalog.mutable_session()->set_has_iso_date_style(true);
  catalog.mutable_session()->set_has_exact_float_output(true);
  catalog.add_types()->set_oid(kTextOid);
  v1::Relation& table = *catalog.add_relations();
  table.set_oid(kTableOid);
  table.set_schema("public");
  table.set_name("item");
  table.set_kind("r");
  table.set_trigger_checksum(42);
  return std::make_shared<const Schema>(std::move(catalog));
}

v1::Plan MakePlan(const char* sql, v1::ResultFormat format) {
  v1::Plan plan;
  plan.add_statements()->set_sql(sql);
  plan.mutable_limits()->set_timeout_ms(1000);
  plan.mutable_limits()->set_byte_limit(64 << 10);
  plan.mutable_result_spec()->set_format(format);
  return plan;
}

}  // namespace

v1::Plan MakeReadPlan() {
  v1::Plan plan = MakePlan(kReadSql, v1::RESULT_FORMAT_ROWS);
  plan.mutable_statements(0)->set_returns_rows(true);
  plan.mutable_statements(0)->set_command_tag_prefix("SELECT");
  return plan;
}

v1::Plan MakeWritePlan() {
  v1::Plan plan = MakePlan(kWriteSql, v1::RESULT_FORMAT_MUTATION);
  plan.set_is_write(true);
  plan.mutable_commit_guards()->add_changed_table_oids(kTableOid);
  return plan;
}

v1::Plan MakeBoundedWritePlan() {
  v1::Plan plan = MakeWritePlan();
  plan.mutable_commit_guards()->set_is_row_count_bounded(true);
  return plan;
}

v1::Plan MakeTrackedWritePlan() {
  v1::Plan plan = MakeWritePlan();
  plan.set_runs_user_code(true);
  v1::ChangeTracking& tracking =
      *plan.mutable_commit_guards()->mutable_change_tracking();
  tracking.set_max_row_count(10);
  *tracking.mutable_row_limit_failure() = MakeFailure("TotalRowLimit", "");
  return plan;
}

FakeResponse MakeCountersResponse(int updated_row_count) {
  return {
      {"oid", "inserted", "updated", "deleted"},
      {{absl::StrCat(kTableOid), "0", absl::StrCat(updated_row_count), "0"}}};
}

TransactionFixture::TransactionFixture() {
  database.responses[kReadSql] = {{{"name"}, {{"a"}, {"b"}}, "SELECT 2"}};
  database.responses[kWriteSql] = {{.command_tag = "UPDATE 2"}};
  database.responses[kFinalStateKey] = {{{"id"}, {{"7 00"}}}};
  database.responses[kCountersKey] = {MakeCountersResponse(100),
                                      MakeCountersResponse(105)};
}

std::shared_ptr<Transaction> TransactionFixture::CreateTransaction(
    v1::Plan plan, bool is_catalog_stale) {
  return std::make_shared<Transaction>(
      clock, database, MakeSchema(), std::move(plan), is_catalog_stale,
      [this](const v1::Result& result) { results.push_back(result); });
}

v1::Result TransactionFixture::RunPlan(v1::Plan plan, bool is_catalog_stale) {
  const std::shared_ptr<Transaction> transaction =
      CreateTransaction(std::move(plan), is_catalog_stale);
  database.on_cancel = [transaction] { transaction->Cancel(); };
  transaction->Run();
  clock.Advance(absl::Minutes(1));
  database.on_cancel = nullptr;
  return results.at(0);
}

void TransactionFixture::InjectFault(const v1::Plan& plan,
                                     absl::string_view prefix, Fault fault) {
  // A trial run finds the index of the step, after the faults set so far.
  TransactionFixture trial;
  trial.database.responses = database.responses;
  trial.database.faults = database.faults;
  trial.RunPlan(plan);
  const std::vector<std::string>& steps = trial.database.history().steps;
  size_t index =
      database.faults.empty() ? 0 : database.faults.rbegin()->first + 1;
  while (!absl::StartsWith(steps.at(index), prefix)) ++index;
  database.faults[index] = fault;
}

}  // namespace postern::executor
