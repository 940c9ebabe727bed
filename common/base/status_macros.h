#ifndef POSTERN_COMMON_BASE_STATUS_MACROS_H_
#define POSTERN_COMMON_BASE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Returns the status of `expression` from the function unless it is OK.
#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

// Moves the value of a StatusOr `expression` into `target`, which may be a
// declaration, or returns its error from the function.
#define ASSIGN_OR_RETURN(target, expression) \
  POSTERN_ASSIGN_OR_RETURN(POSTERN_JOIN(result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define POSTERN_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) return std::move(result).status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define POSTERN_JOIN(a, b) POSTERN_JOIN_EXPANDED(a, b)
#define POSTERN_JOIN_EXPANDED(a, b) a##b

#endif  // POSTERN_COMMON_BASE_STATUS_MACROS_H_
