#ifndef POSTERN_COMMON_BASE_AUDIT_SCHEMA_H_
#define POSTERN_COMMON_BASE_AUDIT_SCHEMA_H_

namespace postern {

// The PostgreSQL schema of the audit log. Executors exclude it from the
// catalog, so its objects cannot be entities.
inline constexpr char kAuditSchema[] = "postern_audit";

}  // namespace postern

#endif  // POSTERN_COMMON_BASE_AUDIT_SCHEMA_H_
