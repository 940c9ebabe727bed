#ifndef POSTERN_CLI_CONFIG_CATALOGS_H_
#define POSTERN_CLI_CONFIG_CATALOGS_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "common/config/config.h"
#include "proto/executor/v1/catalog.pb.h"

namespace postern::cli {

// Returns the catalog of each data source in `config`, keyed by provider.
// Starts an in-process executor to read them.
absl::StatusOr<std::map<std::string, executor::v1::Catalog>> ReadCatalogs(
    const config::Config& config);

}  // namespace postern::cli

#endif  // POSTERN_CLI_CONFIG_CATALOGS_H_
