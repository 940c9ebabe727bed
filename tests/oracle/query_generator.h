#ifndef POSTERN_TESTS_ORACLE_QUERY_GENERATOR_H_
#define POSTERN_TESTS_ORACLE_QUERY_GENERATOR_H_

#include <cstddef>
#include <string>
#include <vector>

#include "tests/oracle/generated_schema.h"
#include "tests/oracle/random_generator.h"

namespace postern::test {

// A table, subquery or WITH query in FROM.
struct Source {
  std::string alias;
  std::vector<GeneratedSchema::Column> visible_columns;
  std::vector<GeneratedSchema::Column> hidden_columns;
  // Whether the source is a table with a row rule for the role's reads.
  bool has_row_rule = false;
  bool is_view = false;
  std::vector<GeneratedSchema::Column> masked_columns;
  // The nesting depth of the source's query.
  int nesting_level = 0;
  // Set if the source's query has FROM items that are not in the generator's
  // scope.
  bool must_qualify = false;
};

using Sources = std::vector<Source>;

// Appended to each table and column that the role may not read.
inline constexpr char kUnauthorizedAccessMarker[] = "/* trespass */";

// Tags that classify a statement. The first two predict a refusal by Postern of
// a statement that native PostgreSQL accepts.
inline constexpr char kUsesMask[] = "use a masked column";
inline constexpr char kCrossesFieldRule[] = "refer past a field rule";
inline constexpr char kSetsMaskedColumn[] = "set a masked column";
inline constexpr char kUnqualifiedOuterReference[] =
    "leave an outer column unqualified";
inline constexpr char kUnqualifiedSharedName[] =
    "leave a shared name unqualified";
inline constexpr char kFailsOutsideView[] = "would fail outside a view";
inline constexpr char kWritesToView[] = "write to a view";

// Returns a SQL comment with `tag`, in the native variant only.
std::string RenderTag(const std::string& tag);

// Returns the name of `table`. For a view, the native variant names its base
// table.
std::string RenderTableName(const GeneratedSchema::Table& table);

// Encodes a SQL fragment that differs between Postern and native PostgreSQL.
std::string MakeSqlVariants(const std::string& postern,
                            const std::string& native_sql);
std::string ExtractPosternSql(const std::string& sql);
std::string ExtractNativeSql(const std::string& sql);

// Generates queries for one role. Their results do not depend on the query
// plan.
class QueryGenerator {
 public:
  // With `may_fail_on_any_row`, expressions may raise an error on any row.
  // Otherwise they fail only on rows that the role cannot read.
  QueryGenerator(const GeneratedSchema& schema,
                 const GeneratedSchema::Role& role, RandomGenerator& rng,
                 bool may_fail_on_any_row, bool is_write = false)
      : schema_(schema),
        role_(role),
        rng_(rng),
        may_fail_on_any_row_(may_fail_on_any_row),
        is_write_(is_write) {}

  std::string GenerateQuery();

  // Generate expressions over the columns of `scope`, nested up to `depth`
  // levels.
  std::string GenerateValue(GeneratedSchema::Type type, const Sources& scope,
                            int depth);
  std::string GenerateCondition(const Sources& scope, int depth);
  // Returns a select list whose columns have distinct names.
  std::string GenerateSelectList(const Sources& scope, int depth);
  // Returns a source for the table at `table_index`, with a new alias.
  Source MakeTableSource(size_t table_index);

 private:
  using Types = std::vector<GeneratedSchema::Type>;

  GeneratedSchema::Type PickType() {
    return static_cast<GeneratedSchema::Type>(
        rng_.SampleBernoulli(50) ? 0 : rng_.NextInt(5));
  }
  std::string GenerateColumnReference(const Sources& scope,
                                      const Source& source,
                                      const GeneratedSchema::Column& column);
  std::string GenerateColumnOrLiteral(GeneratedSchema::Type type,
                                      const Sources& scope);
  std::string GenerateLeakProbe(const Sources& scope);
  // Returns an empty string if the selected source in `scope` has no masked
  // column.
  std::string GenerateMaskedColumnCondition(const Sources& scope);
  std::string GenerateSubqueryCondition(const Sources& scope, int depth);
  // GenerateFromItem() and GenerateFromAndWhere() append their items to
  // `scope`.
  std::string GenerateFromItem(Sources& scope, const Sources& outer_scope,
                               int nesting_level, int depth);
  std::string GenerateFromAndWhere(Sources& scope, int depth);
  // The output columns are named `prefix` followed by their index.
  std::string GenerateSelect(const Types& types, const std::string& prefix,
                             Sources scope, int depth);
  Source MakeDerivedSource(Types& types);
  std::string GenerateGroupByKeyQuery();

  const GeneratedSchema& schema_;
  const GeneratedSchema::Role& role_;
  RandomGenerator& rng_;
  const bool may_fail_on_any_row_;
  const bool is_write_;
  int alias_count_ = 0;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_ORACLE_QUERY_GENERATOR_H_
