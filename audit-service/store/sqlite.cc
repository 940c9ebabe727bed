#include "audit-service/store/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "audit-service/store/database.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"

namespace postern::audit {
namespace {

constexpr int kBusyTimeoutMs = 5000;
constexpr int64_t kApplicationId = 0x5053544E;  // "PSTN"
constexpr char kDatabaseBytesSql[] =
    "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";

int BindValue(sqlite3_stmt* statement, int index,
              const Database::Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value))
    return sqlite3_bind_int64(statement, index, *integer);
  if (const auto* bytes = std::get_if<Database::Bytes>(&value))
    return sqlite3_bind_blob64(statement, index, bytes->content.data(),
                               bytes->content.size(), SQLITE_STATIC);
  const auto text = std::get<absl::string_view>(value);
  return sqlite3_bind_text64(statement, index,
                             text.empty() ? nullptr : text.data(), text.size(),
                             SQLITE_STATIC, SQLITE_UTF8);
}

// One of the database's files. The connection has the file open, so its inode
// number cannot be reused.
struct DatabaseFile {
  std::string path;
  absl::string_view suffix;
  struct stat last_status{};
};

// Returns the stat() result for `path`, zeroed if the file does not exist.
struct stat GetFileStatus(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return status;
}

absl::Status MakeFileLossError(const DatabaseFile& file,
                               absl::string_view cause) {
  return absl::DataLossError(absl::StrCat(
      "The audit log's file audit.sqlite", file.suffix, " was ", cause,
      " while in use. Restore the state directory if you can, and restart "
      "Postern."));
}

class SqliteRow : public Database::Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t GetInteger(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }
  absl::string_view GetText(int column) const override {
    const void* bytes = sqlite3_column_blob(statement_, column);
    return {static_cast<const char*>(bytes),
            static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

class Sqlite : public Database {
 public:
  ~Sqlite() override {
    for (const auto& [sql, statement] : statements_)
      sqlite3_finalize(statement);
    sqlite3_close(database_);
  }

  absl::Status Open(const std::string& path) {
    if (sqlite3_open_v2(path.c_str(), &database_,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        nullptr) != SQLITE_OK)
      return GetLastError();
    sqlite3_busy_timeout(database_, kBusyTimeoutMs);
    RETURN_IF_ERROR(Run("PRAGMA synchronous = FULL"));
    // Records deleted by retention must not remain in free pages.
    RETURN_IF_ERROR(Run("PRAGMA secure_delete = ON"));
    ASSIGN_OR_RETURN(const int64_t schema_object_count,
                     QueryInteger("SELECT count(*) FROM sqlite_schema"));
    if (schema_object_count == 0) {
      RETURN_IF_ERROR(Run("PRAGMA journal_mode = WAL"));
    } else {
      ASSIGN_OR_RETURN(const int64_t application_id,
                       QueryInteger("PRAGMA application_id"));
      if (application_id != kApplicationId)
        return absl::FailedPreconditionError(
            "it belongs to another program. Choose another --state-dir");
      ASSIGN_OR_RETURN(const int64_t version,
                       QueryInteger("PRAGMA user_version"));
      RETURN_IF_ERROR(CheckFormatVersion(version));
    }
    RETURN_IF_ERROR(RunWriteTransaction([&] {
      if (schema_object_count == 0) {
        RETURN_IF_ERROR(Run("PRAGMA application_id = 0x5053544E"));
        RETURN_IF_ERROR(Run("PRAGMA user_version = 1"));
      }
      RETURN_IF_ERROR(CreateTables(*this));
      return CreateStateTable(*this);
    }));
    // SQLite creates the -wal and -shm files next to the target of a symbolic
    // link.
    const std::string target = sqlite3_db_filename(database_, "main");
    for (const absl::string_view suffix : {"", "-wal", "-shm"}) {
      const std::string file =
          suffix.empty() ? path : absl::StrCat(target, suffix);
      files_.push_back({file, suffix, GetFileStatus(file)});
    }
    ASSIGN_OR_RETURN(schema_version_, QueryInteger("PRAGMA schema_version"));
    return absl::OkStatus();
  }

  absl::Status CheckStorage() override {
    for (DatabaseFile& file : files_) {
      const struct stat status = GetFileStatus(file.path);
      if (status.st_ino != file.last_status.st_ino ||
          status.st_dev != file.last_status.st_dev) {
        // The records in the unlinked WAL are reachable only through the open
        // descriptor, so checkpoint them.
        if (file.suffix == "-wal") Run("PRAGMA wal_checkpoint").IgnoreError();
        return MakeFileLossError(file,
                                 status.st_ino == 0 ? "deleted" : "replaced");
      }
      if (status.st_size < file.last_status.st_size && !IsExpectedResize(file))
        return MakeFileLossError(file, "truncated or overwritten");
      if (file.suffix.empty() && status.st_size > file.last_status.st_size &&
          status.st_size > QueryInteger(kDatabaseBytesSql).value_or(0) &&
          !IsExpectedResize(file))
        return MakeFileLossError(file, "overwritten");
      file.last_status = status;
    }
    return absl::OkStatus();
  }

  absl::Status Query(const char* sql, Values values,
                     RowHandler on_row) override {
    sqlite3_stmt*& statement = statements_[sql];
    if (statement == nullptr &&
        sqlite3_prepare_v2(database_, sql, -1, &statement, nullptr) !=
            SQLITE_OK)
      return GetLastError();
    const absl::Cleanup reset_cleanup = [statement] {
      sqlite3_reset(statement);
    };
    int index = 0;
    for (const Value& value : values) {
      if (BindValue(statement, ++index, value) != SQLITE_OK)
        return GetLastError();
    }
    while (true) {
      const int code = sqlite3_step(statement);
      if (code != SQLITE_ROW && code != SQLITE_DONE) return GetLastError();
      if (code == SQLITE_DONE || !on_row(SqliteRow(statement)))
        return absl::OkStatus();
    }
  }

  absl::Status RunForEach(const char* sql, size_t parameter_count,
                          Values values) override {
    for (; !values.empty(); values.remove_prefix(parameter_count))
      RETURN_IF_ERROR(Run(sql, values.first(parameter_count)));
    return absl::OkStatus();
  }

 private:
  absl::Status BeginWrite() override { return Run("BEGIN IMMEDIATE"); }

  // VACUUM shrinks the database, and changes the schema version. A checkpoint
  // can shrink the WAL, and leaves the last record readable.
  bool IsExpectedResize(const DatabaseFile& file) {
    if (file.suffix == "-shm") return false;
    sqlite3_db_release_memory(database_);
    const absl::StatusOr<int64_t> version =
        QueryInteger("PRAGMA schema_version");
    return version.ok() &&
           Run("SELECT entry FROM main.records ORDER BY seq DESC LIMIT 1")
               .ok() &&
           (file.suffix == "-wal" ||
            std::exchange(schema_version_, *version) != *version);
  }

  absl::Status GetLastError() const {
    const char* message = sqlite3_errmsg(database_);
    if (sqlite3_extended_errcode(database_) == SQLITE_CONSTRAINT_UNIQUE)
      return absl::AlreadyExistsError(message);
    return sqlite3_errcode(database_) == SQLITE_BUSY
               ? absl::UnavailableError(message)
               : absl::InternalError(message);
  }

  sqlite3* database_ = nullptr;
  absl::flat_hash_map<const char*, sqlite3_stmt*> statements_;
  std::vector<DatabaseFile> files_;
  // The schema version at Open(), or at the last detected VACUUM.
  int64_t schema_version_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(
    const std::string& state_dir, bool create_if_missing) {
  const std::string path = state_dir + "/audit.sqlite";
  if (create_if_missing) {
    RETURN_IF_ERROR(CreatePrivateDirectory(state_dir));
    RETURN_IF_ERROR(CreateFileOnce(path, ""));
  }
  // Serialize concurrent process start-up with flock(): SQLite does not wait
  // for the lock that switching to WAL mode needs.
  const int directory_fd = open(state_dir.c_str(), O_RDONLY | O_CLOEXEC);
  const absl::Cleanup unlock_cleanup = [directory_fd] { close(directory_fd); };
  if (directory_fd < 0 || flock(directory_fd, LOCK_EX) != 0 ||
      access(path.c_str(), R_OK) != 0)
    return MakeSystemError("Cannot open the audit log " + path);
  auto database = std::make_unique<Sqlite>();
  if (const absl::Status status = database->Open(path); !status.ok())
    return absl::FailedPreconditionError(absl::StrCat(
        "Cannot open the audit log ", path, ": ", status.message(), "."));
  return database;
}

}  // namespace postern::audit
