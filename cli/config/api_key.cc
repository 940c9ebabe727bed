#include "cli/config/api_key.h"

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "common/crypto/crypto.h"
#include "common/flags/command_line.h"
#include "common/json/json.h"
#include "common/json/json_text.h"

namespace postern::cli {
namespace {

constexpr size_t kKeyBytes = 32;

absl::Status PrintNewKey(const std::string& name, const std::string& role) {
  if (!IsUtf8(name) || !IsUtf8(role))
    return absl::InvalidArgumentError("--name and --role must be UTF-8.");
  const std::string key = "postern_" + GenerateRandomHex(kKeyBytes);
  absl::PrintF(
      "Give the caller this header. The key is kept nowhere:\n\n  "
      "Authorization: Bearer %s\n\n"
      "Add this to the list runtime.host.authentication.api-keys:\n\n  %s\n",
      key,
      JsonObjectWriter()
          .AddString("name", name)
          .AddString("role", role)
          .AddString("sha256", Sha256Hex(key))
          .Finish());
  return absl::OkStatus();
}

}  // namespace

void AddApiKeyCommand(Command& program) {
  const auto name = std::make_shared<std::string>();
  const auto role = std::make_shared<std::string>();
  Command command = program.AddSubcommand(
      "api-key", "Make an API key, and print its entry for the config");
  command.AddRequiredOption("--name", "NAME", *name,
                            "What the audit log calls its holder");
  command.AddRequiredOption("--role", "ROLE", *role,
                            "The role that it is bound to");
  command.SetAction([name, role] { return PrintNewKey(*name, *role); });
}

}  // namespace postern::cli
