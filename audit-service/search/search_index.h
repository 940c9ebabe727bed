#ifndef POSTERN_AUDIT_SERVICE_SEARCH_SEARCH_INDEX_H_
#define POSTERN_AUDIT_SERVICE_SEARCH_SEARCH_INDEX_H_

#include <array>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "audit-service/search/block.h"
#include "audit-service/store/store.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern::audit {

// Call counts by outcome category, in time buckets of equal width.
struct ActivityHistogram {
  int64_t first_second = 0;
  int64_t seconds_per_bucket = 1;
  std::vector<std::array<int64_t, 5>> buckets;  // Indexed by OutcomeCategory.
};

inline int64_t GetFirstCompleteBlock(const Store::Extent& extent) {
  return GetBlockIndex(extent.first_seq + kBlockSize - 1);
}

// An inverted index over the audit log. Complete blocks are indexed in the
// store; the partial blocks at both ends of the log are indexed in memory at
// search time. Not thread-safe.
class SearchIndex {
 public:
  // `store` must outlive this object.
  explicit SearchIndex(Store& store) : store_(store) {}

  // Indexes the complete blocks that have no stored index.
  absl::Status IndexCompleteBlocks();

  // Deletes the index of each block from which retention deleted records.
  absl::Status DropDeletedBlocks();

  absl::StatusOr<v1::SearchResponse> Search(const v1::SearchRequest& request);

  // Counts calls over the time range of `filter`, which defaults to the whole
  // log.
  absl::StatusOr<ActivityHistogram> CountActivity(const v1::Filter& filter);

  // Returns true if the stored index of `block`, if any, matches its records.
  absl::StatusOr<bool> VerifyBlockIndex(int64_t block);

 private:
  // Maps a block index to the records that may match a filter.
  using Candidates = std::map<int64_t, RecordBitmap>;
  using PartCallback =
      absl::FunctionRef<void(int64_t block, absl::string_view content)>;

  absl::StatusOr<IndexedBlock> IndexBlock(int64_t block);
  absl::Status RefreshPartialBlocks();
  absl::Status ReadParts(int64_t part, const Candidates& blocks,
                         const v1::Filter& filter, PartCallback on_part);
  absl::StatusOr<Candidates> FindCandidates(int64_t first_block,
                                            int64_t last_block,
                                            const v1::Filter& filter);
  absl::Status FilterByTimeRange(const v1::Filter& filter,
                                 Candidates& candidates);
  absl::StatusOr<std::vector<int64_t>> FindSeqs(int64_t first_seq,
                                                int64_t last_seq,
                                                const v1::Filter& filter);
  absl::StatusOr<std::pair<int64_t, int64_t>> GetLogTimeRange();

  Store& store_;
  Store::Extent extent_;
  // The partial blocks at both ends of the log, as of `extent_`.
  std::map<int64_t, IndexedBlock> partial_blocks_;
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_SEARCH_SEARCH_INDEX_H_
