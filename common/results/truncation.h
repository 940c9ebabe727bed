// Truncation notices shared by the executor and the policy service.

#ifndef POSTERN_COMMON_RESULTS_TRUNCATION_H_
#define POSTERN_COMMON_RESULTS_TRUNCATION_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace postern {

// Bytes reserved in a response for its envelope, a cursor and the truncation
// notice.
inline constexpr size_t kEnvelopeBytes = 768;

inline std::string FormatRowLimitNotice(uint64_t row_limit) {
  return absl::StrCat("row_limit is ", row_limit, ", and there are more rows.");
}

inline std::string FormatResponseLimitNotice(uint64_t byte_limit,
                                             absl::string_view remedy) {
  return absl::StrCat("The reply would exceed max-response-kb (",
                      byte_limit >> 10, " KB). ", remedy);
}

}  // namespace postern

#endif  // POSTERN_COMMON_RESULTS_TRUNCATION_H_
