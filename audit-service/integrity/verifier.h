#ifndef POSTERN_AUDIT_SERVICE_INTEGRITY_VERIFIER_H_
#define POSTERN_AUDIT_SERVICE_INTEGRITY_VERIFIER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "audit-service/integrity/checkpoint.h"

namespace postern::audit {

// Verifies the lines of an export incrementally, in constant memory. Each error
// is a DataLoss that names the first invalid record.
class Verifier {
 public:
  struct Options {
    std::vector<std::string> public_keys;  // In hex.
    // Checkpoints signed by one of `public_keys`.
    std::vector<Checkpoint> checkpoints;
    // For a resumed export, the seq of the last record that it omits.
    int64_t after_seq = 0;
  };

  explicit Verifier(Options options);

  // Verifies `lines`, which must not end in a partial line.
  absl::Status AddLines(absl::string_view lines);

  // Checks the start and end of the added range. Returns a report of which
  // records are covered by signed checkpoints.
  absl::StatusOr<std::string> Finish() const;

  // Returns 0 until a record has been added.
  int64_t last_seq() const { return last_seq_; }

 private:
  absl::Status AddLine(absl::string_view line);
  absl::Status MatchCheckpoints(int64_t seq, absl::string_view hash);
  void TrackRetentionCheckpoint(absl::string_view line);
  void TrackKeyChange(absl::string_view line);
  std::string DescribeKeyChanges() const;

  Options options_;  // `checkpoints` is sorted by seq.
  size_t next_checkpoint_index_ = 0;
  int64_t first_seq_ = 0;
  std::string hash_before_first_;
  int64_t last_seq_ = 0;
  std::string last_hash_;
  int64_t last_signed_seq_ = 0;
  std::optional<Checkpoint> retention_checkpoint_;
  int64_t key_change_count_ = 0;
  // One line per key change, up to kMaxListedKeyChanges.
  std::string key_change_report_;
  std::string entry_buffer_;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_INTEGRITY_VERIFIER_H_
