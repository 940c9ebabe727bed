#ifndef POSTERN_EXECUTOR_SERVICE_CATALOG_SCHEMA_CHECK_H_
#define POSTERN_EXECUTOR_SERVICE_CATALOG_SCHEMA_CHECK_H_

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {

// Expressions over the pg_class row "c", for Relation.definition_checksum and
// Relation.rule_checksum.
inline constexpr char kDefinitionChecksumSql[] =
    "(SELECT COALESCE(pg_catalog.sum(pg_catalog.hashname(attname) # "
    "atttypid::pg_catalog.int4 # attnum * 65599), 0) FROM "
    "pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0) + "
    "(SELECT COALESCE(pg_catalog.sum(part), 0)::pg_catalog.int8 FROM ("
    "SELECT pg_catalog.hashtext(pg_catalog.concat(indkey, indimmediate, "
    "indpred IS NULL))::pg_catalog.int8 FROM pg_catalog.pg_index "
    "WHERE indrelid = c.oid AND indisunique AND indisvalid "
    "UNION ALL SELECT inhrelid::pg_catalog.int8 FROM pg_catalog.pg_inherits "
    "WHERE inhparent = c.oid "
    "UNION ALL SELECT oid::pg_catalog.int8 FROM pg_catalog.pg_rewrite "
    "WHERE ev_class = c.oid "
    "UNION ALL SELECT oid::pg_catalog.int8 FROM pg_catalog.pg_attrdef "
    "WHERE adrelid = c.oid "
    "UNION ALL SELECT oid::pg_catalog.int8 FROM pg_catalog.pg_constraint "
    "WHERE conrelid = c.oid) AS p (part)) + "
    "pg_catalog.hashtext(pg_catalog.concat(c.relname, "
    "c.relnamespace::pg_catalog.regnamespace, c.relkind, c.relowner, "
    "c.relrowsecurity, c.relforcerowsecurity, c.reloptions))";
inline constexpr char kRuleChecksumSql[] =
    "(SELECT COALESCE(pg_catalog.sum(pg_catalog.hashtext(pg_catalog.concat("
    "w.xmin, rolsuper, rolbypassrls))), 0) FROM pg_catalog.pg_rewrite w, "
    "pg_catalog.pg_roles r WHERE ev_class = c.oid AND r.oid = c.relowner)";

// A prepared check may skip its comparison until the relations next change. So
// close the connection after any error in a check.

// Returns a query to run before the statements of `plan`, in their transaction.
// It locks the relations of the plan against DDL, and fails if one of them, or
// the role's exemption from row security, differs from `schema`. Returns an
// empty string if the plan depends on neither.
std::string BuildSchemaCheckSql(const Schema& schema, const v1::Plan& plan);

// Returns an expression that fails in the same way if the triggers of the
// tables `oids` differ from those in `schema`.
std::string BuildTriggerCheckSql(const Schema& schema,
                                 absl::Span<const uint32_t> oids);

// Returns true if `error`, from one of these checks, shows that the schema has
// changed.
bool IsSchemaChange(const DatabaseError& error);

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_CATALOG_SCHEMA_CHECK_H_
