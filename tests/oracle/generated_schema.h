#ifndef POSTERN_TESTS_ORACLE_GENERATED_SCHEMA_H_
#define POSTERN_TESTS_ORACLE_GENERATED_SCHEMA_H_

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "tests/oracle/random_generator.h"

namespace postern::test {

// A generated schema with its rows and roles. The same rules are written both
// as a config and as native grants and row security.
struct GeneratedSchema {
  enum class Type : uint8_t { kInt, kText, kNumeric, kBool, kDate };
  enum Action : uint8_t { kRead, kCreate, kUpdate, kDelete };

  struct Column {
    std::string name;
    Type type;

    std::string GetQuotedName() const { return "\"" + name + "\""; }
  };
  // The first three columns are id (the key), the tenant and the sentinel
  // column ("fuse" and the table index).
  struct Table {
    std::string name;
    std::vector<Column> columns;
    bool is_partitioned = false;
    // If set, `name` is a view that filters out the rows with
    // kHiddenRowSentinel. In the native variant, row security on the base table
    // filters them.
    bool is_view = false;

    std::string GetBaseTableName() const {
      return is_view ? "stored_" + name : name;
    }
  };
  struct Grant {
    bool is_granted = false;
    std::set<std::string> hidden_columns;
    // For a read: the column under the mask "redact", if any.
    std::string masked_column;
    // For a write: whether the grant has an "include" list, which names the
    // masked column.
    bool has_include = false;
    // The row rule as a config filter and as a SQL condition; empty if there is
    // none. `condition` includes a view's filter.
    std::string filter;
    std::string condition;
  };
  struct Role {
    std::string name;
    // Indexed by table, then by action.
    std::vector<std::array<Grant, 4>> grants;
  };

  // The sentinel column's value in rows that every row rule hides.
  static constexpr int kHiddenRowSentinel = 77;
  static constexpr int kRowCount = 14;

  explicit GeneratedSchema(uint32_t seed);

  // Returns SQL that creates this schema, replacing any previous generated
  // schema.
  std::string BuildSetupSql() const;
  // Return the config values "entities" and "runtime.roles".
  std::string BuildEntitiesJson() const;
  std::string BuildRolesJson() const;
  // Returns SQL that randomizes only the data that `role` cannot read.
  std::string BuildScrambleSql(const Role& role) const;

  // Both statements require that the SQL of BuildSetupSql() has run.
  static constexpr char kContentsSql[] = "SELECT oracle.contents()";
  static constexpr char kRestoreSql[] = "CALL oracle.restore()";

  uint32_t seed;
  std::vector<Table> tables;
  std::vector<Role> roles;
};

// Returns a SQL literal of `type`. Each type has few values, so that conditions
// often match.
std::string GenerateLiteral(GeneratedSchema::Type type, RandomGenerator& rng);

}  // namespace postern::test

#endif  // POSTERN_TESTS_ORACLE_GENERATED_SCHEMA_H_
