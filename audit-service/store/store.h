#ifndef POSTERN_AUDIT_SERVICE_STORE_STORE_H_
#define POSTERN_AUDIT_SERVICE_STORE_STORE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "audit-service/record/entry.h"
#include "audit-service/store/database.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern::audit {

// The location of a log: PostgreSQL if `connection_string` is set, and
// otherwise `state_dir`.
struct StoreLocation {
  std::string state_dir;
  std::string connection_string;
};

// Stores the hash chain and the rules that its records reference. Several
// processes may open the same log. Not thread-safe.
class Store {
 public:
  struct StoredRecord {
    int64_t seq = 0;
    absl::string_view entry;
    absl::string_view hash;
  };
  // For an empty log, `first_seq` is greater than `last_seq`.
  struct Extent {
    int64_t first_seq = 1;
    int64_t last_seq = 0;
    std::string last_hash{kGenesisHash};
  };

  struct StateUpdate {
    std::string content;
    std::optional<v1::Record> audit_record;
  };

  // Opens the log at `location`. Creates a missing log if `create_if_missing`
  // is true.
  static absl::StatusOr<std::unique_ptr<Store>> Open(
      const StoreLocation& location, bool create_if_missing);

  explicit Store(std::unique_ptr<Database> database)
      : database_(std::move(database)) {}

  // Durably appends `records` to the chain. Returns a status for each record:
  // OK: the record was appended, or was already in the log.
  // AlreadyExists: another call has responded to or consumed its approval.
  // InvalidArgument: the record has no call id or no phase.
  // Any other: the store failed, and the record may or may not be stored.
  std::vector<absl::Status> Append(absl::Span<const v1::Record> records);

  // Deletes the records up to `seq` and appends `audit_record`, in one
  // transaction.
  absl::Status RemoveThrough(int64_t seq, const v1::Record& audit_record);

  // Passes the content of the row `name` of the table `state`, or an empty
  // string, to `update`, which must not use the store. Stores the new content
  // and appends any `audit_record`, in one transaction.
  absl::Status UpdateState(
      absl::string_view name,
      absl::FunctionRef<StateUpdate(const std::string& content)> update);

  // Makes later calls fail with DataLoss if all records have been deleted,
  // which retention never does.
  void RejectEmptiedLog() { rejects_emptied_log_ = true; }

  // Fails if the store is unreachable, or with DataLoss if it was deleted,
  // replaced or emptied.
  absl::Status CheckHealth();

  absl::StatusOr<Extent> GetExtent();

  // Calls `on_record` for the records from `first_seq` to `last_seq`, until it
  // returns false. `on_record` must not use the store.
  absl::Status Read(int64_t first_seq, int64_t last_seq,
                    absl::FunctionRef<bool(const StoredRecord&)> on_record);

  // Returns the entry with this `call_id` and `phase`; empty if there is none.
  absl::StatusOr<std::string> FindByCallId(absl::string_view call_id,
                                           v1::Phase phase);

  // Returns the response or intent entry of `approval_id`; empty if there is
  // none.
  absl::StatusOr<std::string> FindByApproval(absl::string_view approval_id,
                                             v1::Phase phase);

  // Calls `on_record` for each approval request without a response, and each
  // intent without an outcome, from `first_seq` to `last_seq`.
  absl::Status ReadPending(
      int64_t first_seq, int64_t last_seq,
      absl::FunctionRef<void(const StoredRecord&)> on_record);

  // Returns the rules stored for `digest`; empty if there are none.
  absl::StatusOr<std::string> FindRules(absl::string_view digest);
  // Verifies the data that the hash chain does not cover: that the stored rules
  // match their digests, and that each row's key columns, which enforce
  // single-use approvals, match its entry. Returns DataLoss for the first
  // mismatch.
  absl::Status VerifyKeysAndRules();

  Database& database() { return *database_; }

 private:
  void AppendInto(absl::Span<const v1::Record> records,
                  absl::Span<absl::Status> results);
  absl::Status CommitRecords(absl::Span<const v1::Record> records);
  absl::Status InsertRecords(absl::Span<const v1::Record> records);
  absl::StatusOr<Extent> GetChainHead();

  const std::unique_ptr<Database> database_;
  // The end of the chain after this object's last insert, which may not have
  // committed.
  Extent inserted_head_;
  // Whether the last insert followed directly on the one before it.
  bool is_only_writer_ = false;
  bool rejects_emptied_log_ = false;
  bool has_had_records_ = false;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_STORE_STORE_H_
