#ifndef POSTERN_AUDIT_SERVICE_CONSOLE_SESSION_LOG_H_
#define POSTERN_AUDIT_SERVICE_CONSOLE_SESSION_LOG_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "audit-service/store/store.h"
#include "proto/audit/v1/console.pb.h"

namespace postern::audit {

// Records console logins and logouts in the audit log. These records make a
// login link single-use and revoke a session, on all replicas and across
// restarts. They outlive links and sessions, because retention is at least one
// day. All errors come from the store. Not thread-safe.
class SessionLog {
 public:
  // `store` must outlive this object.
  explicit SessionLog(Store& store) : store_(store) {}

  // Records the start of `session`, unless a session was already started with
  // `credential_id`. Returns true if `session` is the one that was recorded.
  absl::StatusOr<bool> RecordLogin(const v1::ConsoleSession& session,
                                   const std::string& credential_id);

  absl::Status RecordLogout(const v1::ConsoleSession& session);

  absl::StatusOr<bool> IsLoggedOut(const v1::ConsoleSession& session);

 private:
  absl::Status AppendRecord(const v1::ConsoleSession& session, const char* tool,
                            const std::string& call_id);

  Store& store_;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_CONSOLE_SESSION_LOG_H_
