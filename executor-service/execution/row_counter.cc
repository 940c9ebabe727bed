#include "executor-service/execution/row_counter.h"

#include <postgresql/libpq-fe.h>

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"

namespace postern::executor {
namespace {

uint64_t ParseAffectedRowCount(absl::string_view command_tag) {
  uint64_t row_count = 0;
  return !absl::StartsWith(command_tag, "SELECT") &&
                 absl::SimpleAtoi(
                     command_tag.substr(command_tag.rfind(' ') + 1), &row_count)
             ? row_count
             : 0;
}

}  // namespace

void RowCounter::AddInternalRow(v1::StatementPurpose purpose,
                                const PGresult* result) {
  int64_t value = 0;
  if (purpose == v1::STATEMENT_PURPOSE_GUARD ||
      !absl::SimpleAtoi(absl::NullSafeStringView(PQgetvalue(result, 0, 0)),
                        &value))
    return;
  switch (purpose) {
    case v1::STATEMENT_PURPOSE_KEY_HASHES:
      return key_hashes_.push_back(value);
    case v1::STATEMENT_PURPOSE_ATTEMPTED_ROW_COUNT:
      attempted_row_count_ = value;
      return;
    case v1::STATEMENT_PURPOSE_TRUNCATED_ROW_COUNT:
      truncated_row_count_ += value;
      [[fallthrough]];
    default:
      row_count_ += value;
      counts_.push_back(value);
  }
}

void RowCounter::AddCommandTag(const v1::Statement& statement,
                               absl::string_view command_tag) {
  if (!plan_.is_write()) return;
  const uint64_t changed_row_count = ParseAffectedRowCount(command_tag);
  row_count_ += changed_row_count;
  if (!plan_.commit_guards().has_change_tracking()) return;
  const std::optional<uint64_t> attempted_count =
      std::exchange(attempted_row_count_, std::nullopt);
  if (attempted_count.has_value() && *attempted_count <= changed_row_count)
    return;
  skipped_row_count_ +=
      attempted_count.value_or(changed_row_count) - changed_row_count;
  if (statement.has_skipped_row_failure())
    skipped_row_failure_ = &statement.skipped_row_failure();
}

void RowCounter::WriteTo(v1::Result& result) const {
  result.set_row_count(row_count_);
  result.mutable_counts()->Add(counts_.begin(), counts_.end());
  result.mutable_key_hashes()->Add(key_hashes_.begin(), key_hashes_.end());
  if (skipped_row_count_ > 0 &&
      plan_.result_spec().format() == v1::RESULT_FORMAT_RECORDS)
    result.mutable_records()->set_is_redirected(true);
}

}  // namespace postern::executor
