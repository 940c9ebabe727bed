#ifndef POSTERN_POLICY_SERVICE_SQL_PARSER_CONSTANTS_H_
#define POSTERN_POLICY_SERVICE_SQL_PARSER_CONSTANTS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "policy-service/model/catalog_index.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_facts.h"

namespace postern::policy {

// OIDs of the built-in types that the SQL checks depend on.
inline constexpr uint32_t kBoolOid = 16;
inline constexpr uint32_t kInt8Oid = 20;
inline constexpr uint32_t kInt2Oid = 21;
inline constexpr uint32_t kInt4Oid = 23;
inline constexpr uint32_t kTextOid = 25;
inline constexpr uint32_t kUnknownOid = 705;  // Uncast string literal.
inline constexpr uint32_t kVarcharOid = 1043;
inline constexpr uint32_t kDateOid = 1082;
inline constexpr uint32_t kTimestamptzOid = 1184;
inline constexpr uint32_t kNumericOid = 1700;

// An expression that has the same value for all rows and cannot raise an error
// during the scan.
struct Constant {
  std::string sql;
  uint32_t type_oid = 0;
  bool is_folded = true;  // True if the planner constant-folds it.
};

// Maps the location of a literal to the parameter that replaces it.
using LiteralParameters = std::map<size_t, Constant>;

// Parses `node` as an integer, string or boolean literal, a cast of a literal
// to a built-in type, the current date or timestamp, or a sum of these. Returns
// nullopt otherwise. `node` must belong to the statement of `facts`.
std::optional<Constant> ReadConstant(tree::Value node,
                                     const StatementFacts& facts,
                                     const CatalogIndex& catalog,
                                     const LiteralParameters& parameters = {});

// Returns the function of the operator `symbol` whose operand types are exactly
// `left_oid` and `right_oid`, or null if there is none.
const pg::Function* FindExactOperator(const SqlName& symbol, uint32_t left_oid,
                                      uint32_t right_oid,
                                      const CatalogIndex& catalog);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_SQL_PARSER_CONSTANTS_H_
