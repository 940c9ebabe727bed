#ifndef POSTERN_CLI_AUDIT_LOG_ACCESS_H_
#define POSTERN_CLI_AUDIT_LOG_ACCESS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/query/query_service.h"
#include "cli/support/blocking_client.h"
#include "common/base/files.h"
#include "common/config/config.h"
#include "common/flags/command_line.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern::cli {

// The flags that locate the audit log.
struct LogFlags {
  std::string state_dir = GetDefaultStateDirectory();
  std::string config_file;
  std::string address;
  TlsOptions tls_options;

  // Adds --state-dir and -c.
  void AddStoreFlags(Command& command);
  // Also adds --address.
  void AddAllFlags(Command& command);

  // Loads `config_file`, or returns the default config if it is empty.
  absl::StatusOr<config::Config> LoadConfig() const;
  absl::StatusOr<std::unique_ptr<audit::AuditQueryService>> OpenStore() const;
};

// Reads the audit log directly from its store or through an audit service.
class LogReader {
 public:
  using PageCallback =
      absl::FunctionRef<absl::Status(const audit::v1::SearchResponse&)>;

  // Opens the log. An audit service records every access, regardless of
  // `record_access`.
  static absl::StatusOr<LogReader> Open(const LogFlags& flags,
                                        bool record_access);

  // Calls `reader` for each result page, up to the head of the log at the start
  // of the search. `request.limit` applies to the total over all pages.
  absl::Status Read(audit::v1::SearchRequest request, PageCallback reader);

  // Returns null if the log is read through an audit service.
  audit::AuditQueryService* query_service() const {
    return query_service_.get();
  }

 private:
  absl::StatusOr<audit::v1::SearchResponse> ReadPage(
      const audit::v1::SearchRequest& request);

  std::unique_ptr<audit::AuditQueryService> query_service_;
  std::unique_ptr<BlockingClient> client_;
  bool record_access_ = true;
};

}  // namespace postern::cli

#endif  // POSTERN_CLI_AUDIT_LOG_ACCESS_H_
