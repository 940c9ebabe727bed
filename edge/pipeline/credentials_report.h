#ifndef POSTERN_EDGE_PIPELINE_CREDENTIALS_REPORT_H_
#define POSTERN_EDGE_PIPELINE_CREDENTIALS_REPORT_H_

#include "proto/executor/v1/executor.pb.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::edge {

// Returns the result of reload_credentials: one row for each provider of
// `reload`, with its status from `response`.
executor::v1::Result RenderCredentialsReport(
    const policy::v1::CredentialsReload& reload,
    const executor::v1::ReloadCredentialsResponse& response);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_CREDENTIALS_REPORT_H_
