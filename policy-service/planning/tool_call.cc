#include "policy-service/planning/tool_call.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::policy {

ToolCall::ToolCall(const CompiledPolicy& policy, const v1::Call& call,
                   const Json& arguments)
    : policy_(policy),
      call_(call),
      arguments_(arguments),
      claims_(call.caller().claims_json(), call.caller().role()) {}

uint64_t ToolCall::byte_limit() const {
  return config().GetRoleLimits(role()).max_response_kb << 10;
}

uint64_t ToolCall::GetMaxAffectedRows() const {
  return config().GetRoleLimits(role()).max_affected_rows;
}

Failure ToolCall::MakeRowLimitFailure() const {
  return MakeFailure(
      "BadRequest",
      absl::StrCat("The write touches more than max-affected-rows (",
                   GetMaxAffectedRows(),
                   "), so it was rolled back. What foreign keys, triggers and "
                   "routines change counts too. Nothing was changed. Narrow "
                   "it with WHERE, or send it in parts."));
}

const Json& ToolCall::GetArgument(absl::string_view name) const {
  return GetMemberOrNull(arguments_, name);
}

bool ToolCall::HasArgument(absl::string_view name) const {
  return !GetMemberOrNull(arguments_, name).is_null();
}

absl::string_view ToolCall::GetStringArgument(absl::string_view name) const {
  return GetStringOrEmpty(GetMemberOrNull(arguments_, name));
}

std::vector<absl::string_view> ToolCall::GetStringListArgument(
    absl::string_view name) const {
  std::vector<absl::string_view> strings;
  for (const Json& item : GetMemberOrNull(arguments_, name)) {
    strings.push_back(GetStringOrEmpty(item));
  }
  return strings;
}

int64_t ToolCall::GetIntegerArgument(absl::string_view name) const {
  return HasArgument(name) ? GetMemberOrNull(arguments_, name).get<int64_t>()
                           : 0;
}

bool ToolCall::GetBoolArgument(absl::string_view name) const {
  return HasArgument(name) && GetMemberOrNull(arguments_, name).get<bool>();
}

bool ToolCall::IsJsonFormat() const {
  return HasArgument("format")
             ? absl::EqualsIgnoreCase(GetStringArgument("format"), "json")
             : config().render_json;
}

std::string ToolCall::DumpArgumentsWith(const std::string& name,
                                        const std::string& text) const {
  Json arguments = arguments_;
  arguments[name] = text;
  return DumpJson(arguments);
}

}  // namespace postern::policy
