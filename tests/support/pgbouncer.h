#ifndef POSTERN_TESTS_SUPPORT_PGBOUNCER_H_
#define POSTERN_TESTS_SUPPORT_PGBOUNCER_H_

#include <optional>
#include <string>

#include "tests/support/process.h"

namespace postern::test {

// PgBouncer in transaction mode, connected to the test PostgreSQL server. All
// sessions authenticate as the superuser.
class PgBouncer {
 public:
  // Starts PgBouncer. Throws if start-up fails.
  explicit PgBouncer(int pool_size);

  // Returns `text` with the PostgreSQL port replaced by the PgBouncer port.
  std::string ReplacePort(const std::string& text) const;

 private:
  const TempDirectory directory_;
  const int port_ = FindFreePort();
  std::optional<Process> process_;
};

}  // namespace postern::test

#endif  // POSTERN_TESTS_SUPPORT_PGBOUNCER_H_
