#include "executor-service/server/reconnect.h"

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "common/results/failure.h"
#include "common/rpc/server.h"
#include "executor-service/server/data_source.h"

namespace postern::executor {

void ReconnectProviders(const Providers& providers,
                        const v1::ReloadCredentialsRequest& request,
                        const rpc::Responder& responder) {
  // The deleter sends `response` when the last reconnect callback releases it.
  const std::shared_ptr<v1::ReloadCredentialsResponse> response(
      new v1::ReloadCredentialsResponse,
      [responder](const v1::ReloadCredentialsResponse* final_response) {
        responder.Send(*final_response);
        delete final_response;
      });
  for (const std::string& provider : request.providers()) {
    const auto source = providers.find(provider);
    if (source == providers.end()) continue;
    source->second->Reconnect([response, provider](const absl::Status& status) {
      (*response->mutable_failures())[provider] =
          status.ok() ? Failure() : ToFailure(status);
    });
  }
}

}  // namespace postern::executor
