#include "common/config/loader/flags.h"

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/config/loader/environment.h"
#include "common/config/loader/loader.h"
#include "common/config/role_names.h"
#include "common/flags/command_line.h"
#include "common/telemetry/log.h"

namespace postern::config {
namespace {

// Rejects a `role` that looks like a misspelling of a configured role: an
// unknown role has the permissions of "authenticated", which may be wider.
absl::Status CheckRoleName(const std::string& role, const Config& config) {
  const std::string name = absl::AsciiStrToLower(role);
  if (config.wider_roles.contains(name)) return absl::OkStatus();
  const std::string message =
      absl::StrCat("The config does not name the role ", Quote(role));
  for (const auto& [configured_role, wider_roles] : config.wider_roles) {
    if (!AreNearIdentical(name, configured_role)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(message, ". Did you mean ", Quote(configured_role),
                     "? If not, add it to runtime.roles."));
  }
  LogWarning(message + ", so it has the rights of \"authenticated\".");
  return absl::OkStatus();
}

}  // namespace

void ConfigFlags::AddConfigOption(Command& command) {
  command.AddOption("-c,--config", "FILE", file,
                    "The rules, as a dab-config.json");
}

void ConfigFlags::AddOptionsWithDsn(Command& command) {
  AddConfigOption(command);
  command.AddOption("--dsn", "DSN", dsn,
                    absl::StrCat("No config: serve all that this login may "
                                 "use. Also read from ",
                                 kDsnVariable));
}

void ConfigFlags::AddOptionsWithoutDsn(Command& command) {
  AddConfigOption(command);
  command.AddFlag("--no-config", no_config,
                  "Go with an executor that runs with --dsn");
}

void ConfigFlags::AddOverrideOptions(Command& command) {
  command.AddOption("--mode", "MODE", overrides.mode,
                    "The most permissive mode of any role: " +
                        absl::StrJoin(GetModeNames(), ", "));
  command.AddOption("--approval", "WHERE", overrides.approval,
                    "The least strict approval of any role: " +
                        absl::StrJoin(GetApprovalNames(), ", "));
}

absl::StatusOr<Config> ConfigFlags::Load() const {
  const std::string effective_dsn =
      file.empty() && dsn.empty() ? Environment().Get(kDsnVariable).value_or("")
                                  : dsn;
  if (file.empty() == (effective_dsn.empty() && !no_config)) {
    return absl::InvalidArgumentError(
        "Give either a config with -c FILE, or a database with --dsn DSN (for "
        "postern-edge and postern-policy, --no-config).");
  }
  ASSIGN_OR_RETURN(Config config, file.empty()
                                      ? MakeWholeDatabaseConfig(effective_dsn)
                                      : LoadConfig(file, ReadFile));
  RETURN_IF_ERROR(ApplyOverrides(overrides, config));
  return config;
}

absl::StatusOr<Config> ConfigFlags::LoadForRole(const std::string& role,
                                                bool has_claims) const {
  ASSIGN_OR_RETURN(Config config, Load());
  if (std::error_code ignored;
      file.empty() && dsn.empty() &&
      (role != kAnonymousRole || has_claims ||
       std::filesystem::exists(kDefaultFile, ignored))) {
    return absl::InvalidArgumentError(absl::StrCat(
        "Without -c, no rules apply, yet there is a role, a claim or a ",
        kDefaultFile, " here. Give -c ", kDefaultFile,
        ", or --dsn to serve all that the login may use."));
  }
  if (!file.empty()) RETURN_IF_ERROR(CheckRoleName(role, config));
  return config;
}

}  // namespace postern::config
