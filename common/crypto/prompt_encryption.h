// Encrypts the unhashed text of an approval prompt for the audit log. `key` is
// runtime.audit.hash-key or, if that is unset, the content of kPromptKeyFile.

#ifndef POSTERN_COMMON_CRYPTO_PROMPT_ENCRYPTION_H_
#define POSTERN_COMMON_CRYPTO_PROMPT_ENCRYPTION_H_

#include <optional>
#include <string>

#include "common/crypto/crypto.h"

namespace postern {

// Audit services share this file, and edges do not have it.
inline constexpr char kPromptKeyFile[] = "console.key";

inline std::string SealPrompt(const std::string& key,
                              const std::string& approval_id,
                              const std::string& text) {
  return Seal(Sha256(key), approval_id, text);
}

inline std::optional<std::string> UnsealPrompt(
    const std::string& key, const std::string& approval_id,
    const std::string& sealed_prompt) {
  return Unseal(Sha256(key), approval_id, sealed_prompt);
}

}  // namespace postern

#endif  // POSTERN_COMMON_CRYPTO_PROMPT_ENCRYPTION_H_
