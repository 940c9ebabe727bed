#include "audit-service/maintenance/maintenance.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "audit-service/approvals/approvals.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/record/entry.h"
#include "audit-service/search/terms.h"
#include "audit-service/store/store.h"
#include "common/base/status_macros.h"
#include "common/json/json_text.h"

namespace postern::audit {
namespace {

// Extra time for the edge's own record to arrive.
constexpr absl::Duration kGracePeriod = absl::Seconds(30);
// The number of recent records that are scanned for pending records at
// start-up.
constexpr int64_t kStartupScanRecordCount = 1'000'000;
// Limits the time for which a deletion blocks appends.
constexpr int64_t kDeleteBatchSize = 20'000;
// A record dated further in the future was written with an incorrect clock.
constexpr absl::Duration kMaxClockSkew = absl::Hours(24);

v1::Record MakeTerminalRecord(v1::Record pending_record, absl::Time now) {
  if (pending_record.phase() == v1::PHASE_APPROVAL_REQUEST)
    return MakeResponseRecord(std::move(pending_record),
                              v1::CALL_DECISION_NEEDS_APPROVAL_EXPIRED, now);
  pending_record.set_phase(v1::PHASE_OUTCOME);
  pending_record.set_outcome(v1::OUTCOME_UNKNOWN);
  pending_record.set_error("The edge recorded no outcome.");
  pending_record.clear_expires_unix_seconds();
  return pending_record;
}

}  // namespace

absl::StatusOr<std::optional<Checkpoint>> LogMaintenance::SignHead(
    absl::Time now) {
  ASSIGN_OR_RETURN(const Store::Extent extent, store_.GetExtent());
  if (extent.last_seq == 0) return std::nullopt;
  return signer_.Sign(Checkpoint::Kind::kHead, extent.last_seq,
                      extent.last_hash, now);
}

absl::Status LogMaintenance::FinalizeExpiredRecords(absl::Time now) {
  ASSIGN_OR_RETURN(const Store::Extent extent, store_.GetExtent());
  std::vector<v1::Record> terminal_records;
  int64_t min_pending_seq = extent.last_seq + 1;
  RETURN_IF_ERROR(store_.ReadPending(
      first_pending_seq_ > 0 ? first_pending_seq_
                             : extent.last_seq - kStartupScanRecordCount,
      extent.last_seq, [&](const Store::StoredRecord& stored_record) {
        v1::Record pending_record = ParseEntry(stored_record.entry);
        if (now > absl::FromUnixSeconds(pending_record.expires_unix_seconds()) +
                      kGracePeriod) {
          terminal_records.push_back(
              MakeTerminalRecord(std::move(pending_record), now));
        } else {
          min_pending_seq = std::min(min_pending_seq, stored_record.seq);
        }
      }));
  if (!terminal_records.empty()) {
    for (const absl::Status& status : store_.Append(terminal_records)) {
      if (!absl::IsAlreadyExists(status)) RETURN_IF_ERROR(status);
    }
  }
  first_pending_seq_ = min_pending_seq;
  return absl::OkStatus();
}

absl::StatusOr<bool> LogMaintenance::DeleteRecordsBefore(absl::Time cutoff,
                                                         absl::Time now) {
  ASSIGN_OR_RETURN(const Store::Extent extent, store_.GetExtent());
  int64_t last_expired_seq = 0;
  std::string hash;
  const int64_t batch_last_seq = extent.first_seq + kDeleteBatchSize - 1;
  const int64_t cutoff_seconds = absl::ToUnixSeconds(cutoff);
  const int64_t future_seconds = absl::ToUnixSeconds(now + kMaxClockSkew);
  std::string hash_at_limit;
  RETURN_IF_ERROR(store_.Read(
      extent.first_seq, batch_last_seq,
      [&](const Store::StoredRecord& stored_record) {
        const int64_t seconds = ExtractTerms(stored_record.entry).unix_seconds;
        if (seconds >= cutoff_seconds && seconds < future_seconds) return false;
        if (stored_record.seq == batch_last_seq)
          hash_at_limit = std::string(stored_record.hash);
        if (seconds < cutoff_seconds) {
          last_expired_seq = stored_record.seq;
          hash = std::string(stored_record.hash);
        }
        return true;
      }));
  if (last_expired_seq < batch_last_seq && !hash_at_limit.empty()) {
    // The batch ends with future-dated records, which expire if the next record
    // with a plausible timestamp has expired.
    v1::SearchRequest request;
    request.mutable_filter()->set_until_unix_seconds(future_seconds);
    request.set_after_seq(batch_last_seq);
    request.set_limit(1);
    ASSIGN_OR_RETURN(const v1::SearchResponse next_page,
                     index_.Search(request));
    if (!next_page.json_lines().empty() &&
        ExtractTerms(next_page.json_lines()).unix_seconds < cutoff_seconds) {
      last_expired_seq = batch_last_seq;
      hash = hash_at_limit;
    }
  }
  if (last_expired_seq == 0) return false;
  v1::Record audit_record =
      MakeReviewRecord("postern", "audit_retention",
                       JsonObjectWriter()
                           .AddNumber("first_seq", extent.first_seq)
                           .AddNumber("last_seq", last_expired_seq)
                           .Finish(),
                       now);
  audit_record.set_retention_checkpoint(
      signer_.Sign(Checkpoint::Kind::kRemoval, last_expired_seq, hash, now)
          .ToString());
  RETURN_IF_ERROR(store_.RemoveThrough(last_expired_seq, audit_record));
  RETURN_IF_ERROR(index_.DropDeletedBlocks());
  return last_expired_seq == batch_last_seq;
}

}  // namespace postern::audit
