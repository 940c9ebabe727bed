#include "edge/pipeline/call_results.h"

#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "common/auth/seal_label.h"
#include "common/json/json_text.h"
#include "common/results/records.h"

namespace postern::edge {
namespace {

// Returns the token for the page after `result`, or an empty string.
std::string SealNextCursor(const CallScope& call,
                           const executor::v1::Result& result) {
  if (!result.records().has_next_page()) return "";
  policy::v1::Cursor cursor = call.decision().page_start();
  *cursor.mutable_sort_key() = result.records().last_sort_key();
  cursor.set_offset(cursor.offset() + result.row_count());
  return call.dependencies().sealer.Seal(
      kCursorLabel, cursor, {call.caller().principal(), call.caller().role()});
}

}  // namespace

void UnsealCursor(CallScope& call) {
  CallRequest& request = call.request();
  if (request.sealed_cursor.empty()) return;
  if (policy::v1::Cursor cursor; call.dependencies().sealer.Open(
          kCursorLabel, request.sealed_cursor,
          {call.caller().principal(), call.caller().role()}, cursor))
    *request.call.mutable_cursor() = std::move(cursor);
}

CallReply MakeSuccessReply(const CallScope& call, executor::v1::Result result) {
  const executor::v1::ResultSpec& spec = call.decision().plan().result_spec();
  if (spec.format() == executor::v1::RESULT_FORMAT_RECORDS) {
    return {.escaped_text = RenderRecords(spec.records(), result,
                                          SealNextCursor(call, result))};
  }
  return {.escaped_text = std::move(*result.mutable_escaped_text()),
          .structured_json = std::move(*result.mutable_structured_json())};
}

CallReply MakeFailureReply(const CallScope& call, const Failure& failure,
                           CallReply::Kind kind) {
  if (!call.decision().uses_typed_errors())
    return {kind, EscapeJson(failure.message())};
  const std::string error = JsonObjectWriter()
                                .AddString("type", failure.type())
                                .AddString("message", failure.message())
                                .Finish();
  return {kind, EscapeJson(JsonObjectWriter()
                               .AddString("toolName", call.record().tool())
                               .AddString("status", "error")
                               .AddRaw("error", error)
                               .Finish())};
}

void AddRowCounts(const executor::v1::Result& result,
                  audit::v1::Record& record) {
  record.set_row_count(result.row_count());
  if (!result.has_indirect_changes()) return;
  record.set_indirect_row_count(result.indirect_changes().row_count());
  if (result.indirect_changes().row_count() == 0) return;
  auto& tables = *record.mutable_analysis()->mutable_tables();
  absl::flat_hash_set<std::pair<std::string, std::string>> recorded_tables;
  for (const audit::v1::TableAccess& table : tables)
    recorded_tables.emplace(table.name(), table.operation());
  for (const executor::v1::TableChange& change :
       result.indirect_changes().tables()) {
    if (recorded_tables.contains({change.name(), change.operation()})) continue;
    audit::v1::TableAccess& table = *tables.Add();
    table.set_name(change.name());
    table.set_operation(change.operation());
    table.set_access_path("indirect");
  }
}

}  // namespace postern::edge
