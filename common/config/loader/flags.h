#ifndef POSTERN_COMMON_CONFIG_LOADER_FLAGS_H_
#define POSTERN_COMMON_CONFIG_LOADER_FLAGS_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/config/config.h"
#include "common/flags/command_line.h"

namespace postern::config {

// The command-line flags that select a program's config.
struct ConfigFlags {
  std::string file;
  std::string dsn;
  bool no_config = false;
  Overrides overrides;

  // Adds -c.
  void AddConfigOption(Command& command);
  // Adds -c and --dsn, for a program that connects to the database.
  void AddOptionsWithDsn(Command& command);
  // Adds -c and --no-config, for a program that must not receive the connection
  // string.
  void AddOptionsWithoutDsn(Command& command);
  // Adds --mode and --approval.
  void AddOverrideOptions(Command& command);

  absl::StatusOr<Config> Load() const;
  // Like Load(), for a user command. Fails if POSTERN_DSN alone would bypass an
  // intended config. `role` and `has_claims` come from other flags.
  absl::StatusOr<Config> LoadForRole(const std::string& role,
                                     bool has_claims) const;
};

// The config file of the Data API builder subcommands when -c is absent.
inline constexpr char kDefaultFile[] = "dab-config.json";

// The alternative to --dsn, which other users can read in the process list.
inline constexpr char kDsnVariable[] = "POSTERN_DSN";

}  // namespace postern::config

#endif  // POSTERN_COMMON_CONFIG_LOADER_FLAGS_H_
