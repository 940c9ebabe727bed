#include "tests/support/issuer.h"

#include <arpa/inet.h>
#include <cjose/cjose.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/json/json.h"

namespace postern::test {
namespace {

std::string SignToken(const cjose_jwk_t* key, const std::string& algorithm,
                      const std::string& key_id, const Json& claims) {
  const std::shared_ptr<cjose_header_t> header(cjose_header_new(nullptr),
                                               cjose_header_release);
  cjose_header_set(header.get(), "alg", algorithm.c_str(), nullptr);
  cjose_header_set(header.get(), "kid", key_id.c_str(), nullptr);
  const std::string text = claims.dump();
  const std::shared_ptr<cjose_jws_t> jws(
      cjose_jws_sign(key, header.get(),
                     reinterpret_cast<const uint8_t*>(text.data()), text.size(),
                     nullptr),
      cjose_jws_release);
  const char* token = nullptr;
  if (!cjose_jws_export(jws.get(), &token, nullptr))
    throw std::runtime_error("Cannot sign the JWT.");
  return token;
}

Json ExportPublicKey(const cjose_jwk_t* key, int generation) {
  const std::shared_ptr<char> text(
      cjose_jwk_to_json(key, /*priv=*/false, nullptr), free);
  Json jwk = Json::parse(text.get());
  jwk["kid"] = absl::StrCat(generation);
  return jwk;
}

}  // namespace

Issuer::Issuer() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET,
                      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(socket_, generic_address, size) != 0 ||
      listen(socket_, SOMAXCONN) != 0 ||
      getsockname(socket_, generic_address, &size) != 0) {
    throw std::runtime_error("Cannot listen on a loopback port.");
  }
  url_ = absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port), "/realm");
  RotateKeys();
  server_thread_ = std::thread([this] { Serve(); });
}

Issuer::~Issuer() {
  shutdown(socket_, SHUT_RDWR);
  server_thread_.join();
  close(socket_);
}

std::string Issuer::BuildHostConfig(
    const std::string& extra_jwt_members) const {
  return absl::StrCat(
      R"("host": {"authentication": {"provider": "Custom", "jwt": {"issuer": ")",
      url_, R"(", "audience": "postern")", extra_jwt_members, "}}}");
}

Json Issuer::BuildClaims(const Json& overrides) const {
  Json claims = {{"iss", url_},
                 {"aud", "postern"},
                 {"sub", "u1"},
                 {"exp", absl::ToUnixSeconds(absl::Now()) + 3600}};
  claims.merge_patch(overrides);
  return claims;
}

std::string Issuer::IssueToken(const Json& claims,
                               const std::string& algorithm) const {
  const std::scoped_lock lock(keys_mutex_);
  return SignToken((algorithm == "ES256" ? ec_key_ : rsa_key_).get(), algorithm,
                   absl::StrCat(generation_), BuildClaims(claims));
}

std::string Issuer::IssueTokenSignedWithPublicKey() const {
  const std::scoped_lock lock(keys_mutex_);
  const std::string secret =
      ExportPublicKey(rsa_key_.get(), generation_).dump();
  const Key key(
      cjose_jwk_create_oct_spec(reinterpret_cast<const uint8_t*>(secret.data()),
                                secret.size(), nullptr),
      cjose_jwk_release);
  return SignToken(key.get(), "HS256", absl::StrCat(generation_),
                   BuildClaims(Json::object()));
}

void Issuer::SetTokenResponse(const Json& response) {
  const std::scoped_lock lock(keys_mutex_);
  token_response_ = response;
}

void Issuer::RotateKeys() {
  const std::scoped_lock lock(keys_mutex_);
  rsa_key_ = {cjose_jwk_create_RSA_random(2048, nullptr, 0, nullptr),
              cjose_jwk_release};
  ec_key_ = {cjose_jwk_create_EC_random(CJOSE_JWK_EC_P_256, nullptr),
             cjose_jwk_release};
  ++generation_;
}

void Issuer::Serve() const {
  for (int client = 0;
       (client = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;
       close(client)) {
    std::array<char, 4096> request{};
    if (read(client, request.data(), request.size() - 1) <= 0 ||
        is_unavailable_)
      continue;
    const std::scoped_lock lock(keys_mutex_);
    Json document = {{"keys",
                      {ExportPublicKey(rsa_key_.get(), generation_),
                       ExportPublicKey(ec_key_.get(), generation_)}}};
    if (absl::StartsWith(request.data(),
                         "GET /realm/.well-known/openid-configuration ")) {
      document = {{"issuer", url_},
                  {"jwks_uri", url_ + "/keys"},
                  {"authorization_endpoint", url_ + "/authorize"},
                  {"token_endpoint", url_ + "/token"}};
    } else if (absl::StartsWith(request.data(), "POST /realm/token ")) {
      document = token_response_;
    }
    const std::string response = "HTTP/1.0 200 OK\r\n\r\n" + document.dump();
    send(client, response.data(), response.size(), MSG_NOSIGNAL);
  }
}

}  // namespace postern::test
