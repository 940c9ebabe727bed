#include "executor-service/catalog/schema_check.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/quoted_text.h"
#include "common/results/error_markers.h"
#include "executor-service/catalog/schema.h"
#include "executor-service/driver/connection.h"
#include "proto/executor/v1/catalog.pb.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern::executor {
namespace {

constexpr char kSchemaChangeMarker[] = "postern: the schema has changed";

const v1::DatabaseRole& FindSessionRole(const v1::Catalog& catalog,
                                        const std::string& database_role) {
  for (const v1::DatabaseRole& role : catalog.roles()) {
    if (database_role.empty() ? role.is_login() : role.name() == database_role)
      return role;
  }
  return v1::DatabaseRole::default_instance();
}

bool IsRowSecurityActive(const v1::Relation& relation,
                         const v1::DatabaseRole& role) {
  return relation.has_row_security() && !role.bypasses_row_security() &&
         (relation.forces_row_security() ||
          std::ranges::count(role.owner_oids(), relation.owner_oid()) == 0);
}

bool IsInLoginPath(const v1::Relation& relation, const v1::Catalog& catalog) {
  return std::ranges::find(catalog.search_path(), relation.schema()) -
             catalog.search_path().begin() <
         catalog.login_path_size();
}

// Appends the relation `oid` and, at any depth, a view's sources and the
// children that can have children.
void AppendWithSources(uint32_t oid, const Schema& schema,
                       std::vector<uint32_t>& oids) {
  const v1::Relation* relation = schema.FindRelation(oid);
  if (relation == nullptr || std::ranges::count(oids, oid) > 0) return;
  oids.push_back(oid);
  for (const uint32_t child_oid : relation->children()) {
    const v1::Relation* child = schema.FindRelation(child_oid);
    if (child != nullptr && (relation->kind() != "p" || child->kind() == "p"))
      AppendWithSources(child_oid, schema, oids);
  }
  if (relation->kind() != "v") return;
  for (const uint32_t source_oid : relation->view_sources())
    AppendWithSources(source_oid, schema, oids);
}

// Returns a condition that runs `query`, which returns no row, only in a
// transaction in which PostgreSQL analyzes the statement: when it is prepared,
// and after DDL on one of the relations `oids`. 'now' is evaluated at
// analysis. query_to_xml() keeps `query` out of the plan, since initializing it
// would cost more than a key read.
std::string RunAfterInvalidation(absl::Span<const uint32_t> oids,
                                 const std::string& query) {
  std::string sql;
  for (const uint32_t oid : oids)
    absl::StrAppend(&sql, "'", oid, "'::pg_catalog.regclass IS NULL OR ");
  return absl::StrCat(
      sql,
      "CASE WHEN 'now'::pg_catalog.timestamptz = pg_catalog.now() THEN "
      "pg_catalog.query_to_xml(",
      QuoteLiteral(query), ", true, true, '') IS NULL END");
}

std::string BuildCheckQuery(absl::string_view source,
                            absl::string_view condition) {
  return absl::StrCat("SELECT FROM ", source, " HAVING NOT ",
                      BuildAssertionSql(condition, kSchemaChangeMarker));
}

}  // namespace

std::string BuildSchemaCheckSql(const Schema& schema, const v1::Plan& plan) {
  const v1::SessionContext& session = plan.session();
  if (session.relations().empty() && !plan.runs_user_code()) return "";
  std::vector<uint32_t> oids;
  std::string lock_sql = "true";
  std::string conditions;
  for (const v1::RelationReference& reference : session.relations()) {
    const v1::Relation* relation = schema.FindRelation(reference.oid());
    if (relation == nullptr) continue;
    AppendWithSources(reference.oid(), schema, oids);
    // The parser locks the relation. The planner then drops the subquery, so it
    // needs no privilege and is never executed.
    absl::StrAppend(&lock_sql, " OR EXISTS (SELECT FROM ",
                    QuoteIdentifier(relation->schema()), ".",
                    QuoteIdentifier(relation->name()), ")");
    if (reference.is_unqualified() &&
        IsInLoginPath(*relation, schema.catalog()))
      absl::StrAppend(&conditions, " AND pg_catalog.pg_table_is_visible(",
                      reference.oid(), "::pg_catalog.oid)");
  }

  const v1::DatabaseRole& role =
      FindSessionRole(schema.catalog(), session.database_role());
  int64_t checksum = 0;
  for (const uint32_t oid : oids) {
    const v1::Relation& relation = *schema.FindRelation(oid);
    checksum += relation.definition_checksum();
    if (plan.runs_user_code())
      checksum += relation.rule_checksum() +
                  static_cast<int>(IsRowSecurityActive(relation, role));
  }
  std::string checksum_sql = kDefinitionChecksumSql;
  if (plan.runs_user_code()) {
    absl::StrAppend(
        &checksum_sql, " + ", kRuleChecksumSql,
        " + pg_catalog.row_security_active(c.oid)::pg_catalog.int4");
    absl::StrAppend(&conditions, " AND (SELECT ",
                    role.bypasses_row_security() ? "" : "NOT ",
                    "(rolsuper OR rolbypassrls) FROM pg_catalog.pg_roles WHERE "
                    "rolname = current_user)");
  }
  const std::string source =
      absl::StrCat("pg_catalog.pg_class c WHERE c.oid = ANY ('{",
                   absl::StrJoin(oids, ","), "}')");
  const std::string comparison = absl::StrCat(
      "COALESCE(pg_catalog.sum(", checksum_sql, "), 0) = ", checksum);
  // A change to a role invalidates no statement.
  if (plan.runs_user_code())
    return BuildCheckQuery(absl::StrCat(source, " AND (", lock_sql, ")"),
                           comparison + conditions);
  return absl::StrCat(
      "SELECT WHERE (", lock_sql, ") AND (",
      RunAfterInvalidation(oids, BuildCheckQuery(source, comparison)),
      " OR NOT ", BuildAssertionSql("true" + conditions, kSchemaChangeMarker),
      ")");
}

std::string BuildTriggerCheckSql(const Schema& schema,
                                 absl::Span<const uint32_t> oids) {
  return RunAfterInvalidation(
      oids,
      BuildCheckQuery(
          absl::StrCat("pg_catalog.pg_trigger WHERE tgrelid = ANY ('{",
                       absl::StrJoin(oids, ","), "}')"),
          absl::StrCat("COALESCE(pg_catalog.sum(oid::pg_catalog.int8), 0) = ",
                       schema.ComputeTriggerChecksum(oids))));
}

bool IsSchemaChange(const DatabaseError& error) {
  return error.sqlstate == "42P01" ||  // undefined_table
         absl::StrContains(error.primary_message, kSchemaChangeMarker);
}

}  // namespace postern::executor
