#ifndef POSTERN_AUDIT_SERVICE_STORE_DATABASE_H_
#define POSTERN_AUDIT_SERVICE_STORE_DATABASE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace postern::audit {

// One connection to the SQL database that holds the log. Not thread-safe.
// Statements are string literals in the SQL subset common to SQLite and
// PostgreSQL. They prefix each table with "main.", and use $1, $2 and so on in
// ascending order.
//
// Any method may fail with:
// AlreadyExists: the statement violated a unique constraint.
// DataLoss: the store was deleted or replaced. The message is a sentence that
// contains no path or host.
// Unavailable or Internal: any other error.
class Database {
 public:
  struct Bytes {
    absl::string_view content;
  };
  // An empty string is bound as NULL.
  using Value = std::variant<int64_t, absl::string_view, Bytes>;
  using Values = absl::Span<const Value>;

  // The current row of a query. NULL reads as zero or empty.
  class Row {
   public:
    virtual ~Row() = default;
    virtual int64_t GetInteger(int column) const = 0;
    virtual absl::string_view GetText(int column) const = 0;
  };
  // Returns true to receive the next row. The handler must not use the
  // database.
  using RowHandler = absl::FunctionRef<bool(const Row&)>;

  virtual ~Database() = default;

  virtual absl::Status Query(const char* sql, Values values,
                             RowHandler on_row) = 0;
  absl::Status Run(const char* sql, Values values = {});
  // Return the first column of the first row; zero or empty if there is no row.
  absl::StatusOr<int64_t> QueryInteger(const char* sql, Values values = {});
  absl::StatusOr<std::string> QueryText(const char* sql, Values values = {});
  // Runs `sql` once per `parameter_count` elements of `values`. Call only
  // inside RunWriteTransaction().
  virtual absl::Status RunForEach(const char* sql, size_t parameter_count,
                                  Values values) = 0;

  // Runs `body` in a transaction that excludes all other writers and is durable
  // on return.
  absl::Status RunWriteTransaction(absl::FunctionRef<absl::Status()> body);

  // Returns true if each statement costs a network round trip.
  virtual bool is_remote() const { return false; }

  // Like RunForEach() in a write transaction of its own, if `condition_sql`, a
  // query with `condition_values`, returns a row. Otherwise returns Aborted,
  // with nothing stored. Takes one round trip. Requires is_remote().
  virtual absl::Status RunForEachIf(const char* /*condition_sql*/,
                                    Values /*condition_values*/,
                                    const char* /*sql*/,
                                    size_t /*parameter_count*/,
                                    Values /*values*/) {
    return absl::UnimplementedError("RunForEachIf() requires is_remote().");
  }

  // Fails if a commit would not reach the storage that was opened.
  virtual absl::Status CheckStorage() { return absl::OkStatus(); }

 private:
  virtual absl::Status BeginWrite() = 0;
};

// Creates any missing tables and indexes in `database`. Call only inside
// RunWriteTransaction().
absl::Status CreateTables(Database& database);

// Creates the table `state`, which a store of this format version may lack.
// Call only inside RunWriteTransaction().
absl::Status CreateStateTable(Database& database);

// Returns FailedPrecondition unless `version` is the supported format version.
absl::Status CheckFormatVersion(int64_t version);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_STORE_DATABASE_H_
