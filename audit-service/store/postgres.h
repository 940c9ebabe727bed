#ifndef POSTERN_AUDIT_SERVICE_STORE_POSTGRES_H_
#define POSTERN_AUDIT_SERVICE_STORE_POSTGRES_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "audit-service/store/database.h"

namespace postern::audit {

// Opens the log in the schema kAuditSchema, which several services may share.
// Creates the missing schema and tables if `create_if_missing` is true.
// Reconnects on the next use after a lost connection.
absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(
    const std::string& connection_string, bool create_if_missing);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_STORE_POSTGRES_H_
