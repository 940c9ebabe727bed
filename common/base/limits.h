#ifndef POSTERN_COMMON_BASE_LIMITS_H_
#define POSTERN_COMMON_BASE_LIMITS_H_

#include <cstddef>
#include <cstdint>

// The limits on input. docs/config.md lists them for users.
namespace postern {

inline constexpr int kMaxJsonDepth = 64;
// The maximum number of messages in a JSON-RPC batch.
inline constexpr size_t kMaxBatchMessages = 100;

// Levels of the parse tree; an operator or call takes two or three.
inline constexpr int64_t kMaxParseTreeDepth = 3000;
// The work budget for name resolution in one SQL payload.
inline constexpr size_t kMaxNameComparisons = 50'000'000;

inline constexpr int kMaxFilterDepth = 100;
inline constexpr size_t kMaxFilterValues = 30000;
inline constexpr size_t kMaxSortFields = 32;

inline constexpr int64_t kMaxApprovalSeconds = 600;

// The server-wide limits of runtime.limits, with their defaults.
struct ServerLimits {
  // Per HTTP body or stdio line.
  int64_t max_request_kb = 4096;
  int64_t max_json_depth = kMaxJsonDepth;
  int64_t max_sql_kb = 1024;
  int64_t max_sql_depth = kMaxParseTreeDepth;
  int64_t max_statements = 1000;
  // For each edge.
  int64_t max_connections = 4096;
  int64_t max_open_calls = 2048;
  int64_t max_buffered_mb = 256;

  size_t max_request_bytes() const { return max_request_kb << 10; }
  size_t max_sql_bytes() const { return max_sql_kb << 10; }
};

// The maximum configurable value of each limit.
inline constexpr ServerLimits kMaxServerLimits = {.max_request_kb = 65536,
                                                  .max_sql_kb = 4096,
                                                  .max_statements = 10000,
                                                  .max_connections = 1'000'000,
                                                  .max_open_calls = 1'000'000,
                                                  .max_buffered_mb = 65536};

}  // namespace postern

#endif  // POSTERN_COMMON_BASE_LIMITS_H_
