#ifndef POSTERN_AUDIT_SERVICE_SEARCH_BLOCK_H_
#define POSTERN_AUDIT_SERVICE_SEARCH_BLOCK_H_

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "audit-service/search/terms.h"

namespace postern::audit {

// The search index partitions the log into blocks of kBlockSize records. Each
// block is stored as parts: one timeline, and one postings list per shard of
// the term hashes.

inline constexpr int64_t kBlockSize = 4096;
inline constexpr int64_t kTimelinePart =
    64;  // Lower part numbers hold postings.

inline int64_t GetBlockIndex(int64_t seq) { return (seq - 1) / kBlockSize; }
inline int64_t GetFirstSeq(int64_t block) { return (block * kBlockSize) + 1; }
inline int64_t GetPostingsPart(uint32_t term_hash) {
  return term_hash % kTimelinePart;
}

// A subset of a block's records, indexed by offset within the block.
using RecordBitmap = std::bitset<kBlockSize>;

// The index of one block. Serialization is deterministic.
struct IndexedBlock {
  int64_t first_second = std::numeric_limits<int64_t>::max();
  int64_t last_second = std::numeric_limits<int64_t>::min();
  std::array<std::string, kTimelinePart + 1> parts;
};

class BlockIndexer {
 public:
  // Indexes `entry`. `seq` must increase with each call.
  void Add(int64_t seq, absl::string_view entry);
  IndexedBlock Finish() &&;

 private:
  IndexedBlock block_;
  absl::flat_hash_map<uint32_t, absl::InlinedVector<uint16_t, 4>>
      offsets_by_term_hash_;
  std::vector<int64_t> time_deltas_;
  int64_t previous_second_ = 0;
};

// Returns the records that may contain the term. `part` is the content of the
// part that GetPostingsPart() returns for `term_hash`.
RecordBitmap FindInPostings(absl::string_view part, uint32_t term_hash);

void ReadTimeline(
    absl::string_view part,
    absl::FunctionRef<void(size_t record_offset, int64_t unix_seconds,
                           OutcomeCategory outcome_category)>
        on_record);

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_SEARCH_BLOCK_H_
