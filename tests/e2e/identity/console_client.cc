#include "tests/e2e/identity/console_client.h"

#include <cstddef>
#include <stdexcept>
#include <string>

#include "absl/strings/match.h"
#include "common/json/json.h"
#include "tests/support/gateway.h"
#include "tests/support/issuer.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {

std::string ExtractValue(const std::string& text, const std::string& prefix,
                         const char* terminators) {
  const size_t prefix_offset = text.find(prefix);
  if (prefix_offset == std::string::npos) return "";
  const size_t start = prefix_offset + prefix.size();
  return text.substr(start, text.find_first_of(terminators, start) - start);
}

ConsoleClient::ConsoleClient(Gateway& gateway)
    : state_dir_(gateway.state_dir()) {
  constexpr char kPrefix[] = "Audit console: http://";
  Process& server = gateway.process();
  if (!WaitUntil([&] { return absl::StrContains(server.output(), kPrefix); }))
    throw std::runtime_error("No console address: " + server.errors());
  origin_ = "http://" + ExtractValue(server.output(), kPrefix, "/\n");
}

std::string ConsoleClient::CreateLink() const {
  Process command(
      {kPosternPath, "audit", "link", origin_, "--state-dir", state_dir_});
  if (command.Wait() != 0) throw std::runtime_error(command.errors());
  return ExtractValue(command.output(), origin_);
}

HttpReply ConsoleClient::OpenLink(const std::string& path) {
  HttpReply reply = Get(path);
  if (reply.headers.contains("set-cookie"))
    cookie = ExtractValue(reply.headers["set-cookie"], "", ";");
  return reply;
}

HttpReply ConsoleClient::LogIn(Issuer& issuer, Json id_claims,
                               const std::string& access_token) {
  const std::string location = OpenLink("/sign-in").headers["location"];
  id_claims["nonce"] = ExtractValue(location, "&nonce=", "&");
  id_token = issuer.IssueToken(id_claims);
  issuer.SetTokenResponse(
      {{"id_token", id_token}, {"access_token", access_token}});
  return OpenLink("/callback?code=1&state=" +
                  ExtractValue(location, "&state=", "&"));
}

HttpReply ConsoleClient::Get(const std::string& path) const {
  return SendHttpRequest("GET", origin_ + path, "", {{"Cookie", cookie}});
}

HttpReply ConsoleClient::Post(const std::string& path, const Json& body) const {
  return SendHttpRequest("POST", origin_ + path, DumpJson(body),
                         {{"Cookie", cookie}, {"Origin", origin_}});
}

}  // namespace postern::test
