#include "common/results/records.h"

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "common/json/json_placeholder.h"
#include "common/json/json_text.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern {
namespace {

using executor::v1::RecordsSpec;

// Adds the members of `spec.layout()` to `reply`, with a placeholder for the
// rows. `rows` is a JSON array; returns the value for the placeholder.
absl::string_view AddRowMembers(const RecordsSpec& spec, absl::string_view rows,
                                absl::string_view cursor,
                                JsonObjectWriter& reply) {
  const bool has_rows = rows != "[]";
  JsonObjectWriter nested;
  switch (spec.layout()) {
    case executor::v1::RECORDS_LAYOUT_LIST:
      nested.AddRaw("value", kJsonPlaceholder)
          .AddOptionalString("after", cursor);
      reply.AddRaw("result", nested.Finish());
      break;
    case executor::v1::RECORDS_LAYOUT_SINGLE:
      reply.AddRaw("result", kJsonPlaceholder);
      return has_rows ? rows.substr(1, rows.size() - 2) : "{}";
    case executor::v1::RECORDS_LAYOUT_AGGREGATE:
      if (has_rows) {
        reply.AddRaw("result", kJsonPlaceholder);
      } else {
        nested.AddRaw(EscapeJson(spec.aggregate_alias()), "null");
        const std::string null_row[] = {nested.Finish()};
        reply.AddRaw("result", ToJsonArray(null_row));
      }
      break;
    case executor::v1::RECORDS_LAYOUT_AGGREGATE_PAGE:
      nested.AddRaw("items", kJsonPlaceholder)
          .AddRaw("endCursor", cursor.empty() ? "null" : ToJsonString(cursor))
          .AddBool("hasNextPage", !cursor.empty());
      reply.AddRaw("result", nested.Finish());
      break;
    case executor::v1::RECORDS_LAYOUT_ROUTINE:
      if (!spec.parameters_json().empty())
        reply.AddRaw("parameters", spec.parameters_json());
      reply.AddRaw("value", nested.AddRaw("value", kJsonPlaceholder).Finish());
      break;
    case executor::v1::RECORDS_LAYOUT_DELETION:
      reply.AddString("keyDetails", spec.key_details());
      break;
    default:
      break;
  }
  return rows;
}

// Returns `json` escaped as the content of a JSON string, with its placeholder,
// if any, replaced by `escaped_value`.
std::string EscapeAndSubstitute(absl::string_view json,
                                absl::string_view escaped_value) {
  const size_t offset = json.find(kJsonPlaceholder[0]);
  if (offset == absl::string_view::npos) return EscapeJson(json);
  std::string text;
  // Escaping JSON text at most doubles its size.
  text.reserve((2 * json.size()) + escaped_value.size());
  AppendJsonEscaped(json.substr(0, offset), text);
  text.append(escaped_value.data(), escaped_value.size());
  AppendJsonEscaped(json.substr(offset + 1), text);
  return text;
}

}  // namespace

std::string RenderRecords(const RecordsSpec& spec,
                          const executor::v1::Result& result,
                          absl::string_view cursor) {
  const executor::v1::Records& records = result.records();
  JsonObjectWriter reply;
  reply.AddString("entity", spec.entity());
  absl::string_view rows = records.escaped_rows();
  if (rows.empty()) rows = "[]";
  if (records.is_redirected()) {
    reply.AddString("message", spec.redirected_message());
  } else {
    rows = AddRowMembers(spec, rows, cursor, reply);
    reply.AddString("message", spec.message());
  }
  reply.AddString("status", "success");
  if (const uint64_t count = result.indirect_changes().row_count(); count > 0)
    reply.AddNumber("indirect_row_count", static_cast<int64_t>(count));
  if (!records.truncation_reason().empty()) {
    reply.AddBool("truncated", true)
        .AddString("truncation_reason", records.truncation_reason());
  }
  return EscapeAndSubstitute(reply.Finish(), rows);
}

size_t EstimateRecordsOverhead(const RecordsSpec& spec) {
  // The sizes of \\u0001 and \\\", since the strings are escaped twice.
  constexpr size_t kControlCharacterBytes = 7;
  constexpr size_t kQuoteBytes = 4;
  size_t size = 0;
  for (const std::string* text :
       {&spec.entity(), &spec.message(), &spec.redirected_message(),
        &spec.aggregate_alias(), &spec.parameters_json(),
        &spec.key_details()}) {
    for (const unsigned char c : *text) {
      size += c < ' '                 ? kControlCharacterBytes
              : c == '"' || c == '\\' ? kQuoteBytes
                                      : 1;
    }
  }
  return size;
}

}  // namespace postern
