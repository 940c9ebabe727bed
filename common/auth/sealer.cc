#include "common/auth/sealer.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/crypto/crypto.h"
#include "common/crypto/key_file.h"

namespace postern {
namespace {

std::string BuildAssociatedData(SealLabel label, Sealer::Binding binding) {
  std::string context(label.value);
  for (const absl::string_view part : binding) {
    absl::StrAppend(&context, ":", part.size(), ":", part);
  }
  return context;
}

}  // namespace

absl::StatusOr<Sealer> Sealer::Load(const std::string& state_dir,
                                    const std::string& key_file) {
  ASSIGN_OR_RETURN(std::string key, LoadOrCreateKey(state_dir, key_file));
  return Sealer(std::move(key));
}

std::string Sealer::ComputeDigest(absl::string_view data) const {
  return absl::BytesToHexString(HmacSha256(Sha256(key_), data));
}

std::string Sealer::Seal(SealLabel label,
                         const google::protobuf::MessageLite& content,
                         Binding binding) const {
  return postern::Seal(key_, BuildAssociatedData(label, binding),
                       content.SerializeAsString());
}

bool Sealer::Open(SealLabel label, absl::string_view token, Binding binding,
                  google::protobuf::MessageLite& content) const {
  const std::optional<std::string> bytes =
      Unseal(key_, BuildAssociatedData(label, binding), token);
  return bytes.has_value() && content.ParseFromString(*bytes);
}

}  // namespace postern
