#include "policy-service/planning/static_result.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/results/failure.h"
#include "common/results/tool_results.h"
#include "common/results/truncation.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"

namespace postern::policy {

PlannedCall RespondWithRows(const ToolCall& call, OrderedJson rows,
                            absl::string_view title) {
  // Each row appears twice in the response, and escaping can triple the size of
  // the text copy.
  constexpr size_t kResponseExpansionFactor = 4;
  ASSIGN_OR_RETURN(const uint64_t row_limit, GetRowLimit(call));
  OrderedJson structured_content = {{"rows", OrderedJson::array()}};
  size_t byte_count = kEnvelopeBytes;
  std::string truncation_reason;
  for (OrderedJson& row : rows) {
    byte_count += kResponseExpansionFactor * DumpJson(row).size();
    if (row_limit > 0 && structured_content["rows"].size() == row_limit) {
      truncation_reason = FormatRowLimitNotice(row_limit);
    } else if (byte_count > call.byte_limit()) {
      truncation_reason = FormatResponseLimitNotice(
          call.byte_limit(),
          "Query information_schema.tables or .columns for a part.");
    }
    if (!truncation_reason.empty()) break;
    structured_content["rows"].push_back(std::move(row));
  }
  if (!truncation_reason.empty())
    structured_content.update(
        {{"truncated", true}, {"truncation_reason", truncation_reason}});
  executor::v1::Result result =
      title.empty()
          ? MakeTableResult(structured_content, structured_content["rows"],
                            call.IsJsonFormat())
          : MakeRecordsResult(structured_content, title,
                              structured_content["rows"], call.IsJsonFormat());
  if (!truncation_reason.empty() && !call.IsJsonFormat())
    AppendJsonEscaped("\ntruncated: true. " + truncation_reason + "\n",
                      *result.mutable_escaped_text());
  return result;
}

absl::StatusOr<uint64_t> GetRowLimit(const ToolCall& call) {
  if (call.GetIntegerArgument("row_limit") >= 0)
    return call.GetIntegerArgument("row_limit");
  return MakeRefusal("InvalidArguments",
                     "\"row_limit\" cannot be negative. Use 0 for no limit.");
}

}  // namespace postern::policy
