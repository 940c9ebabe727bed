#ifndef POSTERN_TESTS_ORACLE_EFFECTS_EFFECTS_SCHEMA_H_
#define POSTERN_TESTS_ORACLE_EFFECTS_EFFECTS_SCHEMA_H_

#include <cstdint>
#include <string>
#include <vector>

#include "common/json/json.h"
#include "tests/oracle/random_generator.h"

namespace postern::test {

// A generated schema whose writes change rows indirectly, with one role's
// rules.
//
// The tables t0 to t3 have foreign keys with random actions. `docs` has a soft
// delete, `events` routes its rows to a child table, and the view `inbox` has
// INSTEAD OF triggers. Some tables log their changes to `history`.
class EffectsSchema {
 public:
  enum class Rule : uint8_t {
    kNoEntity,
    kReadOnly,
    kOwnTenant,  // All actions, on the rows of tenant 1.
    kAllRows,
  };

  struct Table {
    std::string name;
    Rule rule = Rule::kAllRows;
    bool allows_cascade = false;
    // Whether a trigger redirects inserted rows to another table and returns
    // NULL.
    bool routes_inserts = false;
  };

  static constexpr int kRowCount = 8;

  explicit EffectsSchema(uint32_t seed);

  // Returns SQL that creates this schema, replacing any previous one. With
  // `records_changes`, each changed row adds a row to oracle.changes.
  std::string BuildSetupSql(bool records_changes) const;
  Json BuildEntities() const;

  // Both statements require that the SQL of BuildSetupSql() has run.
  static constexpr char kContentsSql[] = "SELECT oracle.contents()";
  static constexpr char kRestoreSql[] = "CALL oracle.restore()";
  // Stores each table's rows in their initial order. The scan order decides
  // whether SET NULL updates a row before a cascade deletes it.
  static constexpr char kReorderSql[] = "CALL oracle.reorder()";

  const std::vector<Table>& tables() const { return tables_; }
  const std::string& time_zone() const { return time_zone_; }
  int max_affected_rows() const { return max_affected_rows_; }

 private:
  void AddTable(const std::string& name, const std::string& extra_columns,
                RandomGenerator& rng);
  void AddTriggers(RandomGenerator& rng);

  std::vector<Table> tables_;
  std::string time_zone_;
  int max_affected_rows_;
  std::string sql_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_ORACLE_EFFECTS_EFFECTS_SCHEMA_H_
