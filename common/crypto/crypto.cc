#include "common/crypto/crypto.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/telemetry/log.h"

namespace postern {
namespace {

constexpr size_t kNonceBytes = 12;
constexpr size_t kTagBytes = 16;

void CheckOpenSslResult(bool succeeded) {
  if (succeeded) return;
  LogError("OpenSSL failed.");
  std::abort();
}

const unsigned char* AsBytes(absl::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* AsMutableBytes(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using DigestContext = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

Key LoadPrivateKey(absl::string_view bytes) {
  return {EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr,
                                       AsBytes(bytes), bytes.size()),
          EVP_PKEY_free};
}

// Encrypts `input` and fills `tag`, or decrypts it and checks `tag`.
std::optional<std::string> RunGcm(bool encrypt, absl::string_view key,
                                  absl::string_view nonce,
                                  absl::string_view context,
                                  absl::string_view input, std::string& tag) {
  static const EVP_CIPHER* const kCipher =
      EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>
      cipher_context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* gcm = cipher_context.get();
  std::string output(input.size(), '\0');
  int size = 0;
  CheckOpenSslResult(
      key.size() == kSealKeyBytes && gcm != nullptr &&
      EVP_CipherInit_ex2(gcm, kCipher, AsBytes(key), AsBytes(nonce),
                         encrypt ? 1 : 0, nullptr) == 1 &&
      EVP_CipherUpdate(gcm, nullptr, &size, AsBytes(context),
                       static_cast<int>(context.size())) == 1 &&
      EVP_CipherUpdate(gcm, AsMutableBytes(output), &size, AsBytes(input),
                       static_cast<int>(input.size())) == 1);
  const auto transfer_tag = [&](int direction) {
    CheckOpenSslResult(
        EVP_CIPHER_CTX_ctrl(gcm, direction, kTagBytes, tag.data()) == 1);
  };
  if (!encrypt) transfer_tag(EVP_CTRL_AEAD_SET_TAG);
  if (EVP_CipherFinal_ex(gcm, AsMutableBytes(output) + size, &size) != 1) {
    return std::nullopt;
  }
  if (encrypt) transfer_tag(EVP_CTRL_AEAD_GET_TAG);
  return output;
}

}  // namespace

std::string Sha256(absl::string_view data) {
  static const EVP_MD* const kDigest = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::string digest(EVP_MD_get_size(kDigest), '\0');
  CheckOpenSslResult(EVP_Digest(data.data(), data.size(),
                                AsMutableBytes(digest), nullptr, kDigest,
                                nullptr) == 1);
  return digest;
}

std::string Sha256Hex(absl::string_view data) {
  return absl::BytesToHexString(Sha256(data));
}

std::string HmacSha256(absl::string_view key, absl::string_view data) {
  std::string mac(EVP_MAX_MD_SIZE, '\0');
  size_t size = 0;
  CheckOpenSslResult(EVP_Q_mac(nullptr, "HMAC", nullptr, "SHA256", nullptr,
                               key.data(), key.size(), AsBytes(data),
                               data.size(), AsMutableBytes(mac), mac.size(),
                               &size) != nullptr);
  return mac.substr(0, size);
}

std::string DeriveEd25519PublicKey(absl::string_view private_key) {
  std::string key(private_key.size(), '\0');
  size_t size = key.size();
  CheckOpenSslResult(
      EVP_PKEY_get_raw_public_key(LoadPrivateKey(private_key).get(),
                                  AsMutableBytes(key), &size) == 1);
  return key;
}

std::string SignEd25519(absl::string_view private_key, absl::string_view data) {
  const Key key = LoadPrivateKey(private_key);
  const DigestContext digest_context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(key.get()), '\0');
  size_t size = signature.size();
  CheckOpenSslResult(EVP_DigestSignInit(digest_context.get(), nullptr, nullptr,
                                        nullptr, key.get()) == 1 &&
                     EVP_DigestSign(digest_context.get(),
                                    AsMutableBytes(signature), &size,
                                    AsBytes(data), data.size()) == 1);
  return signature;
}

bool VerifyEd25519Signature(absl::string_view signature,
                            absl::string_view public_key,
                            absl::string_view data) {
  const Key key(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr,
                                  AsBytes(public_key), public_key.size()),
      EVP_PKEY_free);
  const DigestContext digest_context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return key != nullptr &&
         EVP_DigestVerifyInit(digest_context.get(), nullptr, nullptr, nullptr,
                              key.get()) == 1 &&
         EVP_DigestVerify(digest_context.get(), AsBytes(signature),
                          signature.size(), AsBytes(data), data.size()) == 1;
}

std::string GenerateRandomBytes(size_t count) {
  std::string bytes(count, '\0');
  CheckOpenSslResult(
      RAND_bytes(AsMutableBytes(bytes), static_cast<int>(count)) == 1);
  return bytes;
}

std::string GenerateRandomHex(size_t byte_count) {
  return absl::BytesToHexString(GenerateRandomBytes(byte_count));
}

bool AreSecretsEqual(absl::string_view a, absl::string_view b) {
  return a.size() == b.size() &&
         CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string Seal(absl::string_view key, absl::string_view context,
                 absl::string_view content) {
  const std::string nonce = GenerateRandomBytes(kNonceBytes);
  std::string tag(kTagBytes, '\0');
  const std::optional<std::string> encrypted =
      RunGcm(/*encrypt=*/true, key, nonce, context, content, tag);
  CheckOpenSslResult(encrypted.has_value());
  return absl::WebSafeBase64Escape(absl::StrCat(nonce, tag, *encrypted));
}

std::optional<std::string> Unseal(absl::string_view key,
                                  absl::string_view context,
                                  absl::string_view token) {
  std::string bytes;
  if (!absl::WebSafeBase64Unescape(token, &bytes) ||
      bytes.size() < kNonceBytes + kTagBytes) {
    return std::nullopt;
  }
  const absl::string_view token_bytes = bytes;
  std::string tag = bytes.substr(kNonceBytes, kTagBytes);
  return RunGcm(/*encrypt=*/false, key, token_bytes.substr(0, kNonceBytes),
                context, token_bytes.substr(kNonceBytes + kTagBytes), tag);
}

}  // namespace postern
