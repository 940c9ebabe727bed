#include "edge/mcp/json_rpc.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/limits.h"
#include "common/json/json_placeholder.h"
#include "common/json/json_text.h"
#include "edge/mcp/response_writer.h"

namespace postern::edge {

JsonObjectWriter StartMessage(absl::string_view id) {
  JsonObjectWriter message;
  message.AddString("jsonrpc", "2.0");
  if (!id.empty()) message.AddRaw("id", id);
  return message;
}

std::string BuildResultMessage(absl::string_view id,
                               absl::string_view result_json) {
  return StartMessage(id).AddRaw("result", result_json).Finish();
}

std::string BuildNotificationMessage(absl::string_view method,
                                     absl::string_view params_json) {
  return StartMessage("")
      .AddString("method", method)
      .AddRaw("params", params_json)
      .Finish();
}

std::string BuildCancellationMessage(absl::string_view id) {
  return BuildNotificationMessage(
      "notifications/cancelled",
      JsonObjectWriter().AddRaw("requestId", id).Finish());
}

std::string BuildErrorMessage(absl::string_view id, ErrorCode code,
                              absl::string_view escaped_text,
                              absl::string_view data_json) {
  JsonObjectWriter error;
  error.AddNumber("code", static_cast<int>(code))
      .AddRaw("message", kJsonStringPlaceholder);
  if (!data_json.empty()) error.AddRaw("data", data_json);
  return SubstitutePlaceholders(
      StartMessage(id).AddRaw("error", error.Finish()).Finish(),
      {escaped_text});
}

Reply MakeErrorReply(int http_status, absl::string_view id, ErrorCode code,
                     absl::string_view text, absl::string_view data_json) {
  return {http_status,
          BuildErrorMessage(id, code, EscapeJson(text), data_json)};
}

Reply MakeRequestTooLargeReply(const ServerLimits& limits) {
  return MakeErrorReply(
      413, "", ErrorCode::kInvalidRequest,
      absl::StrCat("The request is larger than the limit max-request-kb (",
                   limits.max_request_kb, " KB). Send it in several calls."));
}

}  // namespace postern::edge
