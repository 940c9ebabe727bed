#ifndef POSTERN_AUDIT_SERVICE_MAINTENANCE_MAINTENANCE_H_
#define POSTERN_AUDIT_SERVICE_MAINTENANCE_MAINTENANCE_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/search/search_index.h"
#include "audit-service/store/store.h"

namespace postern::audit {

// Periodic maintenance of the audit log. Replicas may run it concurrently. Not
// thread-safe.
class LogMaintenance {
 public:
  // `store`, `index` and `signer` must outlive this object.
  LogMaintenance(Store& store, SearchIndex& index,
                 const CheckpointSigner& signer)
      : store_(store), index_(index), signer_(signer) {}

  // Signs the head of the chain. Returns nullopt if the log is empty.
  absl::StatusOr<std::optional<Checkpoint>> SignHead(absl::Time now);

  // Appends a response for each expired approval request, and an "unknown"
  // outcome for each expired write intent whose edge recorded no outcome.
  absl::Status FinalizeExpiredRecords(absl::Time now);

  // Deletes one batch of records older than `cutoff` from the start of the log.
  // A record dated after `now` is treated as having the timestamp of the next
  // record that is not. Returns true if more records may be expired.
  absl::StatusOr<bool> DeleteRecordsBefore(absl::Time cutoff, absl::Time now);

 private:
  Store& store_;
  SearchIndex& index_;
  const CheckpointSigner& signer_;
  // No earlier record is pending. Zero if unknown.
  int64_t first_pending_seq_ = 0;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_MAINTENANCE_MAINTENANCE_H_
