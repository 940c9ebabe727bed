#ifndef POSTERN_TESTS_ORACLE_WRITE_GENERATOR_H_
#define POSTERN_TESTS_ORACLE_WRITE_GENERATOR_H_

#include <string>

#include "tests/oracle/generated_schema.h"
#include "tests/oracle/random_generator.h"

namespace postern::test {

// Generates a write for one role, encoded as by MakeSqlVariants(). Its effect
// does not depend on the query plan. With `allows_merge_with_row_rules`, it may
// be a MERGE on a table with a row rule.
std::string GenerateWrite(const GeneratedSchema& schema,
                          const GeneratedSchema::Role& role,
                          RandomGenerator& rng,
                          bool allows_merge_with_row_rules);

}  // namespace postern::test

#endif  // POSTERN_TESTS_ORACLE_WRITE_GENERATOR_H_
