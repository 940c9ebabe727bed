#ifndef POSTERN_COMMON_AUTH_SEALER_H_
#define POSTERN_COMMON_AUTH_SEALER_H_

#include <initializer_list>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/auth/seal_label.h"
#include "google/protobuf/message_lite.h"

namespace postern {

// Encrypts and authenticates messages as opaque tokens for clients. A token is
// bound to a list of strings and to its message type.
class Sealer {
 public:
  using Binding = std::initializer_list<absl::string_view>;

  // Loads the key from `key_file` in `state_dir`, and generates it if the file
  // does not exist.
  static absl::StatusOr<Sealer> Load(const std::string& state_dir,
                                     const std::string& key_file);

  // Returns the HMAC of `data` in hex.
  std::string ComputeDigest(absl::string_view data) const;

  std::string Seal(SealLabel label,
                   const google::protobuf::MessageLite& content,
                   Binding binding) const;

  // Decrypts `token` into `content`. Returns false unless it was sealed with
  // this key and `binding`.
  bool Open(SealLabel label, absl::string_view token, Binding binding,
            google::protobuf::MessageLite& content) const;

 private:
  explicit Sealer(std::string key) : key_(std::move(key)) {}

  std::string key_;
};

}  // namespace postern

#endif  // POSTERN_COMMON_AUTH_SEALER_H_
