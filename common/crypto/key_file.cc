#include "common/crypto/key_file.h"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/crypto/crypto.h"
#include "common/telemetry/log.h"

namespace postern {
namespace {

constexpr char kKeyDirVariable[] = "POSTERN_KEY_DIR";

// Logs a warning if `key` differs from the key last loaded from `path`, and
// stores its fingerprint.
absl::Status UpdateFingerprint(const std::string& path,
                               const std::string& key) {
  const std::string fingerprint_path = path + ".fingerprint";
  const std::string fingerprint = HmacSha256(key, "key fingerprint");
  if (ReadFile(fingerprint_path).value_or(fingerprint) != fingerprint) {
    LogWarning(absl::StrCat(
        path,
        " was lost or replaced. What the previous key sealed, signed or hashed "
        "does not match the new one. If that was not intended, restore the "
        "file and restart."));
    unlink(fingerprint_path.c_str());
  }
  return CreateFileOnce(fingerprint_path, fingerprint);
}

}  // namespace

absl::StatusOr<std::string> LoadKey(const std::string& state_dir,
                                    const std::string& name) {
  const char* key_dir = std::getenv(kKeyDirVariable);
  const std::string path =
      absl::StrCat(key_dir != nullptr ? key_dir : state_dir, "/", name);
  const absl::StatusOr<std::string> content = ReadFile(path);
  RETURN_IF_ERROR(content.status());
  if (content->size() == kSealKeyBytes) return *content;
  return absl::FailedPreconditionError(absl::StrCat(
      path, " must hold exactly ", kSealKeyBytes,
      " bytes. Restore it, or delete it to get a new key, under which nothing "
      "that the old one sealed or signed is valid."));
}

absl::StatusOr<std::string> LoadOrCreateKey(const std::string& state_dir,
                                            const std::string& name) {
  if (std::getenv(kKeyDirVariable) != nullptr) return LoadKey(state_dir, name);
  const std::string path = absl::StrCat(state_dir, "/", name);
  RETURN_IF_ERROR(CreatePrivateDirectory(state_dir));
  RETURN_IF_ERROR(CreateFileOnce(path, GenerateRandomBytes(kSealKeyBytes)));
  ASSIGN_OR_RETURN(std::string key, LoadKey(state_dir, name));
  // The directory may be read-only, with keys that an operator supplied.
  UpdateFingerprint(path, key).IgnoreError();
  return key;
}

}  // namespace postern
