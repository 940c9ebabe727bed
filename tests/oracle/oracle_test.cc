// Compares the gateway with PostgreSQL's own grants and row security, on
// generated schemas, rules and statements.
//
// ORACLE_CASES sets the number of cases, and ORACLE_SEED the first seed.

#include <cstdint>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/json/json.h"
#include "gtest/gtest.h"
#include "tests/oracle/generated_schema.h"
#include "tests/oracle/query_generator.h"
#include "tests/oracle/random_generator.h"
#include "tests/oracle/write_generator.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

constexpr int kCasesPerSchema = 200;

// The result of a statement, and the table contents after it.
struct Outcome {
  std::string error;
  std::vector<std::string> rows;
  std::string contents;
};

// The tags that predict a refusal by Postern only, each with a substring of the
// expected error message.
constexpr std::pair<const char*, const char*> kPredictedRefusals[] = {
    {kUsesMask, "is masked"}, {kCrossesFieldRule, "must be qualified"}};
// The tags that must be covered by successful statements.
constexpr const char* kCoveredTags[] = {
    kSetsMaskedColumn, kUnqualifiedOuterReference, kUnqualifiedSharedName,
    kFailsOutsideView, kWritesToView};

class OracleTest : public testing::Test {
 protected:
  std::string BuildConfig(const GeneratedSchema& schema,
                          const Database& database) const {
    return BuildConfigJson(
        database,
        absl::StrCat(
            "{", issuer_.BuildHostConfig(),
            R"(, "limits": {"calls-per-second": 100000}, "mcp": {"mode": "full_access", "sql-tools": true}, "roles": )",
            schema.BuildRolesJson(), "}"),
        schema.BuildEntitiesJson());
  }

  std::string IssueToken(const GeneratedSchema::Role& role,
                         int tenant = 1) const {
    return issuer_.IssueToken({{"roles", {role.name}}, {"tenant", tenant}});
  }

  Outcome RunNatively(const GeneratedSchema::Role& role,
                      const std::string& sql) {
    Outcome outcome;
    database_.Run("BEGIN; SET LOCAL ROLE " + role.name);
    try {
      outcome.rows = NormalizeRows(database_.QueryRows(sql));
      outcome.contents = database_.Run(
          absl::StrCat("RESET ROLE; ", GeneratedSchema::kContentsSql));
    } catch (const std::runtime_error& error) {
      outcome = {.error = error.what(), .contents = original_contents_};
    }
    database_.Run("ROLLBACK");
    // PostgreSQL checks no privileges in a subexpression that its planner
    // eliminates.
    if (outcome.error.empty() &&
        absl::StrContains(sql, kUnauthorizedAccessMarker)) {
      ++case_counts_["unauthorized access in an eliminated subexpression"];
      return {.error = "Permission denied.", .contents = original_contents_};
    }
    return outcome;
  }

  Outcome RunThroughGateway(const McpClient& client, const std::string& sql,
                            bool is_write) {
    const ToolReply reply = is_write ? client.Mutate(sql) : client.Select(sql);
    Outcome outcome{.contents = database_.Run(GeneratedSchema::kContentsSql)};
    if (reply.ok()) {
      outcome.rows = NormalizeRows(GetMemberOrNull(reply.data(), "rows"));
    } else {
      outcome.error = reply.text();
    }
    if (outcome.contents != original_contents_)
      database_.Run(GeneratedSchema::kRestoreSql);
    return outcome;
  }

  // Returns whether the tags of `sql` predict a refusal, and checks it.
  bool CheckPredictedRefusal(const std::string& sql,
                             const Outcome& native_outcome,
                             const Outcome& actual) {
    bool is_predicted = false;
    bool has_message = false;
    for (const auto& [tag, message] : kPredictedRefusals) {
      if (!absl::StrContains(sql, tag)) continue;
      is_predicted = true;
      if (!absl::StrContains(actual.error, message)) continue;
      has_message = true;
      ++case_counts_[tag];
    }
    if (!is_predicted) return false;
    // A refusal that native PostgreSQL also makes may take precedence.
    EXPECT_TRUE(actual.contents == original_contents_ &&
                !actual.error.empty() &&
                (has_message || !native_outcome.error.empty()))
        << ExtractNativeSql(sql) << "\nPostern: " << actual.error;
    return true;
  }

  // Runs each statement `run_count` times, with other literals and claims.
  void CompareOutcomes(const GeneratedSchema& schema, const Gateway& gateway,
                       uint32_t seed, int run_count = 1) {
    RandomGenerator rng(seed);
    RandomGenerator statement_start = rng;
    original_contents_ = database_.Run(GeneratedSchema::kContentsSql);
    const bool allows_merge_with_row_rules = SupportsMergeReturning(database_);
    for (int i = 0; i < kCasesPerSchema; ++i) {
      const int run_index = i % run_count;
      if (run_index == 0) statement_start = rng;
      rng = statement_start.CloneWithOtherLiterals(run_index);
      const int tenant = run_index % 4 == 2 ? 2 : 1;
      database_.Run(absl::StrCat("SET oracle.tenant = ", tenant));
      const GeneratedSchema::Role& role = rng.PickElement(schema.roles);
      const bool is_write = rng.SampleBernoulli(50);
      const std::string sql =
          is_write
              ? GenerateWrite(schema, role, rng, allows_merge_with_row_rules)
              : QueryGenerator(schema, role, rng, /*may_fail_on_any_row=*/false)
                    .GenerateQuery();
      const Outcome expected = RunNatively(role, ExtractNativeSql(sql));
      const Outcome actual =
          RunThroughGateway(gateway.CloneWithToken(IssueToken(role, tenant)),
                            ExtractPosternSql(sql), is_write);
      if (CheckPredictedRefusal(sql, expected, actual)) continue;
      for (const char* tag : kCoveredTags) {
        if (expected.error.empty() && absl::StrContains(sql, tag))
          ++case_counts_[tag];
      }
      const bool is_known_difference =
          absl::StrContains(sql, "DO NOTHING") &&
          absl::StrContains(expected.error, "row-level security") &&
          actual.rows.empty();
      EXPECT_TRUE(actual.contents == expected.contents &&
                  actual.rows == expected.rows &&
                  (actual.error.empty() == expected.error.empty() ||
                   is_known_difference))
          << "Seed " << schema.seed << ", " << role.name << ": "
          << ExtractPosternSql(sql) << "\nNative: " << expected.error
          << absl::StrJoin(expected.rows, " ") << "\nPostern: " << actual.error
          << absl::StrJoin(actual.rows, " ")
          << (actual.contents == expected.contents
                  ? ""
                  : absl::StrCat("\nNative left: ", expected.contents,
                                 "\nPostern left: ", actual.contents));
      ++case_counts_[!expected.error.empty()                   ? "refused"
                     : expected.contents != original_contents_ ? "changed rows"
                     : !expected.rows.empty()                  ? "returned rows"
                                              : "matched nothing"];
    }
  }

  Database database_;
  Issuer issuer_;
  std::string original_contents_;
  std::map<std::string, int> case_counts_;
};

TEST_F(OracleTest, MatchesNativeRowsChangesAndRefusals) {
  const int case_count = ReadEnvironmentInteger("ORACLE_CASES", 2000);
  for (int i = 0; i < case_count / kCasesPerSchema; ++i) {
    const GeneratedSchema schema(ReadEnvironmentInteger("ORACLE_SEED", 1) + i);
    database_.Run(schema.BuildSetupSql());
    CompareOutcomes(schema, Gateway(BuildConfig(schema, database_)),
                    schema.seed);
  }
  for (const auto& [kind, count] : case_counts_)
    std::cout << count << " cases " << kind << "\n";
  for (const char* kind :
       {"refused", "changed rows", "returned rows", "matched nothing"})
    EXPECT_GT(case_counts_[kind], case_count / 20) << kind;
  EXPECT_LT(case_counts_["unauthorized access in an eliminated subexpression"],
            case_count / 100);
  for (const char* tag : kCoveredTags)
    EXPECT_GT(case_counts_[tag], case_count / 100) << tag;
  for (const auto& [tag, message] : kPredictedRefusals) {
    EXPECT_GT(case_counts_[tag], case_count / 100) << tag;
    EXPECT_LT(case_counts_[tag], case_count / 10) << tag;
  }
}

TEST_F(OracleTest, MatchesNativeWhenLiteralsAndClaimsChange) {
  constexpr int kRunCount = 10;
  const int case_count = ReadEnvironmentInteger("ORACLE_CASES", 1000);
  int hit_count = 0;
  for (int i = 0; i < case_count / kCasesPerSchema; ++i) {
    const GeneratedSchema schema(ReadEnvironmentInteger("ORACLE_SEED", 1) + i);
    database_.Run(schema.BuildSetupSql());
    const int admin_port = FindFreePort();
    const Gateway gateway(BuildConfig(schema, database_),
                          {"--admin-port", absl::StrCat(admin_port)});
    CompareOutcomes(schema, gateway, schema.seed, kRunCount);
    hit_count += ReadCacheHitCount(admin_port);
  }
  std::cout << hit_count << " cases used a template\n";
  EXPECT_GT(hit_count, case_count / 5);
}

TEST_F(OracleTest, MatchesNativeWithWarmCachesAfterConfigAndSchemaChanges) {
  database_.Run(GeneratedSchema(0).BuildSetupSql());
  const Gateway gateway(BuildConfig(GeneratedSchema(0), database_));
  for (const uint32_t seed : {0, 1, 2}) {
    const GeneratedSchema schema(seed);
    database_.Run(schema.BuildSetupSql());
    gateway.directory().Write("dab-config.json",
                              BuildConfig(schema, database_));
    ASSERT_TRUE(WaitUntil([&] {
      const std::string text =
          gateway.CloneWithToken(IssueToken(schema.roles[0]))
              .CallToolWithRawJson("describe_entities", "{}")
              .text();
      return absl::StrContains(text, absl::StrCat("Schema ", seed, ".")) &&
             absl::StrContains(text, absl::StrCat("Config ", seed, "."));
    }));
    // The same seed repeats many statements. The third call uses a cached plan.
    for (int iteration = 0; iteration < 3; ++iteration)
      CompareOutcomes(schema, gateway, 0);
  }
}

TEST_F(OracleTest, ReturnsSameResponseWhenHiddenDataDiffers) {
  Database scrambled_database;
  int error_count = 0;
  for (uint32_t seed = 1; seed <= 8; ++seed) {
    const GeneratedSchema schema(seed);
    const GeneratedSchema::Role& role = schema.roles[0];
    database_.Run(schema.BuildSetupSql() + GeneratedSchema::kRestoreSql);
    scrambled_database.Run(schema.BuildSetupSql() +
                           schema.BuildScrambleSql(role));
    ASSERT_NE(scrambled_database.Run(GeneratedSchema::kContentsSql),
              database_.Run(GeneratedSchema::kContentsSql));
    const Gateway original_gateway(BuildConfig(schema, database_));
    const Gateway scrambled_gateway(BuildConfig(schema, scrambled_database));
    const std::string token = IssueToken(role);
    RandomGenerator rng(seed);
    for (int i = 0; i < kCasesPerSchema; ++i) {
      const std::string sql = ExtractPosternSql(
          QueryGenerator(schema, role, rng, /*may_fail_on_any_row=*/true)
              .GenerateQuery());
      const ToolReply reply =
          original_gateway.CloneWithToken(token).Select(sql);
      EXPECT_EQ(
          reply.message.dump(),
          scrambled_gateway.CloneWithToken(token).Select(sql).message.dump())
          << "Seed " << seed << ": " << sql;
      error_count += absl::StrContains(reply.text(), "22P02") ? 1 : 0;
    }
  }
  EXPECT_GT(error_count, 20) << "Too few statements failed on a value.";
}

}  // namespace
}  // namespace postern::test
