#include "policy-service/sql/resolver/information_schema.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/json/json_text.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::policy {
namespace {

constexpr DiscoveryColumn kSchemata[] = {
    {"catalog_name", "text", "pg_catalog.current_database()"},
    {"schema_name", "text"}};
constexpr DiscoveryColumn kTables[] = {
    {"table_catalog", "text", "pg_catalog.current_database()"},
    {"table_schema", "text"},
    {"table_name", "text"},
    {"table_type", "text"}};
constexpr DiscoveryColumn kColumns[] = {
    {"table_catalog", "text", "pg_catalog.current_database()"},
    {"table_schema", "text"},
    {"table_name", "text"},
    {"column_name", "text"},
    {"ordinal_position", "int4"},
    {"column_default", "text"},
    {"is_nullable", "text"},
    {"data_type", "text",
     "COALESCE(data_type, pg_catalog.format_type(type_oid, NULL))"},
    {"character_maximum_length", "int4"},
    {"udt_name", "text"}};

const char* GetTableType(const pg::Relation& relation) {
  if (relation.kind() == "v") return "VIEW";
  if (relation.kind() == "m") return "MATERIALIZED VIEW";
  return relation.kind() == "f" ? "FOREIGN" : "BASE TABLE";
}

void AddColumns(const Entity& entity, const JsonObjectWriter& table,
                const RoleContext& context, std::vector<std::string>& rows) {
  int position = 0;
  for (const Field* field : entity.GetVisibleFields(context.role)) {
    const pg::Column& column = *field->column;
    const pg::Type& type = context.catalog.GetBaseType(column.type_oid());
    JsonObjectWriter row = table;
    // A default expression could reference hidden objects.
    row.AddString("column_name", column.name())
        .AddNumber("ordinal_position", ++position)
        .AddOptionalString("column_default",
                           column.has_default() ? "DEFAULT" : "")
        .AddString("is_nullable", column.not_null() ? "NO" : "YES")
        .AddOptionalString("data_type", type.element_oid() != 0 ? "ARRAY"
                                        : type.origin() == pg::ORIGIN_BUILT_IN
                                            ? ""
                                            : "USER-DEFINED")
        .AddNumber("type_oid", type.oid())
        .AddString("udt_name", type.name());
    if (column.max_length() > 0)
      row.AddNumber("character_maximum_length", column.max_length());
    rows.push_back(row.Finish());
  }
}

std::string BuildRowsJson(absl::string_view name, const RoleContext& context) {
  std::vector<std::string> rows;
  absl::flat_hash_set<absl::string_view> schemas;
  for (const Entity* entity : ListSqlEntities(context)) {
    const SqlName& object = entity->sql_name;
    if (name == "schemata" && schemas.insert(object.schema).second)
      rows.push_back(
          JsonObjectWriter().AddString("schema_name", object.schema).Finish());
    if (entity->relation == nullptr) continue;
    JsonObjectWriter table;
    table.AddString("table_schema", object.schema)
        .AddString("table_name", object.name);
    if (name == "columns") AddColumns(*entity, table, context, rows);
    if (name == "tables")
      rows.push_back(
          table.AddString("table_type", GetTableType(*entity->relation))
              .Finish());
  }
  return ToJsonArray(rows);
}

}  // namespace

absl::Span<const DiscoveryColumn> GetDiscoveryColumns(const SqlName& name) {
  if (name.schema != "information_schema") return {};
  if (name.name == "schemata") return kSchemata;
  if (name.name == "tables") return kTables;
  if (name.name == "columns") return kColumns;
  return {};
}

std::string BuildDiscoverySql(const SqlName& name, const RoleContext& context,
                              Statement& statement) {
  std::vector<std::string> outputs;
  std::string definitions;
  for (const DiscoveryColumn& column : GetDiscoveryColumns(name)) {
    outputs.push_back(
        absl::StrCat(column.sql.empty() ? column.name : column.sql,
                     "::pg_catalog.", column.type, " AS ", column.name));
    absl::StrAppend(&definitions, column.name, " pg_catalog.", column.type,
                    ", ");
  }
  // Reuse the parameter if the statement references the view more than once.
  const std::string label = name.ToString();
  const auto& fields = statement.parameter_fields();
  const auto existing_parameter = std::ranges::find(fields, label);
  const std::string rows =
      existing_parameter != fields.end()
          ? absl::StrCat("$", existing_parameter - fields.begin() + 1)
          : BindParameter(BuildRowsJson(name.name, context), label, statement);
  return absl::StrCat("(SELECT ", absl::StrJoin(outputs, ", "),
                      " FROM pg_catalog.json_to_recordset(", rows, ") AS t (",
                      definitions, "type_oid pg_catalog.oid))");
}

}  // namespace postern::policy
