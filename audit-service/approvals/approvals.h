#ifndef POSTERN_AUDIT_SERVICE_APPROVALS_APPROVALS_H_
#define POSTERN_AUDIT_SERVICE_APPROVALS_APPROVALS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "audit-service/search/search_index.h"
#include "audit-service/store/store.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern::audit {

// A user who is logged in to the console, or who owns the state directory.
struct Approver {
  std::string principal;
  // From ExtractIdentifiers(). Empty for an OS user.
  std::vector<std::string> identifiers;
};

// Manages the approval requests that are resolved outside the agent's client.
// All state is in the audit log. Not thread-safe.
class Approvals {
 public:
  // `store` and `index` must outlive this object.
  Approvals(Store& store, SearchIndex& index) : store_(store), index_(index) {}

  // Returns the unexpired approval requests that have no response, oldest
  // first.
  absl::StatusOr<std::vector<v1::Record>> ListPending(absl::Time now);

  absl::StatusOr<v1::FindApprovalResponse> FindApproval(
      const v1::FindApprovalRequest& request, absl::Time now);

  // Records the response to `approval_id`. These errors are user-facing:
  // NotFound: the request has expired, has a response, or does not exist.
  // PermissionDenied: the request needs an approver other than the requester.
  absl::Status RecordResponse(const std::string& approval_id, bool is_approved,
                              const Approver& approver,
                              v1::ApprovalChannel channel, absl::Time now);

 private:
  absl::StatusOr<std::vector<v1::Record>> FindUnexpired(v1::Filter filter,
                                                        absl::Time now);

  Store& store_;
  SearchIndex& index_;
};

// Returns true if `approval_request` requires a second person and `approver` is
// its requester.
bool IsSelfApproval(const v1::Record& approval_request,
                    const Approver& approver);

// Returns the response record for `approval_request`, with the same call
// details.
v1::Record MakeResponseRecord(v1::Record approval_request,
                              v1::CallDecision decision, absl::Time now);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_APPROVALS_APPROVALS_H_
