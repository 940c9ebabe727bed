// Runs generated writes through the gateway, and directly on a reference
// database whose triggers record each changed row. The recorded changes predict
// whether the gateway commits, and the counts in its approval prompt and
// result. The whole database is compared after each write.
//
// ORACLE_CASES sets the number of cases, and ORACLE_SEED the first seed.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "common/json/json.h"
#include "gtest/gtest.h"
#include "tests/oracle/effects/effects_schema.h"
#include "tests/oracle/random_generator.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

using Rule = EffectsSchema::Rule;
using Table = EffectsSchema::Table;

constexpr int kCasesPerSchema = 200;

struct Write {
  const Table* table;
  std::string sql_command;
  std::string tool = "run_mutation_query";
  Json arguments;
  // The same write, with the row rule in its WHERE.
  std::string native_sql;
  bool is_nested = false;
};

std::string GenerateCondition(RandomGenerator& rng) {
  const int number = 1 + rng.NextInt(EffectsSchema::kRowCount);
  return absl::Substitute(
      rng.PickString({"id = $0", "id IN ($0, $0 + 2)", "id > $0",
                      "at::date = '2026-03-0$1'", "at < '2026-03-0$1 06:00'",
                      "extract(hour FROM at) < $0",
                      "date_trunc('day', at) = '2026-03-0$1' AND id <= $0"}),
      number, 6 + rng.NextInt(4));
}

Write GenerateInsert(const Table& table, RandomGenerator& rng) {
  Write write{&table, "INSERT"};
  const int id = 100 + rng.NextInt(5);
  const int tenant = rng.SampleBernoulli(80) ? 1 : 2;
  const std::string time = absl::StrCat("2026-03-08 0", rng.NextInt(10), ":30");
  const bool uses_values_list = rng.SampleBernoulli(60);
  write.native_sql = absl::Substitute(
      uses_values_list
          ? "INSERT INTO $0 (id, tenant, code, at) VALUES ($1, $2, $1, '$3')"
          : "INSERT INTO $0 (id, tenant, code, at) SELECT $1 + n, $2, $1 + n, "
            "'$3' FROM generate_series(1, $4) n",
      table.name, id, tenant, time, 1 + rng.NextInt(12));
  write.arguments = {{"sql", write.native_sql}};
  if (uses_values_list && rng.SampleBernoulli(50)) {
    write.tool = "create_record";
    write.arguments = {
        {"entity", table.name},
        {"data", {{"id", id}, {"tenant", tenant}, {"code", id}, {"at", time}}}};
  }
  return write;
}

Write GenerateWrite(const std::vector<const Table*>& tables,
                    RandomGenerator& rng) {
  const Table& table = *rng.PickElement(tables);
  if (rng.SampleBernoulli(table.routes_inserts ? 50 : 10))
    return GenerateInsert(table, rng);
  Write write{&table, rng.SampleBernoulli(60) ? "DELETE" : "UPDATE"};
  const bool is_typed = rng.SampleBernoulli(25);
  const int id = 1 + rng.NextInt(EffectsSchema::kRowCount);
  const std::string condition =
      is_typed ? absl::StrCat("id = ", id) : GenerateCondition(rng);
  const std::string assignment =
      is_typed ? "code = 77"
               : rng.PickString({"code = code + 100", "code = code + 100",
                                 "note = at::date", "local_time = at",
                                 "at = at + interval '1 day'"});
  const std::string sql = absl::StrCat(
      write.sql_command == "DELETE"
          ? "DELETE FROM " + table.name
          : absl::StrCat("UPDATE ", table.name, " SET ", assignment),
      " WHERE ", condition);
  write.native_sql =
      sql + (table.rule == Rule::kOwnTenant ? " AND tenant = 1" : "");
  write.is_nested = !is_typed && rng.SampleBernoulli(10);
  write.arguments = {
      {"sql", write.is_nested
                  ? absl::StrCat("WITH w AS (", sql, " RETURNING id) TABLE w")
                  : sql}};
  if (is_typed) {
    write.tool =
        write.sql_command == "DELETE" ? "delete_record" : "update_record";
    write.arguments = {{"entity", table.name}, {"keys", {{"id", id}}}};
    if (write.sql_command == "UPDATE") write.arguments["fields"]["code"] = 77;
  }
  return write;
}

// The effect of a write on the reference database.
struct NativeEffect {
  bool has_failed = false;
  int direct_row_count = 0;
  Json changes = Json::array();  // The rows of oracle.changes.
  std::string contents;
};

// Returns the reason why the gateway must not commit, or an empty string.
std::string PredictRefusal(const EffectsSchema& schema, const Write& write,
                           const NativeEffect& effect) {
  if (effect.has_failed) return "database error";
  if (write.tool != "run_mutation_query" && effect.changes.empty())
    return "no record";
  if (write.sql_command == "INSERT" && write.table->rule == Rule::kOwnTenant) {
    if (write.table->routes_inserts) return "routed under a row rule";
    if (std::ranges::any_of(effect.changes, [](const Json& change) {
          return change["new_tenant"] == 2;
        }))
      return "row rule";
  }
  for (const Json& change : effect.changes) {
    const auto table = std::ranges::find(schema.tables(),
                                         ToText(change["name"]), &Table::name);
    // Directly changed rows satisfy the write's rule, so a violating row was
    // changed by a foreign key action.
    if (table != schema.tables().end() && !table->allows_cascade &&
        (table->rule == Rule::kReadOnly ||
         (table->rule == Rule::kOwnTenant && change["old_tenant"] == 2)))
      return "cascade outside the rules";
  }
  return std::ssize(effect.changes) > schema.max_affected_rows()
             ? "over the row limit"
             : "";
}

class EffectsOracleTest : public testing::Test {
 protected:
  NativeEffect RunNatively(const EffectsSchema& schema, const Write& write) {
    NativeEffect effect;
    reference_database_.Run(
        absl::StrCat("BEGIN; SET LOCAL TimeZone = '", schema.time_zone(), "'"));
    try {
      effect.direct_row_count = static_cast<int>(
          reference_database_.QueryRows(write.native_sql + " RETURNING id")
              .size());
      effect.changes = reference_database_.QueryRows(
          "SET CONSTRAINTS ALL IMMEDIATE; TABLE oracle.changes");
      effect.contents = reference_database_.Run(EffectsSchema::kContentsSql);
    } catch (const std::runtime_error&) {
      effect.has_failed = true;
    }
    reference_database_.Run("ROLLBACK");
    return effect;
  }

  // Checks that each exact deleted-row count in `prompt` matches `effect`.
  void CheckApprovalPrompt(const std::string& prompt, const Write& write,
                           const NativeEffect& effect) {
    for (const std::string table : {"t0", "t1", "t2", "t3"}) {
      const std::string label = "delete in public." + table + ", rows: ";
      const size_t offset = prompt.find(label);
      if (offset == std::string::npos ||
          !absl::ascii_isdigit(prompt[offset + label.size()]))
        continue;
      const auto deleted_count =
          std::ranges::count_if(effect.changes, [&](const Json& change) {
            return change["name"] == table && change["operation"] == "DELETE";
          });
      EXPECT_EQ(std::stoi(prompt.substr(offset + label.size())),
                deleted_count -
                    (table == write.table->name ? effect.direct_row_count : 0))
          << prompt;
      ++case_counts_["cascade shown in an approval prompt"];
    }
  }

  void CompareWrite(const EffectsSchema& schema, const McpClient& client,
                    const Write& write) {
    const NativeEffect effect = RunNatively(schema, write);
    const ToolReply first_reply = client.Call(write.tool, write.arguments);
    const ToolReply reply =
        first_reply.is_approval_prompt()
            ? client.RespondToApproval(write.tool, write.arguments, first_reply)
            : first_reply;
    const std::string contents = database_.Run(EffectsSchema::kContentsSql);
    if (contents != original_contents_)
      database_.Run(EffectsSchema::kRestoreSql);
    if (reply.ok()) database_.Run(EffectsSchema::kReorderSql);

    std::string refusal = PredictRefusal(schema, write, effect);
    // The documented limit: under a row rule, a nested write is not traced.
    if (refusal.empty() && write.is_nested &&
        (absl::StrContains(reply.text(), "cannot be checked for this form") ||
         absl::StrContains(reply.text(), "cannot check it"))) {
      refusal = "nested write not traced";
    }
    EXPECT_EQ(reply.ok(), refusal.empty()) << refusal << "\n"
                                           << reply.text() << "\n"
                                           << effect.changes;
    EXPECT_EQ(contents, refusal.empty() ? effect.contents : original_contents_);
    if (!refusal.empty() || !reply.ok())
      return void(++case_counts_["refused: " + refusal]);

    const int indirect_count =
        static_cast<int>(effect.changes.size()) - effect.direct_row_count;
    EXPECT_EQ(reply.data().value("indirect_row_count", 0), indirect_count)
        << effect.changes;
    if (first_reply.is_approval_prompt())
      CheckApprovalPrompt(first_reply.text(), write, effect);
    ++case_counts_[indirect_count > 0       ? "changed rows indirectly"
                   : effect.changes.empty() ? "matched nothing"
                                            : "changed rows directly"];
  }

  void CompareSchema(uint32_t seed) {
    const EffectsSchema schema(seed);
    database_.Run(schema.BuildSetupSql(/*records_changes=*/false));
    database_.Run(absl::StrCat("ALTER DATABASE ", database_.name(),
                               " SET TimeZone = '", schema.time_zone(), "'"));
    reference_database_.Run(schema.BuildSetupSql(/*records_changes=*/true));
    original_contents_ = database_.Run(EffectsSchema::kContentsSql);
    const Gateway gateway(BuildConfigJson(
        database_,
        absl::Substitute(R"({$0, "mcp": {"mode": "$1", "sql-tools": true},
            "limits": {"calls-per-second": 100000, "max-affected-rows": $2}})",
                         issuer_.BuildHostConfig(),
                         seed % 2 == 0 ? "safe" : "full_access",
                         schema.max_affected_rows()),
        schema.BuildEntities().dump()));
    const McpClient client =
        gateway.CloneWithToken(issuer_.IssueToken({{"tenant", 1}}));
    std::vector<const Table*> writable_tables;
    for (const Table& table : schema.tables()) {
      if (table.rule >= Rule::kOwnTenant) writable_tables.push_back(&table);
    }
    RandomGenerator rng(seed);
    for (int i = 0; i < kCasesPerSchema; ++i) {
      const Write write = GenerateWrite(writable_tables, rng);
      SCOPED_TRACE(absl::StrCat("Seed ", seed, ": ", write.arguments.dump()));
      CompareWrite(schema, client, write);
    }
  }

  Database database_;
  Database reference_database_;
  Issuer issuer_;
  std::string original_contents_;
  std::map<std::string, int> case_counts_;
};

TEST_F(EffectsOracleTest, CommitsSameChangesAsNativeOrRollsBack) {
  const int case_count = ReadEnvironmentInteger("ORACLE_CASES", 2000);
  for (int i = 0; i < case_count / kCasesPerSchema; ++i)
    CompareSchema(ReadEnvironmentInteger("ORACLE_SEED", 1) + i);
  for (const auto& [kind, count] : case_counts_)
    std::cout << count << " cases " << kind << "\n";
  for (const char* kind :
       {"changed rows directly", "changed rows indirectly",
        "cascade shown in an approval prompt", "refused: over the row limit",
        "refused: cascade outside the rules",
        "refused: routed under a row rule"}) {
    EXPECT_GT(case_counts_[kind], case_count / 200) << kind;
  }
  EXPECT_LT(case_counts_["refused: nested write not traced"], case_count / 30);
}

}  // namespace
}  // namespace postern::test
