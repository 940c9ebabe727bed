#include "executor-service/encoding/result_writer.h"

#include <postgresql/libpq-fe.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/json/json_text.h"
#include "common/results/records.h"
#include "common/results/row_sets.h"
#include "common/results/truncation.h"
#include "executor-service/encoding/server_encoding.h"
#include "executor-service/encoding/value_encoder.h"

namespace postern::executor {
namespace {

// Bytes reserved for each statement's command tag and brackets.
constexpr size_t kStatementOverheadBytes = 96;

// Returns the column names, with the first unused numeric suffix appended to
// each duplicate.
std::vector<std::string> MakeUniqueColumnNames(const v1::Statement& statement,
                                               const PGresult* result,
                                               int column_count) {
  std::vector<std::string> names;
  names.reserve(column_count);
  for (int i = 0; i < column_count; ++i) {
    names.emplace_back(i < statement.column_names_size()
                           ? statement.column_names(i)
                           : PQfname(result, i));
  }
  // For each name, the last suffix tried; zero until its first use.
  absl::flat_hash_map<std::string, int> suffixes;
  for (const std::string& name : names) suffixes[name] = 0;
  for (std::string& name : names) {
    int& suffix = suffixes[name];
    if (++suffix == 1) continue;
    while (suffixes.contains(absl::StrCat(name, "_", suffix))) ++suffix;
    absl::StrAppend(&name, "_", suffix);
  }
  return names;
}

// Returns true if the reply to `plan` can have a cursor.
bool IsPaginated(const v1::Plan& plan) {
  const v1::RecordsLayout layout = plan.result_spec().records().layout();
  return !plan.is_write() && (layout == v1::RECORDS_LAYOUT_LIST ||
                              layout == v1::RECORDS_LAYOUT_AGGREGATE_PAGE);
}

// Returns an upper bound on the size of the reply without its rows.
size_t EstimateReplyOverhead(const v1::Plan& plan) {
  const v1::ResultSpec& spec = plan.result_spec();
  return kEnvelopeBytes + (kStatementOverheadBytes * plan.statements().size()) +
         (spec.has_records() ? EstimateRecordsOverhead(spec.records()) : 0);
}

}  // namespace

ResultWriter::ResultWriter(const v1::Plan& plan, const ValueEncoders& encoders)
    : plan_(plan),
      encoders_(encoders),
      writes_records_(plan.result_spec().format() == v1::RESULT_FORMAT_RECORDS),
      writes_markdown_(!writes_records_ && !plan.result_spec().text_as_json()),
      reply_bytes_(EstimateReplyOverhead(plan)) {}

bool ResultWriter::SetColumns(const v1::Statement& statement,
                              const PGresult* result) {
  statement_ = &statement;
  row_set_.has_columns =
      statement.returns_rows() && PQresultStatus(result) != PGRES_COMMAND_OK;
  const int column_count = PQnfields(result) - CountControlColumns(statement);
  columns_.clear();
  for (const std::string& name :
       MakeUniqueColumnNames(statement, result, column_count)) {
    const std::string key = ToJsonString(name);
    const ValueEncoder& encoder = encoders_.GetEncoder(
        PQftype(result, static_cast<int>(columns_.size())));
    if (!CanEncodeFromText(encoder, statement)) return false;
    columns_.push_back(
        {absl::StrCat(columns_.empty() ? "" : ",", key, ":"), &encoder});
    if (writes_markdown_) row_set_.table.AddCell(key);
  }
  if (writes_markdown_) {
    row_set_.table.EndHeader(columns_.size());
    reply_bytes_ += row_set_.table.escaped_text().size();
  }
  return true;
}

absl::string_view ResultWriter::Row::GetText(int column) const {
  return {PQgetvalue(result, index, column),
          static_cast<size_t>(PQgetlength(result, index, column))};
}

bool ResultWriter::Row::IsNull(int column) const {
  return PQgetisnull(result, index, column) == 1;
}

bool ResultWriter::IsVisible(const Row& row) const {
  return !statement_->has_visibility_column() ||
         row.GetText(PQnfields(row.result) -
                     (statement_->has_check_column() ? 2 : 1)) == "t";
}

void ResultWriter::AddRows(const PGresult* result) {
  const int row_count = statement_->returns_rows() ? PQntuples(result) : 0;
  for (Row row{result, 0}; row.index < row_count && !is_truncated();
       ++row.index) {
    if (IsVisible(row)) AddRow(row);
  }
}

void ResultWriter::AddRow(const Row& row) {
  const v1::Limits& limits = plan_.limits();
  if (limits.row_limit() > 0 && row_set_.row_count == limits.row_limit()) {
    if (writes_records_) return EndPageBefore(row);
    row_set_.truncation_reason = FormatRowLimitNotice(limits.row_limit());
    return;
  }
  // The row is inserted before the array's closing bracket.
  std::string& json = row_set_.json_array;
  json.pop_back();
  const size_t json_start = json.size();
  const size_t markdown_start = row_set_.table.escaped_text().size();
  EncodeRow(row);
  const size_t row_bytes = ComputeRowReplySize(
      absl::string_view(json).substr(json_start),
      row_set_.table.escaped_text().size() - markdown_start);
  if (reply_bytes_ + row_bytes > limits.byte_limit()) {
    json.resize(json_start);
    row_set_.table.TruncateTo(markdown_start);
    EndPageBefore(row);
    TruncateAtByteLimit();
  } else {
    reply_bytes_ += row_bytes;
    ++row_set_.row_count;
    if (statement_->sort_key_column_count() > 0) SaveSortKey(row);
  }
  json += ']';
}

// Encodes each value once: the Markdown cell is derived from the JSON.
void ResultWriter::EncodeRow(const Row& row) {
  std::string& json = row_set_.json_array;
  if (row_set_.row_count > 0) json += ',';
  json += '{';
  int index = 0;
  for (const Column& column : columns_) {
    json += column.key;
    const size_t value_start = json.size();
    const absl::string_view text = row.GetText(index);
    if (text.empty() && row.IsNull(index)) {
      json += "null";
    } else {
      column.encoder->AppendJson(text, json);
    }
    ++index;
    if (writes_markdown_)
      row_set_.table.AddCell(absl::string_view(json).substr(value_start));
  }
  json += '}';
  if (writes_markdown_) row_set_.table.EndRow();
}

// Returns the number of bytes that a row adds to the reply.
size_t ResultWriter::ComputeRowReplySize(absl::string_view json,
                                         size_t markdown_size) const {
  // With several statements, any result may be the last, which is duplicated in
  // "rows".
  const size_t copy_count = plan_.statements_size() > 1 ? 2 : 1;
  if (writes_markdown_) return (copy_count * json.size()) + markdown_size;
  const size_t escaped_size =
      json.size() +
      std::ranges::count_if(json, [](char c) { return c == '"' || c == '\\'; });
  return writes_records_ ? escaped_size
                         : copy_count * (json.size() + escaped_size);
}

void ResultWriter::SaveSortKey(const Row& row) {
  last_sort_key_.Clear();
  const int first_key_index = static_cast<int>(columns_.size());
  for (int i = first_key_index;
       std::cmp_less(i - first_key_index, statement_->sort_key_column_count());
       ++i) {
    v1::SortValue& value = *last_sort_key_.Add();
    const absl::string_view text = row.GetText(i);
    value.set_text(text.data(), text.size());
    value.set_is_null(row.IsNull(i));
  }
}

// Ends the page before `row`. The end is ambiguous if that row has the
// same sort key as the previous row, since the next page would skip it.
void ResultWriter::EndPageBefore(const Row& row) {
  has_more_rows_ = true;
  int column = static_cast<int>(columns_.size());
  has_ambiguous_page_end_ |=
      !last_sort_key_.empty() &&
      std::ranges::all_of(last_sort_key_, [&](const v1::SortValue& last_value) {
        const int i = column++;
        return last_value.text() == row.GetText(i) &&
               last_value.is_null() == row.IsNull(i);
      });
}

void ResultWriter::TruncateAtByteLimit() {
  row_set_.has_columns = true;
  has_more_rows_ = row_set_.row_count > 0;
  row_set_.truncation_reason = FormatResponseLimitNotice(
      plan_.limits().byte_limit(),
      has_more_rows_ ? "Request fewer rows or columns."
                     : "The first row alone exceeds it: omit or shorten "
                       "its large columns.");
}

void ResultWriter::EndStatement(absl::string_view command_tag) {
  row_set_.command_tag = std::string(command_tag);
  completed_row_sets_.push_back(std::exchange(row_set_, {}));
  statement_ = nullptr;
}

void ResultWriter::Finish(absl::Time now, v1::Result& result) && {
  if (!plan_.is_write()) {
    for (const RowSet& row_set : completed_row_sets_)
      result.set_row_count(result.row_count() + row_set.row_count);
  }
  if (writes_records_) return FinishRecords(*result.mutable_records());
  RenderRowSets(plan_.result_spec(), completed_row_sets_, now, result);
}

void ResultWriter::FinishRecords(v1::Records& records) {
  const RowSet& row_set = completed_row_sets_.back();
  AppendJsonEscaped(row_set.json_array, *records.mutable_escaped_rows());
  if (!row_set.truncation_reason.empty())
    records.set_truncation_reason(row_set.truncation_reason);
  if (has_more_rows_ && IsPaginated(plan_)) {
    records.set_has_next_page(true);
    *records.mutable_last_sort_key() = std::move(last_sort_key_);
  }
}

}  // namespace postern::executor
