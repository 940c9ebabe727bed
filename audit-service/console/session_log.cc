#include "audit-service/console/session_log.h"

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "audit-service/record/entry.h"
#include "common/base/status_macros.h"
#include "common/json/json_text.h"

namespace postern::audit {

// The store retains only the first record with a given call id and reports
// success for duplicates, so the stored record is read back.
absl::StatusOr<bool> SessionLog::RecordLogin(const v1::ConsoleSession& session,
                                             const std::string& credential_id) {
  RETURN_IF_ERROR(AppendRecord(session, "console_sign_in", credential_id));
  ASSIGN_OR_RETURN(const std::string entry,
                   store_.FindByCallId(credential_id, v1::PHASE_ADMIN_EVENT));
  return absl::StrContains(entry, ToJsonString(session.id()));
}

absl::Status SessionLog::RecordLogout(const v1::ConsoleSession& session) {
  return AppendRecord(session, "console_sign_out", session.id());
}

absl::StatusOr<bool> SessionLog::IsLoggedOut(
    const v1::ConsoleSession& session) {
  ASSIGN_OR_RETURN(const std::string entry,
                   store_.FindByCallId(session.id(), v1::PHASE_ADMIN_EVENT));
  return !entry.empty();
}

absl::Status SessionLog::AppendRecord(const v1::ConsoleSession& session,
                                      const char* tool,
                                      const std::string& call_id) {
  v1::Record record =
      MakeReviewRecord(session.principal(), tool,
                       JsonObjectWriter()
                           .AddBool("auditor", session.is_auditor())
                           .AddBool("approver", session.is_approver())
                           .AddString("session_id", session.id())
                           .Finish(),
                       absl::Now());
  record.set_call_id(call_id);
  const absl::Status status = store_.Append({&record, 1}).front();
  if (status.ok()) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("The audit log cannot record ",
                                             tool, ": ", status.message()));
}

}  // namespace postern::audit
