#include "tests/oracle/write_generator.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "tests/oracle/generated_schema.h"
#include "tests/oracle/query_generator.h"
#include "tests/oracle/random_generator.h"

namespace postern::test {
namespace {

class WriteGenerator {
 public:
  WriteGenerator(const GeneratedSchema& schema,
                 const GeneratedSchema::Role& role, RandomGenerator& rng)
      : role_(role),
        rng_(rng),
        query_generator_(schema, role, rng, /*may_fail_on_any_row=*/false,
                         /*is_write=*/true),
        table_index_(rng.NextInt(schema.tables.size())),
        table_(schema.tables[table_index_]),
        grants_(role.grants[table_index_]),
        target_(query_generator_.MakeTableSource(table_index_)),
        source_table_index_(rng.NextInt(schema.tables.size())),
        source_table_(schema.tables[source_table_index_]),
        source_(query_generator_.MakeTableSource(source_table_index_)) {}

  std::string GenerateStatement(bool allows_merge_with_row_rules) {
    const int variant = rng_.NextInt(10);
    const bool has_rule =
        std::ranges::any_of(grants_, [](const GeneratedSchema::Grant& grant) {
          return !grant.condition.empty();
        });
    if (variant < 2 && !table_.is_view &&
        (allows_merge_with_row_rules || !has_rule))
      return GenerateMerge();
    std::string write = variant < 5
                            ? GenerateInsert()
                            : GenerateUpdateOrDelete(/*is_update=*/variant < 8);
    if (rng_.SampleBernoulli(50)) return write;
    Source returning_source = target_;
    returning_source.must_qualify =
        absl::StrContains(write, RenderSourceTable());
    const std::string returning = absl::StrCat(
        write, " RETURNING ",
        query_generator_.GenerateSelectList({returning_source}, 1));
    return rng_.SampleBernoulli(30)
               ? absl::StrCat("WITH w AS (", returning, ") SELECT * FROM w")
               : returning;
  }

 private:
  std::string RenderTargetTable() const {
    return absl::StrCat(RenderTableName(table_),
                        table_.is_view ? RenderTag(kWritesToView) : "", " AS ",
                        target_.alias);
  }
  std::string RenderSourceTable() const {
    return absl::StrCat(RenderTableName(source_table_), " ", source_.alias);
  }

  // Returns random columns, mostly those that `action` allows. Excludes the key
  // and the sentinel column.
  std::vector<GeneratedSchema::Column> PickAssignedColumns(
      GeneratedSchema::Action action) {
    std::vector<GeneratedSchema::Column> columns;
    for (const GeneratedSchema::Column& column : table_.columns) {
      if (column.name != "id" && !column.name.starts_with("fuse") &&
          rng_.SampleBernoulli(
              grants_[action].hidden_columns.contains(column.name) ? 5
              : column.name.starts_with("tenant")                  ? 15
                                                                   : 45))
        columns.push_back(column);
    }
    if (columns.empty()) columns.push_back(table_.columns.back());
    return columns;
  }

  // Returns a value that sets or copies a masked column, or an empty string if
  // the caller should generate a regular value.
  std::string GenerateMaskedValue(const GeneratedSchema::Column& column,
                                  GeneratedSchema::Action action,
                                  const Sources& scope) {
    if (column.name == grants_[GeneratedSchema::kRead].masked_column) {
      // MERGE cannot check a computed value before PostgreSQL 17.
      const std::string suffix =
          !is_merge_ && rng_.SampleBernoulli(30) ? " || ''" : "";
      // From a query, masked text fails only if a row is inserted.
      if ((action == GeneratedSchema::kUpdate || scope.empty()) &&
          rng_.SampleBernoulli(15))
        return "'****'" + RenderTag(kUsesMask);
      return absl::StrCat(
          GenerateLiteral(column.type, rng_), suffix,
          RenderTag(grants_[action].has_include ? kSetsMaskedColumn
                                                : kUsesMask));
    }
    if (column.type != GeneratedSchema::Type::kText || scope.empty() ||
        !rng_.SampleBernoulli(30))
      return "";
    const Source& source = rng_.PickElement(scope);
    if (source.masked_columns.empty()) return "";
    return absl::StrCat(
        rng_.PickString({"lower", "", "coalesce"}), "(", source.alias, ".",
        source.masked_columns[0].GetQuotedName(), ")", RenderTag(kUsesMask));
  }

  // Avoids DEFAULT on a view, where it differs from the base table's default.
  std::string GenerateAssignments(const Sources& scope) {
    std::vector<std::string> assignments;
    for (const GeneratedSchema::Column& column :
         PickAssignedColumns(GeneratedSchema::kUpdate)) {
      const std::string masked_value =
          GenerateMaskedValue(column, GeneratedSchema::kUpdate, scope);
      assignments.push_back(absl::StrCat(
          column.GetQuotedName(), " = ",
          !masked_value.empty()                         ? masked_value
          : !table_.is_view && rng_.SampleBernoulli(10) ? "DEFAULT"
          : rng_.SampleBernoulli(40)
              ? GenerateLiteral(column.type, rng_)
              : query_generator_.GenerateValue(column.type, scope, 1)));
    }
    return absl::StrJoin(assignments, ", ");
  }

  // Returns the column list and the matching values.
  std::pair<std::string, std::string> GenerateInsertRow(const std::string& id,
                                                        const Sources& scope) {
    std::string names = "(id";
    std::string values = id;
    for (const GeneratedSchema::Column& column :
         PickAssignedColumns(GeneratedSchema::kCreate)) {
      absl::StrAppend(&names, ", ", column.GetQuotedName());
      const std::string masked_value =
          GenerateMaskedValue(column, GeneratedSchema::kCreate, scope);
      absl::StrAppend(&values, ", ",
                      !masked_value.empty() ? masked_value
                      : scope.empty()       ? GenerateLiteral(column.type, rng_)
                                            : query_generator_.GenerateValue(
                                            column.type, scope, 0));
    }
    return {names + ")", values};
  }

  std::string GenerateInsert() {
    if (rng_.SampleBernoulli(30)) {
      const auto [names, values] =
          GenerateInsertRow(source_.alias + ".id + 100", {source_});
      return absl::StrCat("INSERT INTO ", RenderTargetTable(), " ", names,
                          " SELECT ", values, " FROM ", RenderSourceTable(),
                          " WHERE ",
                          query_generator_.GenerateCondition({source_}, 1));
    }
    const auto [names, values] = GenerateInsertRow(
        absl::StrCat(1 + rng_.NextLiteral(GeneratedSchema::kRowCount +
                                          GeneratedSchema::kRowCount)),
        {});
    std::string insert = absl::StrCat("INSERT INTO ", RenderTargetTable(), " ",
                                      names, " VALUES (", values, ")");
    if (rng_.SampleBernoulli(30)) return insert;
    if (rng_.SampleBernoulli(30))
      return absl::StrCat(insert, " ON CONFLICT",
                          rng_.PickString({"", " (id)"}), " DO NOTHING");
    Source excluded = target_;
    excluded.alias = "excluded";
    // The masked column of the proposed row may be the caller's own value.
    excluded.masked_columns.clear();
    Source existing_row = target_;
    existing_row.must_qualify = true;
    const Sources scope = {existing_row, excluded};
    std::string upsert = absl::StrCat(
        insert, " ON CONFLICT (id) DO UPDATE SET ", GenerateAssignments(scope));
    if (rng_.SampleBernoulli(60)) return upsert;
    // Native PostgreSQL evaluates the condition on a hidden row, which leaks
    // the row's values.
    return absl::StrCat(
        upsert, " WHERE ",
        MakeSqlVariants(
            "",
            absl::Substitute(
                "CASE WHEN NOT oracle.may_update_$0_$1($2.id) THEN true ELSE ",
                role_.name, table_.name, target_.alias)),
        query_generator_.GenerateCondition(scope, 1),
        MakeSqlVariants("", " END"));
  }

  std::string GenerateUpdateOrDelete(bool is_update) {
    const bool has_join = rng_.SampleBernoulli(30);
    const Sources scope =
        has_join ? Sources{target_, source_} : Sources{target_};
    std::string sql = is_update
                          ? absl::StrCat("UPDATE ", RenderTargetTable(),
                                         " SET ", GenerateAssignments(scope))
                          : "DELETE FROM " + RenderTargetTable();
    if (has_join)
      return absl::StrCat(sql, is_update ? " FROM " : " USING ",
                          RenderSourceTable(), " WHERE ",
                          GenerateJoinCondition(), " AND ",
                          query_generator_.GenerateCondition(scope, 1));
    return rng_.SampleBernoulli(85)
               ? absl::StrCat(sql, " WHERE ",
                              query_generator_.GenerateCondition(scope, 2))
               : sql;
  }

  // Returns a join condition that matches each target row with at most one
  // source row.
  std::string GenerateJoinCondition() {
    return absl::StrCat(source_.alias, ".id = ", target_.alias, ".id",
                        rng_.PickString({"", " + 1", " - 3"}));
  }

  std::string GenerateMerge() {
    is_merge_ = true;
    const Sources join_scope = {target_, source_};
    std::string sql =
        absl::StrCat("MERGE INTO ", RenderTargetTable(), " USING ",
                     RenderSourceTable(), " ON ", GenerateJoinCondition());
    if (rng_.SampleBernoulli(40))
      absl::StrAppend(&sql, " AND ",
                      query_generator_.GenerateCondition(join_scope, 1));
    if (rng_.SampleBernoulli(40))
      absl::StrAppend(&sql, " WHEN MATCHED AND ",
                      query_generator_.GenerateCondition(join_scope, 1),
                      " THEN DELETE");
    absl::StrAppend(&sql, " WHEN MATCHED THEN UPDATE SET ",
                    GenerateAssignments(join_scope));
    if (rng_.SampleBernoulli(50)) return sql;
    const auto [names, values] =
        GenerateInsertRow(source_.alias + ".id + 100", {source_});
    return absl::StrCat(sql, " WHEN NOT MATCHED THEN INSERT ", names,
                        " VALUES (", values, ")");
  }

  const GeneratedSchema::Role& role_;
  RandomGenerator& rng_;
  QueryGenerator query_generator_;
  const int table_index_;
  const GeneratedSchema::Table& table_;
  const std::array<GeneratedSchema::Grant, 4>& grants_;
  const Source target_;
  const int source_table_index_;
  const GeneratedSchema::Table& source_table_;
  const Source source_;
  bool is_merge_ = false;
};

}  // namespace

std::string GenerateWrite(const GeneratedSchema& schema,
                          const GeneratedSchema::Role& role,
                          RandomGenerator& rng,
                          bool allows_merge_with_row_rules) {
  return WriteGenerator(schema, role, rng)
      .GenerateStatement(allows_merge_with_row_rules);
}

}  // namespace postern::test
