#include "cli/audit/approve.h"

#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "audit-service/approvals/approvals.h"
#include "audit-service/query/query_service.h"
#include "cli/audit/log_access.h"
#include "cli/support/output.h"
#include "common/auth/os_user.h"
#include "common/base/status_macros.h"
#include "common/base/unicode_escape.h"
#include "common/flags/command_line.h"

namespace postern::cli {
namespace {

// Returns the user's decision, or nullopt if the request is to remain pending.
std::optional<bool> PromptForApproval() {
  std::cout << "\nApprove? [y]es, [n]o, or Enter to skip: " << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    const std::string response =
        absl::AsciiStrToLower(absl::StripAsciiWhitespace(line));
    if (response.empty()) break;
    if (response == "y" || response == "yes" || response == "n" ||
        response == "no")
      return response.front() == 'y';
    std::cout << "Type y or n, or just Enter: " << std::flush;
  }
  return std::nullopt;
}

absl::Status RunApprove(const LogFlags& flags) {
  ASSIGN_OR_RETURN(
      const std::unique_ptr<audit::AuditQueryService> query_service,
      flags.OpenStore());
  ASSIGN_OR_RETURN(const std::vector<audit::v1::Record> approval_requests,
                   query_service->approvals().ListPending(absl::Now()));
  if (approval_requests.empty())
    return Print("No call is waiting for approval.\n");
  const audit::Approver approver{GetOsPrincipal()};
  RETURN_IF_ERROR(query_service->RecordLogAccess(approver.principal,
                                                 "audit_waiting", "{}"));
  for (int request_number = 0;
       const audit::v1::Record& approval_request : approval_requests) {
    const absl::StatusOr<std::string> text =
        query_service->GetPromptText(approval_request);
    std::cout << "\n== Call " << ++request_number << " of "
              << approval_requests.size() << "\n\n"
              << EscapeInvisibleCharacters(
                     text.ok() ? *text : text.status().message(), "\n")
              << "\n";
    if (!text.ok()) continue;
    if (audit::IsSelfApproval(approval_request, approver)) {
      std::cout
          << "\nThis call is your own, and needs a second person's approval.\n";
      continue;
    }
    const std::optional<bool> is_approved = PromptForApproval();
    if (!is_approved.has_value()) {
      std::cout << "Skipped.\n";
      continue;
    }
    const absl::Status status = query_service->approvals().RecordResponse(
        approval_request.approval_id(), *is_approved, approver,
        audit::v1::APPROVAL_CHANNEL_TERMINAL, absl::Now());
    if (!absl::IsNotFound(status)) RETURN_IF_ERROR(status);
    std::cout << (!status.ok() ? status.message()
                  : *is_approved
                      ? "Approved. It runs once, when the agent sends it again."
                      : "Declined.")
              << "\n";
  }
  std::cout << std::flush;
  return absl::OkStatus();
}

}  // namespace

void AddApproveCommand(Command& program) {
  const auto flags = std::make_shared<LogFlags>();
  Command command = program.AddSubcommand(
      "approve",
      "Ask about each call that waits for approval outside its client");
  flags->AddStoreFlags(command);
  command.SetAction([flags] { return RunApprove(*flags); });
}

}  // namespace postern::cli
