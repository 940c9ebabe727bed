#ifndef POSTERN_COMMON_CONFIG_LIMIT_KEYS_H_
#define POSTERN_COMMON_CONFIG_LIMIT_KEYS_H_

#include <cstdint>
#include <limits>
#include <utility>

#include "absl/strings/string_view.h"
#include "common/base/limits.h"
#include "common/config/config.h"

namespace postern::config {

inline constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
inline constexpr int64_t kMaxResponseKb = int64_t{512} << 10;

// A key under "limits" that a role can also set.
struct RoleLimitKey {
  absl::string_view key;
  int64_t Limits::* value;
  int64_t max_value = kMaxInt32;
};

inline constexpr RoleLimitKey kRoleLimitKeys[] = {
    {"max-affected-rows", &Limits::max_affected_rows},
    {"max-response-kb", &Limits::max_response_kb, kMaxResponseKb},
    {"statement-timeout-ms", &Limits::statement_timeout_ms},
    {"calls-per-second", &Limits::calls_per_second},
    {"concurrent-calls", &Limits::concurrent_calls},
    {"approval-seconds", &Limits::approval_seconds, kMaxApprovalSeconds},
    {"waiting-approvals", &Limits::max_pending_approvals}};

// The keys under runtime.limits that apply to all roles.
inline constexpr std::pair<absl::string_view, int64_t ServerLimits::*>
    kServerLimitKeys[] = {{"max-request-kb", &ServerLimits::max_request_kb},
                          {"max-json-depth", &ServerLimits::max_json_depth},
                          {"max-sql-kb", &ServerLimits::max_sql_kb},
                          {"max-sql-depth", &ServerLimits::max_sql_depth},
                          {"max-statements", &ServerLimits::max_statements},
                          {"max-connections", &ServerLimits::max_connections},
                          {"max-open-calls", &ServerLimits::max_open_calls},
                          {"max-buffered-mb", &ServerLimits::max_buffered_mb}};

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LIMIT_KEYS_H_
