#ifndef POSTERN_EDGE_AUTH_LOCAL_CALLER_H_
#define POSTERN_EDGE_AUTH_LOCAL_CALLER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::edge {

// Returns the Caller for this process's OS user, who is trusted to choose
// `role` and `claims`. Each claim has the form NAME=VALUE; a repeated NAME
// yields a list.
absl::StatusOr<policy::v1::Caller> MakeLocalCaller(
    const std::string& role, const std::vector<std::string>& claims);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_AUTH_LOCAL_CALLER_H_
