#include "common/results/records.h"

#include <string>

#include "common/json/json_text.h"
#include "gtest/gtest.h"

namespace postern {
namespace {

using enum executor::v1::RecordsLayout;

class RecordsTest : public testing::Test {
 protected:
  RecordsTest() {
    spec_.set_entity("Book");
    spec_.set_message("Done.");
    spec_.set_redirected_message("Redirected.");
    spec_.set_aggregate_alias("a\"b");
    spec_.set_key_details("id=1");
  }

  executor::v1::RecordsSpec spec_;
  executor::v1::Result result_;
};

TEST_F(RecordsTest, RendersEachLayout) {
  constexpr char kRows[] = R"([{"id":1}])";
  const struct {
    executor::v1::RecordsLayout layout;
    const char* rows;
    const char* cursor;
    std::string expected_members;
  } test_cases[] = {
      {RECORDS_LAYOUT_LIST, kRows, "", R"("result":{"value":[{"id":1}]})"},
      {RECORDS_LAYOUT_LIST, "[]", "", R"("result":{"value":[]})"},
      {RECORDS_LAYOUT_LIST, kRows, "C",
       R"("result":{"value":[{"id":1}],"after":"C"})"},
      {RECORDS_LAYOUT_SINGLE, kRows, "", R"("result":{"id":1})"},
      {RECORDS_LAYOUT_SINGLE, "[]", "", R"("result":{})"},
      {RECORDS_LAYOUT_AGGREGATE, kRows, "C", R"("result":[{"id":1}])"},
      {RECORDS_LAYOUT_AGGREGATE, "[]", "", R"("result":[{"a\"b":null}])"},
      {RECORDS_LAYOUT_AGGREGATE_PAGE, "[]", "",
       R"("result":{"items":[],"endCursor":null,"hasNextPage":false})"},
      {RECORDS_LAYOUT_AGGREGATE_PAGE, kRows, "C",
       R"("result":{"items":[{"id":1}],"endCursor":"C","hasNextPage":true})"},
      {RECORDS_LAYOUT_ROUTINE, kRows, "C", R"("value":{"value":[{"id":1}]})"},
      {RECORDS_LAYOUT_DELETION, "[]", "", R"("keyDetails":"id=1")"},
  };
  for (const auto& test_case : test_cases) {
    spec_.set_layout(test_case.layout);
    result_.mutable_records()->set_escaped_rows(EscapeJson(test_case.rows));
    EXPECT_EQ(RenderRecords(spec_, result_, test_case.cursor),
              EscapeJson(R"({"entity":"Book",)" + test_case.expected_members +
                         R"(,"message":"Done.","status":"success"})"));
  }
}

TEST_F(RecordsTest, RoutineHasItsParametersAndTruncation) {
  spec_.set_layout(RECORDS_LAYOUT_ROUTINE);
  spec_.set_parameters_json(R"({"p":"\u0001"})");
  result_.mutable_records()->set_escaped_rows("[]");
  result_.mutable_records()->set_truncation_reason("Too large.");
  EXPECT_EQ(
      RenderRecords(spec_, result_, ""),
      EscapeJson(
          R"({"entity":"Book","parameters":{"p":"\u0001"},"value":{"value":[]},)"
          R"("message":"Done.","status":"success","truncated":true,)"
          R"("truncation_reason":"Too large."})"));
}

TEST_F(RecordsTest, RedirectedWriteHasNoRows) {
  spec_.set_layout(RECORDS_LAYOUT_SINGLE);
  result_.mutable_records()->set_is_redirected(true);
  result_.mutable_indirect_changes()->set_row_count(3);
  EXPECT_EQ(
      RenderRecords(spec_, result_, ""),
      EscapeJson(
          R"({"entity":"Book","message":"Redirected.","status":"success",)"
          R"("indirect_row_count":3})"));
}

TEST(RecordsOverheadTest, CountsTwoLevelsOfEscaping) {
  executor::v1::RecordsSpec spec;
  spec.set_entity("a\"\\\x01");
  EXPECT_EQ(EstimateRecordsOverhead(spec),
            EscapeJson(EscapeJson(spec.entity())).size());
}

}  // namespace
}  // namespace postern
