#include "common/crypto/call_id.h"

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/crypto/crypto.h"

namespace postern {

std::string GenerateCallId(absl::Time now) {
  static const auto& kProcessNonce = *new std::string(GenerateRandomHex(6));
  static std::atomic<uint16_t> counter = 0;
  return absl::StrCat(absl::Hex(absl::ToUnixMicros(now), absl::kZeroPad16),
                      kProcessNonce, absl::Hex(counter++, absl::kZeroPad4));
}

}  // namespace postern
