#include "audit-service/integrity/checkpoint.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/base/status_macros.h"
#include "common/crypto/crypto.h"
#include "common/crypto/key_file.h"
#include "re2/re2.h"

namespace postern::audit {
namespace {

std::string BuildSignedPayload(const Checkpoint& checkpoint) {
  return absl::StrCat(checkpoint.kind == Checkpoint::Kind::kHead
                          ? "postern-checkpoint"
                          : "postern-removal",
                      ":1:", checkpoint.seq, ":", checkpoint.hash, ":",
                      checkpoint.unix_seconds);
}

// Abseil's hex decoding function differs between Debian releases.
std::string FromHex(absl::string_view hex) {
  std::string bytes;
  for (int byte = 0;
       hex.size() >= 2 && absl::SimpleHexAtoi(hex.substr(0, 2), &byte);
       hex.remove_prefix(2))
    bytes += static_cast<char>(byte);
  return bytes;
}

}  // namespace

std::vector<Checkpoint> Checkpoint::ParseAll(absl::string_view text) {
  static const auto& kCheckpointPattern = *new RE2(
      R"(postern-(checkpoint|removal):1:(\d{1,18}):([0-9a-f]{64}):(\d{1,18}):([0-9a-f]{128}))");
  std::vector<Checkpoint> checkpoints;
  re2::StringPiece remaining(text.data(), text.size());
  std::string kind;
  for (Checkpoint checkpoint;
       RE2::FindAndConsume(&remaining, kCheckpointPattern, &kind,
                           &checkpoint.seq, &checkpoint.hash,
                           &checkpoint.unix_seconds, &checkpoint.signature);) {
    checkpoint.kind = kind == "removal" ? Kind::kRemoval : Kind::kHead;
    checkpoints.push_back(checkpoint);
  }
  return checkpoints;
}

bool Checkpoint::IsSignedBy(absl::Span<const std::string> public_keys) const {
  return std::ranges::any_of(public_keys, [this](const std::string& key) {
    return VerifyEd25519Signature(FromHex(signature), FromHex(key),
                                  BuildSignedPayload(*this));
  });
}

std::string Checkpoint::ToString() const {
  return absl::StrCat(BuildSignedPayload(*this), ":", signature);
}

absl::StatusOr<CheckpointSigner> CheckpointSigner::Load(
    const std::string& state_dir) {
  ASSIGN_OR_RETURN(std::string key,
                   LoadOrCreateKey(state_dir, kCheckpointKeyFile));
  return CheckpointSigner(std::move(key));
}

Checkpoint CheckpointSigner::Sign(Checkpoint::Kind kind, int64_t seq,
                                  absl::string_view hash,
                                  absl::Time now) const {
  Checkpoint checkpoint{kind, seq, std::string(hash), absl::ToUnixSeconds(now)};
  checkpoint.signature =
      absl::BytesToHexString(SignEd25519(key_, BuildSignedPayload(checkpoint)));
  return checkpoint;
}

std::string CheckpointSigner::GetPublicKey() const {
  return absl::BytesToHexString(DeriveEd25519PublicKey(key_));
}

}  // namespace postern::audit
