#ifndef POSTERN_AUDIT_SERVICE_STORE_SQLITE_H_
#define POSTERN_AUDIT_SERVICE_STORE_SQLITE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "audit-service/store/database.h"

namespace postern::audit {

// Opens audit.sqlite in `state_dir`, which several processes may have open.
// Creates the missing directory and file if `create_if_missing` is true. Error
// messages include the path.
absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(
    const std::string& state_dir, bool create_if_missing);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_STORE_SQLITE_H_
