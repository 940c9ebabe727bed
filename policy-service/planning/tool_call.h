#ifndef POSTERN_POLICY_SERVICE_PLANNING_TOOL_CALL_H_
#define POSTERN_POLICY_SERVICE_PLANNING_TOOL_CALL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "common/config/tool_id.h"
#include "common/results/failure.h"
#include "nlohmann/json_fwd.hpp"
#include "policy-service/model/claims.h"
#include "policy-service/rules/compiled_policy.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// A tool call whose arguments passed schema validation: the immutable input of
// a tool's planner. Not thread-safe.
class ToolCall {
 public:
  // All constructor arguments must outlive the ToolCall.
  ToolCall(const CompiledPolicy& policy, const v1::Call& call,
           const nlohmann::json& arguments);

  const CompiledPolicy& policy() const { return policy_; }
  const config::Config& config() const { return policy_.config(); }
  const v1::Call& request() const { return call_; }
  const std::string& role() const { return call_.caller().role(); }
  const Claims& claims() const { return claims_; }
  config::Mode mode() const { return config().GetRoleMode(role()); }
  // A custom tool counts as execute_entity.
  config::ToolId GetToolId() const {
    return config::FindToolId(call_.tool())
        .value_or(config::ToolId::kExecuteEntity);
  }
  uint64_t byte_limit() const;
  uint64_t GetMaxAffectedRows() const;
  // Returns the error for a write that exceeds GetMaxAffectedRows() and is
  // rolled back.
  Failure MakeRowLimitFailure() const;

  // The argument getters return empty, zero or false for an absent or null
  // argument.
  const nlohmann::json& arguments() const { return arguments_; }
  const nlohmann::json& GetArgument(absl::string_view name) const;
  bool HasArgument(absl::string_view name) const;
  absl::string_view GetStringArgument(absl::string_view name) const;
  std::vector<absl::string_view> GetStringListArgument(
      absl::string_view name) const;
  int64_t GetIntegerArgument(absl::string_view name) const;
  bool GetBoolArgument(absl::string_view name) const;
  // Returns true if the "format" argument, or else the config, selects JSON
  // text.
  bool IsJsonFormat() const;

  // Returns the arguments as JSON, with `text` as the value of argument `name`.
  std::string DumpArgumentsWith(const std::string& name,
                                const std::string& text) const;

 private:
  const CompiledPolicy& policy_;
  const v1::Call& call_;
  const nlohmann::json& arguments_;
  const Claims claims_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_PLANNING_TOOL_CALL_H_
