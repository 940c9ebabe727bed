#ifndef POSTERN_COMMON_CRYPTO_VALUE_HASH_H_
#define POSTERN_COMMON_CRYPTO_VALUE_HASH_H_

#include <cstddef>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/string_view.h"
#include "common/crypto/crypto.h"

namespace postern {

// Returns what the audit log stores instead of `value`: "h_" and the first 16
// hex digits of its HMAC-SHA256 under `key`.
inline std::string HashValue(absl::string_view key, absl::string_view value) {
  constexpr size_t kHashBytes = 8;
  return "h_" +
         absl::BytesToHexString(HmacSha256(key, value).substr(0, kHashBytes));
}

}  // namespace postern

#endif  // POSTERN_COMMON_CRYPTO_VALUE_HASH_H_
