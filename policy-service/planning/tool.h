#ifndef POSTERN_POLICY_SERVICE_PLANNING_TOOL_H_
#define POSTERN_POLICY_SERVICE_PLANNING_TOOL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "common/config/tool_id.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/planning/tool_schema.h"

namespace postern::policy {

// A tool's definition.
struct Tool {
  enum class Effect : uint8_t {
    kReadOnly,
    kIdempotent,
    kAdditive,
    kDestructive
  };

  config::ToolId id;
  Effect effect;
  std::string title;
  std::string description;
  std::vector<Parameter> parameters;
  PlannedCall (*plan)(const ToolCall& call);
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_PLANNING_TOOL_H_
