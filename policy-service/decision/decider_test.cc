// Golden tests of Decide(). In testdata/*.golden, each call is a line
//
//   > ROLE CLAIMS_JSON TOOL ARGUMENTS_JSON
//
// followed by its expected decision. CLAIMS_JSON has no spaces. To add a case,
// add its call line. To rewrite the decisions, run this and review the diff:
//
//   UPDATE_GOLDEN_FILES=1 bazel run --run_under="cd $PWD &&"
//       //policy-service/decision:decision_test

#include "policy-service/decision/decider.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/config/config.h"
#include "common/config/loader/loader.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "policy-service/rules/compiled_policy.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {
namespace {

constexpr absl::string_view kCallPrefix = "> ";

std::string GetTestDataPath(absl::string_view name) {
  return absl::StrCat("policy-service/decision/testdata/", name);
}

absl::StatusOr<std::string> ReadTestData(const std::string& name) {
  const std::ifstream file(GetTestDataPath(name));
  if (!file) return absl::NotFoundError(name);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

v1::Call ParseCall(absl::string_view line) {
  std::vector<std::string> parts =
      absl::StrSplit(line, absl::MaxSplits(' ', 3));
  parts.resize(4);
  v1::Call call;
  call.mutable_caller()->set_principal("alice");
  call.mutable_caller()->set_role(parts[0]);
  call.mutable_caller()->set_claims_json(parts[1]);
  call.set_tool(parts[2]);
  call.set_arguments_json(parts[3]);
  return call;
}

std::string FormatStatements(absl::string_view label,
                             const executor::v1::Plan& plan) {
  std::string text;
  for (const executor::v1::Statement& statement : plan.statements()) {
    absl::StrAppend(&text, label, ": ", statement.sql(), "\n");
    for (int i = 0; i < statement.parameters_size(); ++i)
      absl::StrAppend(&text, "  $", i + 1, " = ", statement.parameters(i),
                      "\n");
  }
  return text;
}

std::string FormatDecision(const v1::Decision& decision) {
  std::string text = absl::StrCat(v1::Verdict_Name(decision.verdict()), "\n");
  if (decision.result().has_failure()) {
    const executor::v1::Failure& failure = decision.result().failure();
    absl::StrAppend(&text, failure.type(), ": ", failure.message(), "\n");
  }
  absl::StrAppend(
      &text, FormatStatements("sql", decision.plan()),
      FormatStatements("row count sql",
                       decision.approval_prompt().row_count().plan()));
  return text;
}

class DeciderGoldenTest : public testing::TestWithParam<std::string> {};

TEST_P(DeciderGoldenTest, MatchesGoldenFile) {
  const absl::StatusOr<config::Config> config =
      config::LoadConfig("config.json", ReadTestData);
  ASSERT_TRUE(config.ok()) << config.status();
  executor::v1::Catalog catalog;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
      ReadTestData("catalog.txtpb").value(), &catalog));
  const CompiledPolicy policy(*config,
                              {{config::kDefaultProvider, std::move(catalog)}});

  const std::string file_name = GetParam() + ".golden";
  const std::string expected = ReadTestData(file_name).value();
  std::string actual;
  for (absl::string_view line : absl::StrSplit(expected, '\n')) {
    if (!absl::ConsumePrefix(&line, kCallPrefix)) continue;
    absl::StrAppend(&actual, actual.empty() ? "" : "\n", kCallPrefix, line,
                    "\n", FormatDecision(Decide(policy, ParseCall(line))));
  }
  ASSERT_FALSE(actual.empty()) << file_name << " has no calls";
  if (std::getenv("UPDATE_GOLDEN_FILES") == nullptr) {
    // EXPECT_EQ would print both files in full before its diff.
    const auto split_lines = [](const std::string& text) {
      return std::vector<std::string>(absl::StrSplit(text, '\n'));
    };
    EXPECT_TRUE(actual == expected)
        << file_name << " differs (- expected, + actual):\n"
        << testing::internal::edit_distance::CreateUnifiedDiff(
               split_lines(expected), split_lines(actual));
    return;
  }
  std::ofstream file(GetTestDataPath(file_name));
  EXPECT_TRUE((file << actual).flush().good()) << "Cannot write " << file_name;
}

INSTANTIATE_TEST_SUITE_P(AllFiles, DeciderGoldenTest,
                         testing::Values("discovery", "sql_reads",
                                         "sql_refusals", "sql_writes",
                                         "typed_tools"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace postern::policy
