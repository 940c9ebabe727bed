#ifndef POSTERN_COMMON_CRYPTO_CRYPTO_H_
#define POSTERN_COMMON_CRYPTO_CRYPTO_H_

#include <cstddef>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

// Thread-safe wrappers for OpenSSL primitives. They abort on an internal
// OpenSSL error, which is not recoverable.
namespace postern {

inline constexpr size_t kSealKeyBytes = 32;

// Return the SHA-256 of `data`, as 32 bytes or in lower-case hex.
std::string Sha256(absl::string_view data);
std::string Sha256Hex(absl::string_view data);

std::string HmacSha256(absl::string_view key, absl::string_view data);

// Ed25519, on raw keys and signatures. A private key is any 32 bytes.
std::string DeriveEd25519PublicKey(absl::string_view private_key);
std::string SignEd25519(absl::string_view private_key, absl::string_view data);
bool VerifyEd25519Signature(absl::string_view signature,
                            absl::string_view public_key,
                            absl::string_view data);

// Return cryptographically secure random bytes, raw or in lower-case hex.
std::string GenerateRandomBytes(size_t count);
std::string GenerateRandomHex(size_t byte_count);

// Compares `a` and `b` in constant time.
bool AreSecretsEqual(absl::string_view a, absl::string_view b);

// Encrypts and authenticates `content` as a URL-safe token (AES-256-GCM).
// `context` is associated data: it is not stored, and Unseal() requires the
// same value.
std::string Seal(absl::string_view key, absl::string_view context,
                 absl::string_view content);

// Decrypts `token`. Returns nullopt if it was modified, or sealed with another
// `key` or `context`.
std::optional<std::string> Unseal(absl::string_view key,
                                  absl::string_view context,
                                  absl::string_view token);

}  // namespace postern

#endif  // POSTERN_COMMON_CRYPTO_CRYPTO_H_
