#include "audit-service/search/search_index.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "audit-service/record/entry.h"
#include "audit-service/search/block.h"
#include "audit-service/search/terms.h"
#include "audit-service/store/database.h"
#include "audit-service/store/store.h"
#include "common/base/status_macros.h"

namespace postern::audit {
namespace {

constexpr size_t kPageBytes = size_t{1} << 20;
constexpr int64_t kMaxBlocksPerBatch = 64;
constexpr int64_t kMaxBuckets = 60;
constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

int64_t GetEndTime(const v1::Filter& filter) {
  return filter.until_unix_seconds() == 0 ? kUnbounded
                                          : filter.until_unix_seconds();
}
bool IsInTimeRange(const v1::Filter& filter, int64_t unix_seconds) {
  return unix_seconds >= filter.since_unix_seconds() &&
         unix_seconds < GetEndTime(filter);
}
bool HasTimeRange(const v1::Filter& filter) {
  return filter.since_unix_seconds() != 0 || filter.until_unix_seconds() != 0;
}

// Returns the first block that has no stored index.
absl::StatusOr<int64_t> QueryFirstUnindexedBlock(Database& database) {
  return database.QueryInteger(
      "SELECT max(block) + 1 FROM main.search_index WHERE part = $1",
      {kTimelinePart});
}

// Returns a round bucket width that divides `seconds` into at most kMaxBuckets
// buckets.
int64_t ChooseBucketWidth(int64_t seconds) {
  constexpr int64_t kSecondsPerDay = 86400;
  for (const int64_t bucket_width :
       {1, 5, 15, 60, 120, 300, 900, 1800, 3600, 10800, 21600, 43200}) {
    if (bucket_width * kMaxBuckets >= seconds) return bucket_width;
  }
  return kSecondsPerDay *
         (((seconds - 1) / (kSecondsPerDay * kMaxBuckets)) + 1);
}

}  // namespace

absl::StatusOr<IndexedBlock> SearchIndex::IndexBlock(int64_t block) {
  BlockIndexer indexer;
  RETURN_IF_ERROR(store_.Read(GetFirstSeq(block), GetFirstSeq(block + 1) - 1,
                              [&](const Store::StoredRecord& record) {
                                indexer.Add(record.seq, record.entry);
                                return true;
                              }));
  return std::move(indexer).Finish();
}

absl::Status SearchIndex::IndexCompleteBlocks() {
  constexpr size_t kColumnCount = 5;
  Database& database = store_.database();
  ASSIGN_OR_RETURN(const Store::Extent extent, store_.GetExtent());
  ASSIGN_OR_RETURN(const int64_t first_unindexed_block,
                   QueryFirstUnindexedBlock(database));
  for (int64_t block =
           std::max(first_unindexed_block, GetFirstCompleteBlock(extent));
       block < GetBlockIndex(extent.last_seq + 1); ++block) {
    ASSIGN_OR_RETURN(const IndexedBlock indexed_block, IndexBlock(block));
    std::vector<Database::Value> values;
    for (int64_t part = 0; part <= kTimelinePart; ++part)
      values.insert(values.end(), {part, block, indexed_block.first_second,
                                   indexed_block.last_second,
                                   Database::Bytes{indexed_block.parts[part]}});
    RETURN_IF_ERROR(database.RunWriteTransaction([&] {
      return database.RunForEach(
          "INSERT INTO main.search_index VALUES ($1, $2, $3, $4, $5) ON "
          "CONFLICT DO NOTHING",
          kColumnCount, values);
    }));
  }
  return absl::OkStatus();
}

absl::Status SearchIndex::DropDeletedBlocks() {
  ASSIGN_OR_RETURN(const Store::Extent extent, store_.GetExtent());
  return store_.database().Run("DELETE FROM main.search_index WHERE block < $1",
                               {GetFirstCompleteBlock(extent)});
}

absl::StatusOr<bool> SearchIndex::VerifyBlockIndex(int64_t block) {
  ASSIGN_OR_RETURN(const IndexedBlock expected, IndexBlock(block));
  ASSIGN_OR_RETURN(const int64_t first_unindexed_block,
                   QueryFirstUnindexedBlock(store_.database()));
  bool is_valid = true;
  for (int64_t part = 0; part <= kTimelinePart && is_valid; ++part) {
    is_valid = block >= first_unindexed_block;
    RETURN_IF_ERROR(store_.database().Query(
        "SELECT first_second, last_second, content FROM main.search_index "
        "WHERE part = $1 AND block = $2",
        {part, block}, [&](const Database::Row& row) {
          is_valid = row.GetInteger(0) == expected.first_second &&
                     row.GetInteger(1) == expected.last_second &&
                     row.GetText(2) == expected.parts[part];
          return false;
        }));
  }
  return is_valid;
}

absl::Status SearchIndex::RefreshPartialBlocks() {
  ASSIGN_OR_RETURN(Store::Extent extent, store_.GetExtent());
  if (extent.first_seq == extent_.first_seq &&
      extent.last_seq == extent_.last_seq)
    return absl::OkStatus();
  RETURN_IF_ERROR(IndexCompleteBlocks());
  extent_ = {};
  partial_blocks_.clear();
  for (const int64_t block : std::set{GetBlockIndex(extent.first_seq),
                                      GetBlockIndex(extent.last_seq + 1)}) {
    if (block >= GetFirstCompleteBlock(extent) &&
        block < GetBlockIndex(extent.last_seq + 1))
      continue;
    ASSIGN_OR_RETURN(partial_blocks_[block], IndexBlock(block));
  }
  extent_ = std::move(extent);
  return absl::OkStatus();
}

// May skip blocks outside the time range of `filter`.
absl::Status SearchIndex::ReadParts(int64_t part, const Candidates& blocks,
                                    const v1::Filter& filter,
                                    PartCallback on_part) {
  if (blocks.empty()) return absl::OkStatus();
  for (const auto& [block, indexed_block] : partial_blocks_) {
    if (blocks.contains(block)) on_part(block, indexed_block.parts[part]);
  }
  return store_.database().Query(
      "SELECT block, content FROM main.search_index WHERE part = $1 AND block "
      "BETWEEN $2 AND $3 AND last_second >= $4 AND first_second < $5",
      {part, blocks.begin()->first, blocks.rbegin()->first,
       filter.since_unix_seconds(), GetEndTime(filter)},
      [&](const Database::Row& row) {
        const int64_t block = row.GetInteger(0);
        if (blocks.contains(block) && !partial_blocks_.contains(block))
          on_part(block, row.GetText(1));
        return true;
      });
}

absl::StatusOr<SearchIndex::Candidates> SearchIndex::FindCandidates(
    int64_t first_block, int64_t last_block, const v1::Filter& filter) {
  Candidates candidates;
  for (int64_t block = first_block; block <= last_block; ++block)
    candidates[block].set();
  for (const Term& term : ExtractTerms(filter)) {
    const uint32_t hash = term.Hash();
    Candidates remaining_candidates;
    RETURN_IF_ERROR(ReadParts(GetPostingsPart(hash), candidates, filter,
                              [&](int64_t block, absl::string_view content) {
                                if (const RecordBitmap record_offsets =
                                        FindInPostings(content, hash) &
                                        candidates[block];
                                    record_offsets.any())
                                  remaining_candidates[block] = record_offsets;
                              }));
    candidates = std::move(remaining_candidates);
  }
  return candidates;
}

absl::Status SearchIndex::FilterByTimeRange(const v1::Filter& filter,
                                            Candidates& candidates) {
  Candidates remaining_candidates;
  RETURN_IF_ERROR(ReadParts(
      kTimelinePart, candidates, filter,
      [&](int64_t block, absl::string_view content) {
        RecordBitmap& record_offsets = remaining_candidates[block];
        ReadTimeline(content, [&](size_t record_offset, int64_t unix_seconds,
                                  OutcomeCategory) {
          record_offsets[record_offset] = IsInTimeRange(filter, unix_seconds);
        });
        record_offsets &= candidates[block];
      }));
  candidates = std::move(remaining_candidates);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int64_t>> SearchIndex::FindSeqs(
    int64_t first_seq, int64_t last_seq, const v1::Filter& filter) {
  ASSIGN_OR_RETURN(Candidates candidates,
                   FindCandidates(GetBlockIndex(first_seq),
                                  GetBlockIndex(last_seq), filter));
  if (HasTimeRange(filter))
    RETURN_IF_ERROR(FilterByTimeRange(filter, candidates));
  std::vector<int64_t> seqs;
  for (const auto& [block, record_offsets] : candidates) {
    for (int64_t seq = std::max(first_seq, GetFirstSeq(block));
         seq <= last_seq && seq < GetFirstSeq(block + 1); ++seq) {
      if (record_offsets[seq - GetFirstSeq(block)]) seqs.push_back(seq);
    }
  }
  return seqs;
}

absl::StatusOr<v1::SearchResponse> SearchIndex::Search(
    const v1::SearchRequest& request) {
  const v1::Filter& filter = request.filter();
  const std::vector<Term> search_terms = ExtractTerms(filter);
  const bool is_full_scan =
      search_terms.empty() && !HasTimeRange(filter) && !request.newest_first();
  if (!is_full_scan) RETURN_IF_ERROR(RefreshPartialBlocks());
  ASSIGN_OR_RETURN(const Store::Extent extent,
                   is_full_scan ? store_.GetExtent() : extent_);
  int64_t first_seq = std::max(extent.first_seq, request.after_seq() + 1);
  int64_t last_seq = std::min(extent.last_seq, request.before_seq() > 0
                                                   ? request.before_seq() - 1
                                                   : kUnbounded);

  v1::SearchResponse page;
  page.set_head_seq(extent.last_seq);
  uint32_t match_count = 0;
  const auto append_if_match = [&](const Store::StoredRecord& record) {
    // Different terms can have the same hash.
    if (!search_terms.empty() &&
        !std::ranges::all_of(
            search_terms,
            std::bind_front(&EntryTerms::HasTerm, &ExtractTerms(record.entry))))
      return true;
    AppendExportLine(record.entry, record.hash, *page.mutable_json_lines());
    if (++match_count == request.limit() ||
        page.json_lines().size() >= kPageBytes)
      page.set_stop_seq(record.seq);
    return page.stop_seq() == 0;
  };
  if (is_full_scan)
    RETURN_IF_ERROR(store_.Read(first_seq, last_seq, append_if_match));
  // Matches are often near the start of the scan, so the batch size starts
  // small and doubles.
  for (int64_t block_count = 2;
       !is_full_scan && first_seq <= last_seq && page.stop_seq() == 0;
       block_count = std::min(2 * block_count, kMaxBlocksPerBatch)) {
    const int64_t batch_first_seq =
        request.newest_first()
            ? std::max(first_seq,
                       GetFirstSeq(GetBlockIndex(last_seq) + 1 - block_count))
            : first_seq;
    const int64_t batch_last_seq =
        request.newest_first()
            ? last_seq
            : std::min(last_seq,
                       GetFirstSeq(GetBlockIndex(first_seq) + block_count) - 1);
    ASSIGN_OR_RETURN(std::vector<int64_t> seqs,
                     FindSeqs(batch_first_seq, batch_last_seq, filter));
    if (request.newest_first()) std::ranges::reverse(seqs);
    for (size_t i = 0; i < seqs.size() && page.stop_seq() == 0; ++i) {
      const int64_t run_first_seq = seqs[i];
      while (i + 1 < seqs.size() && seqs[i + 1] == seqs[i] + 1) ++i;
      RETURN_IF_ERROR(store_.Read(run_first_seq, seqs[i], append_if_match));
    }
    request.newest_first() ? last_seq = batch_first_seq - 1
                           : first_seq = batch_last_seq + 1;
  }
  return page;
}

absl::StatusOr<std::pair<int64_t, int64_t>> SearchIndex::GetLogTimeRange() {
  std::pair<int64_t, int64_t> time_range = {kUnbounded, 0};
  const auto extend_range = [&](int64_t min_seconds, int64_t max_seconds) {
    time_range = {std::min(time_range.first, min_seconds),
                  std::max(time_range.second, max_seconds)};
  };
  for (const auto& [block, indexed_block] : partial_blocks_)
    extend_range(indexed_block.first_second, indexed_block.last_second);
  RETURN_IF_ERROR(store_.database().Query(
      "SELECT min(first_second), max(last_second) FROM "
      "main.search_index WHERE part = $1",
      {kTimelinePart}, [&](const Database::Row& row) {
        if (row.GetInteger(1) > 0)
          extend_range(row.GetInteger(0), row.GetInteger(1));
        return false;
      }));
  return time_range;
}

absl::StatusOr<ActivityHistogram> SearchIndex::CountActivity(
    const v1::Filter& filter) {
  RETURN_IF_ERROR(RefreshPartialBlocks());
  ASSIGN_OR_RETURN(const auto log_time_range, GetLogTimeRange());
  const int64_t end =
      filter.until_unix_seconds() > 0
          ? filter.until_unix_seconds()
          : std::max(log_time_range.second, absl::ToUnixSeconds(absl::Now())) +
                1;
  const int64_t start =
      std::min(filter.since_unix_seconds() > 0
                   ? filter.since_unix_seconds()
                   : std::min(log_time_range.first, end - kMaxBuckets),
               end - 1);
  ActivityHistogram activity{.seconds_per_bucket =
                                 ChooseBucketWidth(end - start)};
  activity.first_second = start - (start % activity.seconds_per_bucket);
  activity.buckets.resize(
      ((end - 1 - activity.first_second) / activity.seconds_per_bucket) + 1);
  ASSIGN_OR_RETURN(const Candidates candidates,
                   FindCandidates(GetBlockIndex(extent_.first_seq),
                                  GetBlockIndex(extent_.last_seq), filter));
  RETURN_IF_ERROR(ReadParts(
      kTimelinePart, candidates, filter,
      [&](int64_t block, absl::string_view content) {
        const RecordBitmap& record_offsets = candidates.at(block);
        int64_t cached_second = -1;
        size_t bucket_index = 0;
        ReadTimeline(content, [&](size_t record_offset, int64_t unix_seconds,
                                  OutcomeCategory outcome_category) {
          if (!record_offsets[record_offset] || unix_seconds < start ||
              unix_seconds >= end)
            return;
          if (std::exchange(cached_second, unix_seconds) != unix_seconds)
            bucket_index = (unix_seconds - activity.first_second) /
                           activity.seconds_per_bucket;
          ++activity
                .buckets[bucket_index][static_cast<size_t>(outcome_category)];
        });
      }));
  return activity;
}

}  // namespace postern::audit
