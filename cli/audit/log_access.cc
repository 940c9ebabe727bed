#include "cli/audit/log_access.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/query/query_service.h"
#include "cli/support/blocking_client.h"
#include "common/auth/os_user.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/config/config.h"
#include "common/config/loader/loader.h"
#include "common/flags/command_line.h"
#include "common/rpc/credentials.h"
#include "common/rpc/methods.h"

namespace postern::cli {

void LogFlags::AddStoreFlags(Command& command) {
  command.AddOption("--state-dir", "DIR", state_dir,
                    "Where the log and its keys are kept");
  command.AddOption("-c,--config", "FILE", config_file,
                    "The server's config, if it has runtime.audit");
}

void LogFlags::AddAllFlags(Command& command) {
  AddStoreFlags(command);
  command.AddOption("--address", "ADDRESS", address,
                    "An audit service to ask instead");
  tls_options.AddTlsFlag(command);
}

absl::StatusOr<config::Config> LogFlags::LoadConfig() const {
  return config_file.empty() ? config::Config()
                             : config::LoadConfig(config_file, ReadFile);
}

absl::StatusOr<std::unique_ptr<audit::AuditQueryService>> LogFlags::OpenStore()
    const {
  ASSIGN_OR_RETURN(const config::Config config, LoadConfig());
  ASSIGN_OR_RETURN(std::unique_ptr<audit::AuditQueryService> query_service,
                   audit::AuditQueryService::Open(
                       {state_dir, config.audit.connection_string},
                       /*create_if_missing=*/false));
  query_service->set_hash_key(config.audit.hash_key);
  return query_service;
}

absl::StatusOr<LogReader> LogReader::Open(const LogFlags& flags,
                                          bool record_access) {
  LogReader reader;
  reader.record_access_ = record_access;
  if (flags.address.empty()) {
    ASSIGN_OR_RETURN(reader.query_service_, flags.OpenStore());
  } else {
    RETURN_IF_ERROR(rpc::ValidateTlsOptions(flags.tls_options));
    reader.client_ =
        std::make_unique<BlockingClient>(flags.address, flags.tls_options);
  }
  return reader;
}

absl::StatusOr<audit::v1::SearchResponse> LogReader::ReadPage(
    const audit::v1::SearchRequest& request) {
  if (query_service_ != nullptr)
    return record_access_ ? query_service_->Search(request)
                          : query_service_->index().Search(request);
  return client_->Call(audit::v1::kSearch, request);
}

absl::Status LogReader::Read(audit::v1::SearchRequest request,
                             PageCallback reader) {
  request.set_reader(GetOsPrincipal());
  while (true) {
    ASSIGN_OR_RETURN(audit::v1::SearchResponse page, ReadPage(request));
    if (request.before_seq() == 0) request.set_before_seq(page.head_seq() + 1);
    if (!request.newest_first()) page.set_head_seq(request.before_seq() - 1);
    RETURN_IF_ERROR(reader(page));
    if (request.limit() > 0) {
      request.set_limit(request.limit() -
                        std::ranges::count(page.json_lines(), '\n'));
      if (request.limit() == 0) return absl::OkStatus();
    }
    if (page.stop_seq() == 0) return absl::OkStatus();
    request.newest_first() ? request.set_before_seq(page.stop_seq())
                           : request.set_after_seq(page.stop_seq());
  }
}

}  // namespace postern::cli
