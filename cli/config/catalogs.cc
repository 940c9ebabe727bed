#include "cli/config/catalogs.h"

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cli/support/blocking_client.h"
#include "cli/support/socket_directory.h"
#include "common/base/status_macros.h"
#include "common/rpc/methods.h"
#include "executor-service/server/service.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::cli {

absl::StatusOr<std::map<std::string, executor::v1::Catalog>> ReadCatalogs(
    const config::Config& config) {
  ASSIGN_OR_RETURN(const std::unique_ptr<SocketDirectory> socket_directory,
                   SocketDirectory::Create());
  const std::string address = socket_directory->GetSocketAddress("executor");
  ASSIGN_OR_RETURN(const std::unique_ptr<Service> executor,
                   executor::StartService(config, {address}));
  executor::v1::GetCatalogRequest request;
  request.set_config_version(config.version);
  ASSIGN_OR_RETURN(
      const executor::v1::GetCatalogResponse response,
      BlockingClient(address).Call(executor::v1::kGetCatalog, request));
  return std::map<std::string, executor::v1::Catalog>(
      response.catalogs().begin(), response.catalogs().end());
}

}  // namespace postern::cli
