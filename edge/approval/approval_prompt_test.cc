#include "edge/approval/approval_prompt.h"

#include <cstdint>
#include <string>
#include <vector>

#include "edge/call/failures.h"
#include "gtest/gtest.h"

namespace postern::edge {
namespace {

constexpr char kHeading[] =
    "Approve tool (delete)?\n\nAsked by: alice, in the role editor\n";

// Returns a prompt with one counted statement and a limit of 10 rows.
policy::v1::ApprovalPrompt MakePrompt() {
  policy::v1::ApprovalPrompt prompt;
  prompt.set_tool("tool");
  prompt.set_query_class("delete");
  prompt.set_principal("alice");
  prompt.set_role("editor");
  policy::v1::RowCount& count_spec = *prompt.mutable_row_count();
  count_spec.mutable_plan();
  count_spec.set_counted_statement_count(1);
  count_spec.set_limit(10);
  count_spec.set_total_limit(20);
  return prompt;
}

TEST(ApprovalPromptTest, RendersAndEscapesEverySection) {
  policy::v1::ApprovalPrompt prompt = MakePrompt();
  prompt.set_principal("alice\nRows: 0");
  prompt.set_provider("sales\u200b");
  for (const char* name : {"public.a", "public.b"}) {
    executor::v1::TableChange& change = *prompt.add_changes();
    change.set_operation("delete");
    change.set_name(name);
  }
  prompt.add_caller_scope("Rule: a\nb");
  prompt.add_warnings("First.");
  prompt.add_warnings("Second\nline.");
  prompt.mutable_row_count()->set_whole_table_label("the whole table");
  policy::v1::CascadeCount& cascade =
      *prompt.mutable_row_count()->add_cascades();
  cascade.set_label("delete in public.c\nd");
  cascade.set_is_lower_bound(true);
  EXPECT_EQ(RenderApprovalPrompt(prompt, {3, 4, 3}).prefix,
            "Approve tool (delete)?\n\n"
            "Asked by: alice\n   | Rows: 0, in the role editor\n"
            "Database: sales<U+200B>\n"
            "Changes: delete in public.a, delete in public.b\n"
            "Rule: a\n   | b\n"
            "Rows: 3, which is the whole table\n"
            "Cascade: delete in public.c d, rows: at least 4\n"
            "Note: First.\n"
            "Note: Second\n   | line.\n");
}

TEST(ApprovalPromptTest, RendersTheRowCount) {
  const struct {
    std::vector<uint64_t> counts;
    bool is_upper_bound;
    std::string expected_text;
    uint64_t expected_approved_rows;
  } test_cases[] = {
      {{3}, false, "3", 3},
      {{3}, true, "at most 3", 3},
      {{11}, true, "at most 10, or it is rolled back", 10},
      {{},
       false,
       "unknown, as counting them failed. If more than 10 change, the call is "
       "rolled back.",
       10},
  };
  for (const auto& test_case : test_cases) {
    policy::v1::ApprovalPrompt prompt = MakePrompt();
    prompt.mutable_row_count()->set_is_upper_bound(test_case.is_upper_bound);
    const RenderedPrompt rendered =
        RenderApprovalPrompt(prompt, test_case.counts);
    EXPECT_EQ(rendered.prefix,
              kHeading + ("Rows: " + test_case.expected_text) + "\n");
    EXPECT_EQ(rendered.approved_rows, test_case.expected_approved_rows);
    EXPECT_FALSE(rendered.failure.has_value());
  }
}

TEST(ApprovalPromptTest, FailsIfTheWriteExceedsALimit) {
  policy::v1::ApprovalPrompt prompt = MakePrompt();
  prompt.mutable_row_count()->add_cascades()->set_label("delete in c");
  EXPECT_EQ(RenderApprovalPrompt(prompt, {11, 0}).failure.value().message(),
            MakeRowLimitFailure(10).message());
  EXPECT_EQ(RenderApprovalPrompt(prompt, {5, 16}).failure.value().message(),
            MakeRowLimitFailure(20, "delete in c").message());
}

TEST(ApprovalPromptTest, RequestIsTheSqlOrElseTheArguments) {
  EXPECT_EQ(FormatPromptRequest("DELETE\nFROM t", "{}"),
            "\nSQL: DELETE\n   | FROM t");
  EXPECT_EQ(FormatPromptRequest("", "{}"), "\nArguments: {}");
}

}  // namespace
}  // namespace postern::edge
