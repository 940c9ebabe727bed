#ifndef POSTERN_COMMON_CRYPTO_CALL_ID_H_
#define POSTERN_COMMON_CRYPTO_CALL_ID_H_

#include <string>

#include "absl/time/time.h"

namespace postern {

// Returns a call id that is unique across edges. Ids sort by time, which makes
// inserts into the audit log's index cheap. Ids are not secret. Thread-safe.
std::string GenerateCallId(absl::Time now);

}  // namespace postern

#endif  // POSTERN_COMMON_CRYPTO_CALL_ID_H_
