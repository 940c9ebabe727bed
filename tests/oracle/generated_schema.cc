#include "tests/oracle/generated_schema.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "common/json/json.h"
#include "tests/oracle/random_generator.h"

namespace postern::test {
namespace {

using Type = GeneratedSchema::Type;

constexpr int kTableCount = 3;
constexpr int kRoleCount = 4;
constexpr const char* kActions[] = {"read", "create", "update", "delete"};
constexpr const char* kSqlCommands[] = {"SELECT", "INSERT", "UPDATE", "DELETE"};
constexpr const char* kTypes[] = {"int", "text", "numeric", "bool", "date"};

GeneratedSchema::Table MakeTable(int table_index, RandomGenerator& rng) {
  GeneratedSchema::Table table{
      absl::StrCat("t", table_index),
      {{"id", Type::kInt},
       {absl::StrCat("tenant", table_index), Type::kInt},
       {absl::StrCat("fuse", table_index), Type::kInt}},
      rng.SampleBernoulli(15)};
  for (int i = 0, column_count = 3 + rng.NextInt(3); i < column_count; ++i) {
    const auto type =
        static_cast<Type>(i < 2 ? i : rng.NextInt(std::size(kTypes)));
    table.columns.push_back(
        {i < 2 && rng.SampleBernoulli(60)
             ? absl::StrCat("shared", i)
             : absl::StrCat(rng.SampleBernoulli(20) ? "Col" : "col",
                            table_index, "_", i),
         type});
  }
  table.is_view = table_index == kTableCount - 1 && rng.SampleBernoulli(70);
  return table;
}

void AddRowRule(const GeneratedSchema::Table& table, RandomGenerator& rng,
                GeneratedSchema::Grant& grant) {
  const GeneratedSchema::Column& tenant_column = table.columns[1];
  const bool uses_claim = rng.SampleBernoulli(50);
  grant.filter = absl::StrCat("@item.", tenant_column.name,
                              uses_claim ? " eq @claims.tenant" : " lt 3");
  grant.condition =
      tenant_column.GetQuotedName() +
      (uses_claim
           ? " = coalesce(current_setting('oracle.tenant', true), '1')::int"
           : " < 3");
  if (rng.SampleBernoulli(50)) return;
  const GeneratedSchema::Column& int_column = table.columns[3];
  const GeneratedSchema::Column& text_column = table.columns[4];
  const std::string lower_bound = GenerateLiteral(Type::kInt, rng);
  const std::string text_literal = GenerateLiteral(Type::kText, rng);
  absl::StrAppend(&grant.filter, " and (@item.", int_column.name, " ge ",
                  lower_bound, " or @item.", text_column.name, " ne ",
                  text_literal, ")");
  absl::StrAppend(&grant.condition, " AND (", int_column.GetQuotedName(),
                  " >= ", lower_bound, " OR ", text_column.GetQuotedName(),
                  " <> ", text_literal, ")");
}

std::array<GeneratedSchema::Grant, 4> MakeGrants(
    const GeneratedSchema::Table& table, RandomGenerator& rng) {
  std::array<GeneratedSchema::Grant, 4> grants;
  for (const GeneratedSchema::Action action :
       {GeneratedSchema::kRead, GeneratedSchema::kCreate,
        GeneratedSchema::kUpdate, GeneratedSchema::kDelete}) {
    GeneratedSchema::Grant& grant = grants[action];
    if (action != GeneratedSchema::kRead && rng.SampleBernoulli(50)) {
      grant = grants[GeneratedSchema::kRead];
    } else {
      if (rng.SampleBernoulli(75)) AddRowRule(table, rng, grant);
      const int hidden_percent = rng.SampleBernoulli(70) ? 25 : 0;
      for (size_t i = 1; i < table.columns.size(); ++i) {
        if (rng.SampleBernoulli(hidden_percent))
          grant.hidden_columns.insert(table.columns[i].name);
      }
    }
    if (action == GeneratedSchema::kDelete) grant.hidden_columns.clear();
    grant.is_granted = rng.SampleBernoulli(95);
  }
  GeneratedSchema::Grant& read_grant = grants[GeneratedSchema::kRead];
  const std::string& text_column = table.columns[4].name;
  if (read_grant.is_granted &&
      !read_grant.hidden_columns.contains(text_column) &&
      rng.SampleBernoulli(35)) {
    read_grant.masked_column = text_column;
    for (const GeneratedSchema::Action action :
         {GeneratedSchema::kCreate, GeneratedSchema::kUpdate})
      grants[action].has_include = rng.SampleBernoulli(70);
  }
  if (!table.is_view) return grants;
  // A row upserted through a view must satisfy both the create and update
  // rules.
  grants[GeneratedSchema::kCreate].filter =
      grants[GeneratedSchema::kUpdate].filter;
  grants[GeneratedSchema::kCreate].condition =
      grants[GeneratedSchema::kUpdate].condition;
  for (GeneratedSchema::Grant& grant : grants)
    absl::StrAppend(&grant.condition, grant.condition.empty() ? "" : " AND ",
                    table.columns[2].GetQuotedName(), " <> ",
                    GeneratedSchema::kHiddenRowSentinel);
  return grants;
}

// The planner tests each of these filters after a caller's cheap condition.
std::string RenderView(const GeneratedSchema::Table& table,
                       RandomGenerator& rng) {
  const std::string sentinel_column = table.columns[2].GetQuotedName();
  const std::string filter = rng.PickString(
      {"oracle.is_intact($0)", "$0 IN (SELECT generate_series(0, 9))",
       "NOT EXISTS (SELECT FROM generate_series(70, 80) n WHERE n = $0)"});
  std::vector<std::string> outputs;
  outputs.reserve(table.columns.size());
  for (const GeneratedSchema::Column& column : table.columns)
    outputs.push_back(column.GetQuotedName());
  if (rng.SampleBernoulli(40))
    outputs[2] = absl::Substitute("$0 + 0 / ($0 - $1) AS $0", sentinel_column,
                                  GeneratedSchema::kHiddenRowSentinel);
  const bool is_nested = rng.SampleBernoulli(40);
  return absl::StrCat(
      "CREATE FUNCTION oracle.is_intact(int) RETURNS bool STABLE LANGUAGE "
      "plpgsql AS 'BEGIN RETURN $1 <> ",
      GeneratedSchema::kHiddenRowSentinel, "; END'; CREATE VIEW ",
      is_nested ? "inner_view" : table.name, " AS SELECT ",
      absl::StrJoin(outputs, ", "), " FROM ", table.GetBaseTableName(),
      " WHERE ", absl::Substitute(filter, sentinel_column), ";",
      is_nested
          ? absl::StrCat("CREATE VIEW ", table.name, " AS TABLE inner_view;")
          : "");
}

std::string BuildTableSql(const GeneratedSchema::Table& table,
                          RandomGenerator& rng) {
  const std::string name = table.GetBaseTableName();
  std::string sql =
      absl::StrCat("CREATE TABLE ", name, " (id int PRIMARY KEY, gone int");
  for (size_t i = 1; i < table.columns.size(); ++i) {
    const GeneratedSchema::Column& column = table.columns[i];
    absl::StrAppend(&sql, ", ", column.GetQuotedName(), " ",
                    kTypes[static_cast<int>(column.type)], " DEFAULT ",
                    i < 3 ? "1" : GenerateLiteral(column.type, rng));
  }
  sql += table.is_partitioned
             ? absl::Substitute(
                   ") PARTITION BY RANGE (id); CREATE TABLE $0_low PARTITION "
                   "OF $0 FOR VALUES FROM (0) TO (6); CREATE TABLE $0_rest "
                   "PARTITION OF $0 DEFAULT;",
                   name)
             : ");";
  absl::SubstituteAndAppend(&sql,
                            "ALTER TABLE $0 DROP gone, ENABLE ROW LEVEL "
                            "SECURITY; CREATE INDEX ON $0 ($1);",
                            name,
                            rng.PickElement(table.columns).GetQuotedName());
  for (int id = 1; id <= GeneratedSchema::kRowCount; ++id) {
    const bool is_hidden_row = rng.SampleBernoulli(20);
    absl::StrAppend(
        &sql, "INSERT INTO ", name, " VALUES (", id, ", ",
        is_hidden_row ? rng.PickString({"9", "NULL"})
                      : rng.PickString({"1", "1", "2"}),
        ", ",
        is_hidden_row ? GeneratedSchema::kHiddenRowSentinel : rng.NextInt(4));
    for (size_t i = 3; i < table.columns.size(); ++i)
      absl::StrAppend(&sql, ", ",
                      rng.SampleBernoulli(12)
                          ? "NULL"
                          : GenerateLiteral(table.columns[i].type, rng));
    sql += ");";
  }
  if (table.is_view) sql += RenderView(table, rng);
  return sql + absl::Substitute("CREATE TABLE oracle.$0 AS TABLE $0;", name);
}

std::string BuildGrantSql(const GeneratedSchema::Table& table,
                          const std::string& role, int action,
                          const GeneratedSchema::Grant& grant) {
  std::vector<std::string> columns;
  for (const GeneratedSchema::Column& column : table.columns) {
    if (!grant.hidden_columns.contains(column.name))
      columns.push_back(column.GetQuotedName());
  }
  return absl::Substitute(
      "GRANT $0 $1 ON $2 TO $3; CREATE POLICY $3_$0 ON $2 FOR $0 TO $3 $4 "
      "($5);",
      kSqlCommands[action],
      grant.hidden_columns.empty() ? ""
                                   : "(" + absl::StrJoin(columns, ", ") + ")",
      table.GetBaseTableName(), role,
      action == GeneratedSchema::kCreate ? "WITH CHECK" : "USING",
      grant.condition.empty() ? "true" : grant.condition);
}

// Returns SQL that defines "oracle.may_update_ROLE_TABLE(id)", which tests
// whether a row satisfies the role's rules for an update.
std::string BuildMayUpdateSql(
    const GeneratedSchema::Table& table, const std::string& role,
    const std::array<GeneratedSchema::Grant, 4>& grants) {
  std::string condition = "true";
  for (const GeneratedSchema::Action action :
       {GeneratedSchema::kRead, GeneratedSchema::kUpdate}) {
    if (!grants[action].condition.empty())
      absl::StrAppend(&condition, " AND ", grants[action].condition);
  }
  return absl::StrCat(
      "CREATE FUNCTION oracle.may_update_", role, "_", table.name,
      "(int) RETURNS bool SECURITY DEFINER RETURN EXISTS (SELECT FROM ",
      table.GetBaseTableName(), " WHERE id = $1 AND ", condition, ");");
}

}  // namespace

GeneratedSchema::GeneratedSchema(uint32_t seed) : seed(seed) {
  RandomGenerator rng(seed);
  for (int i = 0; i < kTableCount; ++i) tables.push_back(MakeTable(i, rng));
  for (int i = 0; i < kRoleCount; ++i) {
    Role& role = roles.emplace_back(absl::StrCat("role", i));
    for (const Table& table : tables)
      role.grants.push_back(MakeGrants(table, rng));
  }
}

std::string GeneratedSchema::BuildSetupSql() const {
  RandomGenerator rng(~seed);
  std::string sql =
      "DROP SCHEMA IF EXISTS oracle, public CASCADE; CREATE SCHEMA oracle; "
      "CREATE SCHEMA public; GRANT USAGE ON SCHEMA oracle, public TO PUBLIC;";
  std::vector<std::string> contents;
  std::string restore_sql;
  for (const Table& table : tables) {
    absl::StrAppend(&sql, BuildTableSql(table, rng), "COMMENT ON TABLE ",
                    table.GetBaseTableName(), " IS 'Schema ", seed, ".';");
    contents.push_back(absl::Substitute(
        "(SELECT string_agg(t::text, ' ' ORDER BY id) FROM $0 t)",
        table.GetBaseTableName()));
    absl::SubstituteAndAppend(&restore_sql,
                              "DELETE FROM $0; INSERT INTO $0 TABLE oracle.$0;",
                              table.GetBaseTableName());
  }
  absl::StrAppend(
      &sql,
      "CREATE FUNCTION oracle.contents() RETURNS text RETURN concat_ws(' | ', ",
      absl::StrJoin(contents, ", "),
      "); CREATE PROCEDURE oracle.restore() BEGIN ATOMIC ", restore_sql,
      " END;");
  for (const Role& role : roles) {
    absl::StrAppend(&sql, "DO 'BEGIN CREATE ROLE ", role.name,
                    "; EXCEPTION WHEN duplicate_object THEN END';");
    for (size_t i = 0; i < tables.size(); ++i) {
      sql += BuildMayUpdateSql(tables[i], role.name, role.grants[i]);
      for (int action = kRead; action <= kDelete; ++action) {
        if (role.grants[i][action].is_granted)
          sql += BuildGrantSql(tables[i], role.name, action,
                               role.grants[i][action]);
      }
    }
  }
  return sql;
}

std::string GeneratedSchema::BuildEntitiesJson() const {
  Json entities;
  for (size_t i = 0; i < tables.size(); ++i) {
    Json& entity = entities[tables[i].name];
    entity["source"] = tables[i].name;
    // Row security applies only to the native variant.
    entity["bypass-row-security"] = true;
    entity["fields"] = {{{"name", "id"},
                         {"primary-key", true},
                         {"description", absl::StrCat("Config ", seed, ".")}}};
    for (const Role& role : roles) {
      Json actions = Json::array();
      for (int action = kRead; action <= kDelete; ++action) {
        const Grant& grant = role.grants[i][action];
        if (!grant.is_granted) continue;
        actions.push_back({{"action", kActions[action]}});
        if (!grant.hidden_columns.empty())
          actions.back()["fields"]["exclude"] = grant.hidden_columns;
        if (!grant.masked_column.empty())
          actions.back()["fields"]["mask"][grant.masked_column] = "redact";
        for (const Column& column : tables[i].columns) {
          if (grant.has_include && !grant.hidden_columns.contains(column.name))
            actions.back()["fields"]["include"].push_back(column.name);
        }
        if (!grant.filter.empty())
          actions.back()["policy"]["database"] = grant.filter;
      }
      entity["permissions"].push_back(
          {{"role", role.name}, {"actions", actions}});
    }
  }
  return entities.dump();
}

std::string GeneratedSchema::BuildRolesJson() const {
  Json names;
  for (const Role& role : roles) names[role.name] = Json::object();
  return names.dump();
}

// Reinserting every row preserves the physical row order.
std::string GeneratedSchema::BuildScrambleSql(const Role& role) const {
  RandomGenerator rng(seed + 1);
  std::string sql;
  for (size_t i = 0; i < tables.size(); ++i) {
    const Table& table = tables[i];
    const Grant& read_grant = role.grants[i][kRead];
    const std::string visibility_condition = !read_grant.is_granted ? "false"
                                             : read_grant.condition.empty()
                                                 ? "true"
                                                 : read_grant.condition;
    std::vector<std::string> assignments;
    for (size_t j = 2; j < table.columns.size(); ++j) {
      const Column& column = table.columns[j];
      if (absl::StrContains(visibility_condition, column.GetQuotedName()))
        continue;
      assignments.push_back(absl::Substitute(
          "$0 = CASE WHEN $1 THEN $0 ELSE $2 END", column.GetQuotedName(),
          read_grant.hidden_columns.contains(column.name)
              ? "false"
              : visibility_condition,
          GenerateLiteral(column.type, rng)));
    }
    absl::SubstituteAndAppend(&sql,
                              "DELETE FROM oracle.$0 WHERE ($1) IS NOT TRUE "
                              "AND id % 3 = 0; UPDATE oracle.$0 SET $2;",
                              table.GetBaseTableName(), visibility_condition,
                              absl::StrJoin(assignments, ", "));
  }
  return sql + kRestoreSql;
}

std::string GenerateLiteral(Type type, RandomGenerator& rng) {
  switch (type) {
    case Type::kInt:
      return absl::StrCat(rng.NextLiteral(6));
    case Type::kText:
      return rng.PickLiteral({"'a'", "'ab'", "'b'", "'7'", "'it''s'"});
    case Type::kNumeric:
      return rng.PickLiteral({"0.5", "1.25", "3.0"});
    case Type::kBool:
      return rng.PickLiteral({"true", "false"});
    case Type::kDate:
      return absl::StrCat("DATE '2026-03-0", 1 + rng.NextLiteral(4), "'");
  }
  return "";
}

}  // namespace postern::test
