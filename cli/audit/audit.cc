#include "cli/audit/audit.h"

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/console/authenticator.h"
#include "audit-service/maintenance/clock_guard.h"
#include "audit-service/query/query_service.h"
#include "cli/audit/audit_search.h"
#include "cli/audit/audit_verify.h"
#include "cli/audit/log_access.h"
#include "cli/support/output.h"
#include "common/auth/os_user.h"
#include "common/base/address.h"
#include "common/base/status_macros.h"
#include "common/flags/command_line.h"

namespace postern::cli {
namespace {

struct Flags {
  LogFlags log;
  std::string argument;
};

absl::Status PrintRules(const Flags& flags) {
  ASSIGN_OR_RETURN(
      const std::unique_ptr<audit::AuditQueryService> query_service,
      flags.log.OpenStore());
  ASSIGN_OR_RETURN(const std::string rules,
                   query_service->store().FindRules(flags.argument));
  if (rules.empty())
    return absl::NotFoundError(
        "No rules are stored for this digest. Pass a record's complete "
        "policy_digest.");
  return Print(rules + "\n");
}

absl::Status ResumeRetention(const Flags& flags) {
  ASSIGN_OR_RETURN(
      const std::unique_ptr<audit::AuditQueryService> query_service,
      flags.log.OpenStore());
  const absl::Time now = absl::Now();
  RETURN_IF_ERROR(
      audit::ConfirmClock(query_service->store(), GetOsPrincipal(), now));
  return Print(absl::StrCat(
      "Confirmed that the time is ",
      absl::FormatTime("%Y-%m-%d %H:%M UTC", now, absl::UTCTimeZone()),
      ". A running server resumes retention within a minute.\n"));
}

absl::Status PrintLink(const Flags& flags) {
  const std::optional<Url> url = SplitUrl(flags.argument);
  if (!url.has_value())
    return absl::InvalidArgumentError(
        "Give the console's address, such as http://127.0.0.1:5001.");
  ASSIGN_OR_RETURN(const std::string link,
                   audit::CreateLocalLoginLink(
                       absl::StrCat(url->scheme, "://", url->authority),
                       flags.log.state_dir));
  return Print(link + "\n");
}

}  // namespace

void AddAuditCommands(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command audit =
      program.AddSubcommand("audit", "Search, export and verify the audit log");
  AddSearchCommands(audit);
  AddVerifyCommands(audit);

  Command rules_command =
      audit.AddSubcommand("rules", "Print the rules behind a policy_digest");
  flags->log.AddStoreFlags(rules_command);
  rules_command.AddRequiredOption("digest", "DIGEST", flags->argument,
                                  "From a record");
  rules_command.SetAction([flags] { return PrintRules(*flags); });

  Command resume_command = audit.AddSubcommand(
      "resume-retention",
      "Confirm that the clock is right, after a jump suspended retention");
  flags->log.AddStoreFlags(resume_command);
  resume_command.SetAction([flags] { return ResumeRetention(*flags); });

  Command link_command = audit.AddSubcommand(
      "link", "Print a link that signs you in to a local console");
  link_command.AddOption("--state-dir", "DIR", flags->log.state_dir,
                         "The server's state directory");
  link_command.AddRequiredOption("url", "URL", flags->argument,
                                 "The console's address");
  link_command.SetAction([flags] { return PrintLink(*flags); });
}

}  // namespace postern::cli
