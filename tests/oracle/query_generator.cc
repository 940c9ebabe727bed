#include "tests/oracle/query_generator.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "tests/oracle/generated_schema.h"

namespace postern::test {
namespace {

using Type = GeneratedSchema::Type;

std::string ExtractSqlVariant(const std::string& sql, size_t variant_index) {
  std::string extracted_sql;
  size_t segment_index = 0;
  for (const absl::string_view part : absl::StrSplit(sql, '`')) {
    if (segment_index == 0 || segment_index == variant_index)
      absl::StrAppend(&extracted_sql, part);
    segment_index = (segment_index + 1) % 3;
  }
  return extracted_sql;
}

bool HasColumn(const std::vector<GeneratedSchema::Column>& columns,
               const std::string& name) {
  return std::ranges::count(columns, name, &GeneratedSchema::Column::name) > 0;
}

std::string RenderColumnList(const Source& source) {
  std::string column_list = absl::StrJoin(
      source.visible_columns, ", ",
      [&](std::string* out, const GeneratedSchema::Column& column) {
        absl::StrAppend(out, source.alias, ".", column.GetQuotedName());
      });
  for (const GeneratedSchema::Column& column : source.masked_columns)
    absl::SubstituteAndAppend(&column_list, ", '****' || left($0.$1, 0) AS $1",
                              source.alias, column.GetQuotedName());
  return column_list;
}

}  // namespace

std::string MakeSqlVariants(const std::string& postern_sql,
                            const std::string& native_sql) {
  return absl::StrCat("`", postern_sql, "`", native_sql, "`");
}
std::string RenderTag(const std::string& tag) {
  return MakeSqlVariants("", absl::StrCat("/* ", tag, " */"));
}
std::string RenderTableName(const GeneratedSchema::Table& table) {
  return MakeSqlVariants(table.name, table.GetBaseTableName());
}
std::string ExtractPosternSql(const std::string& sql) {
  return ExtractSqlVariant(sql, 1);
}
std::string ExtractNativeSql(const std::string& sql) {
  return ExtractSqlVariant(sql, 2);
}

Source QueryGenerator::MakeTableSource(size_t table_index) {
  const GeneratedSchema::Grant& read_grant =
      role_.grants[table_index][GeneratedSchema::kRead];
  Source source{.alias = absl::StrCat("a", ++alias_count_),
                .has_row_rule = !read_grant.condition.empty(),
                .is_view = schema_.tables[table_index].is_view};
  for (const GeneratedSchema::Column& column :
       schema_.tables[table_index].columns)
    (read_grant.hidden_columns.contains(column.name) ? source.hidden_columns
     : column.name == read_grant.masked_column       ? source.masked_columns
                                                     : source.visible_columns)
        .push_back(column);
  return source;
}

std::string QueryGenerator::GenerateColumnReference(
    const Sources& scope, const Source& source,
    const GeneratedSchema::Column& column) {
  bool may_be_unqualified = column.name != "id" && !source.must_qualify;
  bool is_shared = false;
  bool is_outer = false;
  bool is_joined = false;
  bool crosses_field_rule = false;
  for (const Source& other : scope) {
    if (&other == &source) continue;
    const bool is_readable = HasColumn(other.visible_columns, column.name) ||
                             HasColumn(other.masked_columns, column.name);
    const bool has_name =
        is_readable || HasColumn(other.hidden_columns, column.name);
    is_shared |= has_name;
    if (other.nesting_level == source.nesting_level) {
      may_be_unqualified &= !has_name;
      is_joined = true;
    }
    if (other.nesting_level <= source.nesting_level) continue;
    // In native PostgreSQL, a hidden column of an inner query shadows the name.
    may_be_unqualified &= !is_readable;
    is_outer = true;
    crosses_field_rule |=
        !other.hidden_columns.empty() || !other.masked_columns.empty();
  }
  // In a join, a write must qualify its columns, and a read must qualify each
  // column consistently.
  if (is_joined)
    may_be_unqualified &=
        !is_write_ && (source.alias.back() + column.name.back()) % 2 == 0;
  if (!may_be_unqualified ||
      (!is_joined && !rng_.SampleBernoulli(crosses_field_rule ? 30
                                           : is_outer         ? 90
                                                              : 50)))
    return absl::StrCat(source.alias, ".", column.GetQuotedName());
  return absl::StrCat(column.GetQuotedName(),
                      is_shared ? RenderTag(kUnqualifiedSharedName) : "",
                      crosses_field_rule ? RenderTag(kCrossesFieldRule)
                      : is_outer         ? RenderTag(kUnqualifiedOuterReference)
                                         : "");
}

std::string QueryGenerator::GenerateColumnOrLiteral(Type type,
                                                    const Sources& scope) {
  std::vector<std::pair<const Source*, const GeneratedSchema::Column*>>
      candidates;
  const bool uses_hidden_column = rng_.SampleBernoulli(2);
  for (const Source& source : scope) {
    for (const GeneratedSchema::Column& column :
         uses_hidden_column ? source.hidden_columns : source.visible_columns) {
      if (column.type == type) candidates.emplace_back(&source, &column);
    }
  }
  if (candidates.empty())
    return GenerateLiteral(type, rng_) + (type == Type::kText ? "::text" : "");
  const auto [source, column] = rng_.PickElement(candidates);
  return GenerateColumnReference(scope, *source, *column) +
         (uses_hidden_column ? kUnauthorizedAccessMarker : "");
}

std::string QueryGenerator::GenerateValue(Type type, const Sources& scope,
                                          int depth) {
  if (depth <= 0 || rng_.SampleBernoulli(60))
    return GenerateColumnOrLiteral(type, scope);
  const std::string first = GenerateValue(type, scope, depth - 1);
  const std::string literal = GenerateLiteral(type, rng_);
  switch (rng_.NextInt(4)) {
    case 0:
      return absl::StrCat("coalesce(", first, ", ", literal, ")");
    case 1:
      return absl::StrCat("CASE WHEN ", GenerateCondition(scope, depth - 1),
                          " THEN ", first, " ELSE ", literal, " END");
    case 2: {
      Sources inner_scope = scope;
      const std::string from_clause =
          GenerateFromAndWhere(inner_scope, depth - 1);
      if (type == Type::kInt)
        return absl::StrCat("(SELECT count(*)::int", from_clause, ")");
      return absl::StrCat("(SELECT ",
                          GenerateColumnOrLiteral(type, inner_scope),
                          from_clause, " ORDER BY 1 LIMIT 1)");
    }
    default:
      if (type == Type::kText) return absl::StrCat("upper(", first, ")");
      return type == Type::kBool ? absl::StrCat("(NOT ", first, ")")
                                 : absl::StrCat("(", first, " + 1)");
  }
}

// Returns a condition that raises an error on some rows.
std::string QueryGenerator::GenerateLeakProbe(const Sources& scope) {
  if (may_fail_on_any_row_ && rng_.SampleBernoulli(40))
    return GenerateColumnOrLiteral(Type::kText, scope) + "::int > 0";
  const Source& source = rng_.PickElement(scope);
  for (const GeneratedSchema::Column& column : source.visible_columns) {
    if (source.has_row_rule && column.name.starts_with("fuse"))
      return absl::StrCat("100 / (",
                          GenerateColumnReference(scope, source, column), " - ",
                          GeneratedSchema::kHiddenRowSentinel, ") < 0",
                          source.is_view ? RenderTag(kFailsOutsideView) : "");
  }
  return GenerateColumnOrLiteral(Type::kInt, scope) + " IS NOT NULL";
}

std::string QueryGenerator::GenerateMaskedColumnCondition(
    const Sources& scope) {
  const Source& source = rng_.PickElement(scope);
  if (source.masked_columns.empty()) return "";
  const std::string column =
      GenerateColumnReference(scope, source, source.masked_columns[0]);
  if (rng_.SampleBernoulli(50))
    return absl::StrCat(column, " IS NOT NULL",
                        is_write_ ? RenderTag(kUsesMask) : "");
  return absl::StrCat(column,
                      rng_.PickString({" = 'a'", " LIKE 'a%'", " > 'a'"}),
                      RenderTag(kUsesMask));
}

std::string QueryGenerator::GenerateSubqueryCondition(const Sources& scope,
                                                      int depth) {
  if (rng_.SampleBernoulli(50)) {
    Sources inner_scope = scope;
    const std::string from_clause =
        GenerateFromAndWhere(inner_scope, depth - 1);
    return absl::StrCat(rng_.PickString({"", "NOT "}), "EXISTS (SELECT 1",
                        from_clause, ")");
  }
  const std::string left = GenerateColumnOrLiteral(Type::kInt, scope);
  const std::string comparison_operator =
      rng_.PickString({" IN (", " NOT IN (", " > ANY (", " <= ALL ("});
  return absl::StrCat(left, comparison_operator,
                      GenerateSelect({Type::kInt}, "s", scope, depth - 1), ")");
}

std::string QueryGenerator::GenerateCondition(const Sources& scope, int depth) {
  if (rng_.SampleBernoulli(4)) {
    if (std::string masked_condition = GenerateMaskedColumnCondition(scope);
        !masked_condition.empty())
      return masked_condition;
  }
  const int variant = rng_.NextInt(depth > 0 ? 14 : 9);
  if (variant < 2) return GenerateLeakProbe(scope);
  if (variant >= 12) return GenerateSubqueryCondition(scope, depth);
  if (variant >= 9) {
    const std::string first = GenerateCondition(scope, depth - 1);
    const std::string second = GenerateCondition(scope, depth - 1);
    return variant < 11
               ? absl::StrCat(first, " AND ", second)
               : absl::StrCat(
                     "((", first, " OR ", second, ") ",
                     rng_.PickString({"", "", "IS NULL", "IS NOT TRUE"}), ")");
  }
  const Type type = PickType();
  const std::string left = GenerateValue(type, scope, depth);
  const std::string literal = GenerateLiteral(type, rng_);
  if (variant == 2)
    return absl::StrCat(left, " BETWEEN ", literal, " AND ",
                        GenerateColumnOrLiteral(type, scope));
  if (variant == 3)
    return absl::StrCat(left, " IN (", literal, ", ",
                        GenerateLiteral(type, rng_), ")");
  if (variant == 4)
    return left + (type == Type::kText ? " LIKE 'a%'" : " IS NOT NULL");
  const std::string comparison_operator =
      rng_.PickString({" = ", " <> ", " < ", " >= ", " /* and */ > "});
  const std::string right =
      variant < 7 ? literal : GenerateColumnOrLiteral(type, scope);
  // "t.a = a" is refused if a table with a field rule is in scope.
  const bool may_be_same_column =
      absl::EndsWith(ExtractPosternSql(left), ExtractPosternSql(right)) ||
      absl::EndsWith(ExtractPosternSql(right), ExtractPosternSql(left));
  return absl::StrCat(left,
                      may_be_same_column && comparison_operator == " = "
                          ? " >= "
                          : comparison_operator,
                      right);
}

Source QueryGenerator::MakeDerivedSource(Types& types) {
  Source source{absl::StrCat("a", ++alias_count_)};
  types = {Type::kInt, PickType()};
  for (size_t i = 0; i < types.size(); ++i)
    source.visible_columns.push_back(
        {absl::StrCat(source.alias, "_", i), types[i]});
  return source;
}

std::string QueryGenerator::GenerateFromItem(Sources& scope,
                                             const Sources& outer_scope,
                                             int nesting_level, int depth) {
  if (depth <= 0 || rng_.SampleBernoulli(70)) {
    const int table_index = rng_.NextInt(schema_.tables.size());
    scope.push_back(MakeTableSource(table_index));
    scope.back().nesting_level = nesting_level;
    return absl::StrCat(
        rng_.SampleBernoulli(15) ? "public." : "",
        RenderTableName(schema_.tables[table_index]),
        role_.grants[table_index][GeneratedSchema::kRead].is_granted
            ? ""
            : kUnauthorizedAccessMarker,
        rng_.SampleBernoulli(30) ? " AS " : " ", scope.back().alias);
  }
  Types types;
  const Source source = MakeDerivedSource(types);
  const bool is_lateral = !outer_scope.empty() && rng_.SampleBernoulli(40);
  const std::string select =
      GenerateSelect(types, source.alias + "_",
                     is_lateral ? outer_scope : Sources(), depth - 1);
  scope.push_back(source);
  scope.back().nesting_level = nesting_level;
  return absl::StrCat(is_lateral ? "LATERAL (" : "(", select, ") ",
                      source.alias);
}

std::string QueryGenerator::GenerateFromAndWhere(Sources& scope, int depth) {
  const int nesting_level = scope.empty() ? 0 : scope.back().nesting_level + 1;
  std::string sql =
      " FROM " + GenerateFromItem(scope, {}, nesting_level, depth);
  for (int join_count = 0; join_count < depth && rng_.SampleBernoulli(40);
       ++join_count) {
    const std::string join_type =
        rng_.PickString({"", "", " LEFT", " RIGHT", " FULL"});
    const Source left = scope.back();
    absl::StrAppend(&sql, join_type, " JOIN ",
                    GenerateFromItem(scope,
                                     join_type.empty() || join_type == " LEFT"
                                         ? Sources(scope)
                                         : Sources(),
                                     nesting_level, depth));
    const Source& right = scope.back();
    if (join_count == 0 && HasColumn(left.visible_columns, "id") &&
        HasColumn(right.visible_columns, "id") && rng_.SampleBernoulli(30)) {
      sql += " USING (id)";
      continue;
    }
    absl::StrAppend(&sql, " ON ", left.alias, ".",
                    left.visible_columns[0].GetQuotedName(), " = ", right.alias,
                    ".", right.visible_columns[0].GetQuotedName());
    if (join_type != " FULL" && rng_.SampleBernoulli(40))
      absl::StrAppend(&sql, " AND ", GenerateCondition(scope, depth - 1));
  }
  return rng_.SampleBernoulli(75)
             ? absl::StrCat(sql, " WHERE ", GenerateCondition(scope, depth))
             : sql;
}

std::string QueryGenerator::GenerateSelect(const Types& types,
                                           const std::string& prefix,
                                           Sources scope, int depth) {
  const int variant = rng_.NextInt(10);
  if (variant == 0 && depth > 0) {
    const std::string first = GenerateSelect(types, prefix, scope, depth - 1);
    const std::string set_operator =
        rng_.PickString({"UNION", "UNION ALL", "EXCEPT", "INTERSECT"});
    return absl::StrCat("(", first, ") ", set_operator, " (",
                        GenerateSelect(types, prefix, scope, depth - 1), ")");
  }
  const std::string from_clause = GenerateFromAndWhere(scope, depth);
  std::vector<std::string> outputs;
  std::vector<size_t> column_positions;
  for (const Type type : types) {
    const std::string value =
        variant == 1 && outputs.empty() ? "count(*)::int"
        : variant == 2 && outputs.empty()
            ? absl::StrCat("(rank() OVER (ORDER BY ",
                           GenerateColumnOrLiteral(Type::kInt, scope),
                           " + 0))::int")
            : GenerateValue(type, scope, std::min(depth, 1));
    outputs.push_back(absl::StrCat(value, " AS ", prefix, outputs.size()));
    column_positions.push_back(outputs.size());
  }
  return absl::StrCat(
      variant == 3 ? "SELECT DISTINCT " : "SELECT ",
      absl::StrJoin(outputs, ", "), from_clause,
      variant == 1 && types.size() > 1 ? " GROUP BY 2 HAVING count(*) < 9" : "",
      variant == 4
          ? absl::StrCat(" ORDER BY ",
                         absl::StrJoin(column_positions, " DESC, "), " LIMIT 4")
          : "");
}

std::string QueryGenerator::GenerateSelectList(const Sources& scope,
                                               int depth) {
  const Source& source = rng_.PickElement(scope);
  const int variant = rng_.NextInt(6);
  if (variant == 0)
    return MakeSqlVariants(source.alias + ".*", RenderColumnList(source));
  if (variant == 1 && !HasColumn(source.visible_columns, "id"))
    return absl::StrCat("to_jsonb(", source.alias, ") AS whole");
  if (variant == 1) {
    // An outer join yields a null row, rather than a row of nulls.
    return MakeSqlVariants(
        absl::StrCat("to_jsonb(", source.alias, ") AS whole"),
        absl::Substitute("(SELECT to_jsonb(r) FROM (SELECT $0) r "
                         "WHERE $1.id IS NOT NULL) AS whole",
                         RenderColumnList(source), source.alias));
  }
  const std::string first = GenerateValue(PickType(), scope, depth);
  return absl::StrCat(first, " AS o1, ",
                      GenerateValue(PickType(), scope, depth), " o2");
}

std::string QueryGenerator::GenerateGroupByKeyQuery() {
  const Sources scope = {MakeTableSource(0), MakeTableSource(1)};
  Source grouped_source = scope[0];
  grouped_source.must_qualify = true;
  const std::string value = GenerateValue(PickType(), {grouped_source}, 0);
  return absl::Substitute(
      "SELECT $2 AS o1, count(*) AS o2 FROM t0 $0 LEFT JOIN t1 $1 ON $3 GROUP "
      "BY $0.id",
      scope[0].alias, scope[1].alias, value, GenerateCondition(scope, 1));
}

std::string QueryGenerator::GenerateQuery() {
  constexpr int kDepth = 2;
  const int variant = rng_.NextInt(10);
  if (variant == 0) return GenerateGroupByKeyQuery();
  if (variant < 4)
    return GenerateSelect({Type::kInt, PickType()}, "o", {}, kDepth);
  Sources scope;
  if (variant == 4) {
    // The WITH query shadows a table name.
    Types types;
    scope.push_back(MakeDerivedSource(types));
    const std::string query =
        GenerateSelect(types, scope[0].alias + "_", {}, kDepth);
    const std::string condition = GenerateCondition(scope, 0);
    return absl::StrCat("WITH t0 AS ", rng_.PickString({"", "MATERIALIZED "}),
                        "(", query, ") SELECT * FROM t0 ", scope[0].alias,
                        " WHERE ", condition);
  }
  if (variant == 5) {
    const int table_index = rng_.NextInt(schema_.tables.size());
    const Source source = MakeTableSource(table_index);
    return absl::StrCat(
        "SELECT ", MakeSqlVariants("*", RenderColumnList(source)), " FROM ",
        RenderTableName(schema_.tables[table_index]), " ", source.alias,
        " WHERE id = ", 1 + rng_.NextLiteral(GeneratedSchema::kRowCount));
  }
  const std::string from_clause = GenerateFromAndWhere(scope, kDepth);
  return absl::StrCat("SELECT ", GenerateSelectList(scope, 1), from_clause);
}

}  // namespace postern::test
