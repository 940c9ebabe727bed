#ifndef POSTERN_AUDIT_SERVICE_INTEGRITY_CHECKPOINT_H_
#define POSTERN_AUDIT_SERVICE_INTEGRITY_CHECKPOINT_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"

namespace postern::audit {

inline constexpr char kCheckpointKeyFile[] = "checkpoint.key";
// The `tool` value of the record that reports a new key in kCheckpointKeyFile.
inline constexpr char kKeyChangeTool[] = "audit_key_change";

// A signed statement about one record of the hash chain, serialized as a token
// without whitespace. docs/audit-format.md specifies it.
struct Checkpoint {
  enum class Kind : uint8_t {
    kHead,     // `seq` was the last record.
    kRemoval,  // Retention deleted the records up to `seq`.
  };

  // Returns all checkpoints in `text`, in order. Does not verify signatures.
  static std::vector<Checkpoint> ParseAll(absl::string_view text);

  bool IsSignedBy(absl::Span<const std::string> public_keys) const;
  std::string ToString() const;

  Kind kind = Kind::kHead;
  int64_t seq = 0;
  std::string hash;
  int64_t unix_seconds = 0;
  std::string signature;
};

// Holds the key that signs checkpoints.
class CheckpointSigner {
 public:
  // Loads the key in `state_dir`, or creates the key if it does not exist.
  static absl::StatusOr<CheckpointSigner> Load(const std::string& state_dir);

  Checkpoint Sign(Checkpoint::Kind kind, int64_t seq, absl::string_view hash,
                  absl::Time now) const;

  // Returns the public key in hexadecimal.
  std::string GetPublicKey() const;

 private:
  explicit CheckpointSigner(std::string key) : key_(std::move(key)) {}

  std::string key_;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_INTEGRITY_CHECKPOINT_H_
