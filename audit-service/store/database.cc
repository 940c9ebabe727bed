#include "audit-service/store/database.h"

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "audit-service/record/entry.h"
#include "common/base/status_macros.h"

namespace postern::audit {

absl::Status Database::Run(const char* sql, Values values) {
  return Query(sql, values, [](const Row&) { return true; });
}

absl::StatusOr<int64_t> Database::QueryInteger(const char* sql, Values values) {
  int64_t value = 0;
  RETURN_IF_ERROR(Query(sql, values, [&](const Row& row) {
    value = row.GetInteger(0);
    return false;
  }));
  return value;
}

absl::StatusOr<std::string> Database::QueryText(const char* sql,
                                                Values values) {
  std::string value;
  RETURN_IF_ERROR(Query(sql, values, [&](const Row& row) {
    value = std::string(row.GetText(0));
    return false;
  }));
  return value;
}

absl::Status Database::RunWriteTransaction(
    absl::FunctionRef<absl::Status()> body) {
  RETURN_IF_ERROR(CheckStorage());
  absl::Status status = BeginWrite();
  if (status.ok()) status = body();
  if (status.ok()) status = Run("COMMIT");
  // ROLLBACK fails if the error has already ended the transaction.
  if (!status.ok()) Run("ROLLBACK").IgnoreError();
  return status.ok() ? CheckStorage() : status;
}

absl::Status CreateTables(Database& database) {
  for (
      const char* sql : {
          R"(CREATE TABLE IF NOT EXISTS main.records (
                  seq INTEGER PRIMARY KEY, call_id TEXT NOT NULL, phase TEXT NOT NULL,
                  approval_id TEXT, entry TEXT NOT NULL, hash TEXT NOT NULL,
                  UNIQUE (call_id, phase)))",
          R"(CREATE UNIQUE INDEX IF NOT EXISTS single_use_approvals ON records (approval_id, phase)
                  WHERE approval_id IS NOT NULL AND phase IN ('answer', 'intent'))",
          "CREATE TABLE IF NOT EXISTS main.rules (digest TEXT PRIMARY KEY, "
          "content TEXT NOT NULL)",
          R"(CREATE TABLE IF NOT EXISTS main.search_index (
                  part INTEGER NOT NULL, block INTEGER NOT NULL,
                  first_second INTEGER NOT NULL, last_second INTEGER NOT NULL,
                  content BLOB NOT NULL, PRIMARY KEY (part, block)))"})
    RETURN_IF_ERROR(database.Run(sql));
  return absl::OkStatus();
}

absl::Status CreateStateTable(Database& database) {
  return database.Run(
      "CREATE TABLE IF NOT EXISTS main.state (name TEXT PRIMARY KEY, content "
      "TEXT NOT NULL)");
}

absl::Status CheckFormatVersion(int64_t version) {
  if (version == kFormatVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("it has format ", version, ", and this version reads ",
                   kFormatVersion, ". Upgrade Postern"));
}

}  // namespace postern::audit
