#ifndef POSTERN_EXECUTOR_SERVICE_SERVER_RECONNECT_H_
#define POSTERN_EXECUTOR_SERVICE_SERVER_RECONNECT_H_

#include "common/rpc/server.h"
#include "executor-service/server/data_source.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {

// Reconnects each of `providers` that `request` lists, and sends a
// ReloadCredentialsResponse to `responder` when all attempts have ended.
void ReconnectProviders(const Providers& providers,
                        const v1::ReloadCredentialsRequest& request,
                        const rpc::Responder& responder);

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_SERVER_RECONNECT_H_
