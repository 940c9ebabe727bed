#ifndef POSTERN_COMMON_CRYPTO_KEY_FILE_H_
#define POSTERN_COMMON_CRYPTO_KEY_FILE_H_

#include <string>

#include "absl/status/statusor.h"

namespace postern {

// Returns the kSealKeyBytes bytes of the file `name` in `state_dir`, or in
// POSTERN_KEY_DIR if that is set.
absl::StatusOr<std::string> LoadKey(const std::string& state_dir,
                                    const std::string& name);

// Like LoadKey(), but creates a missing file in `state_dir` with a random key.
// Logs a warning if the key differs from the previously loaded key.
absl::StatusOr<std::string> LoadOrCreateKey(const std::string& state_dir,
                                            const std::string& name);

}  // namespace postern

#endif  // POSTERN_COMMON_CRYPTO_KEY_FILE_H_
