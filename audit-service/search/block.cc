#include "audit-service/search/block.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "audit-service/search/terms.h"
#include "proto/audit/v1/index.pb.h"

namespace postern::audit {
namespace {

constexpr size_t kBitmapBytes = kBlockSize / 8;
constexpr int kOutcomeCategoryBits = 3;

std::string EncodeOffsets(absl::Span<const uint16_t> record_offsets) {
  const bool use_bitmap = 2 * record_offsets.size() >= kBitmapBytes;
  std::string bytes(use_bitmap ? kBitmapBytes : 0, '\0');
  for (const uint16_t record_offset : record_offsets) {
    if (use_bitmap) {
      bytes[record_offset / 8] = static_cast<char>(bytes[record_offset / 8] |
                                                   (1 << (record_offset % 8)));
    } else {
      bytes += {static_cast<char>(record_offset >> 8),
                static_cast<char>(record_offset)};
    }
  }
  return bytes;
}

RecordBitmap DecodeOffsets(absl::string_view bytes) {
  const auto get_byte = [&](size_t i) -> size_t {
    return static_cast<unsigned char>(bytes[i]);
  };
  RecordBitmap record_offsets;
  if (bytes.size() == kBitmapBytes) {
    for (size_t record_offset = 0; record_offset < record_offsets.size();
         ++record_offset)
      record_offsets[record_offset] =
          ((get_byte(record_offset / 8) >> (record_offset % 8)) & 1) != 0;
  } else {
    for (size_t i = 0; i + 1 < bytes.size(); i += 2)
      record_offsets[((get_byte(i) << 8) | get_byte(i + 1)) % kBlockSize] =
          true;
  }
  return record_offsets;
}

}  // namespace

void BlockIndexer::Add(int64_t seq, absl::string_view entry) {
  const auto record_offset = static_cast<uint16_t>((seq - 1) % kBlockSize);
  const EntryTerms& entry_terms = ExtractTerms(entry);
  for (const Term& term : entry_terms.terms) {
    auto& record_offsets = offsets_by_term_hash_[term.Hash()];
    if (record_offsets.empty() || record_offsets.back() != record_offset)
      record_offsets.push_back(record_offset);
  }
  block_.first_second = std::min(block_.first_second, entry_terms.unix_seconds);
  block_.last_second = std::max(block_.last_second, entry_terms.unix_seconds);
  time_deltas_.resize(record_offset);
  time_deltas_.push_back(
      ((entry_terms.unix_seconds -
        std::exchange(previous_second_, entry_terms.unix_seconds))
       << kOutcomeCategoryBits) +
      static_cast<int>(entry_terms.outcome_category));
}

IndexedBlock BlockIndexer::Finish() && {
  std::array<std::vector<uint32_t>, kTimelinePart> hashes;
  for (const auto& [hash, record_offsets] : offsets_by_term_hash_)
    hashes[GetPostingsPart(hash)].push_back(hash);
  v1::Postings postings;
  for (int64_t part = 0; part < kTimelinePart; ++part) {
    std::ranges::sort(hashes[part]);
    postings.Clear();
    for (const uint32_t hash : hashes[part]) {
      postings.add_term_hashes(hash);
      *postings.add_record_offsets() =
          EncodeOffsets(offsets_by_term_hash_[hash]);
    }
    block_.parts[part] = postings.SerializeAsString();
  }
  v1::Timeline timeline;
  timeline.mutable_time_deltas()->Assign(time_deltas_.begin(),
                                         time_deltas_.end());
  block_.parts[kTimelinePart] = timeline.SerializeAsString();
  return std::move(block_);
}

RecordBitmap FindInPostings(absl::string_view part, uint32_t term_hash) {
  thread_local v1::Postings postings;
  // If the postings are corrupt, return all records; the caller rechecks each
  // record.
  if (!postings.ParseFromArray(part.data(), static_cast<int>(part.size())) ||
      postings.term_hashes_size() != postings.record_offsets_size())
    return RecordBitmap().set();
  const auto it = std::ranges::find(postings.term_hashes(), term_hash);
  return it == postings.term_hashes().end()
             ? RecordBitmap()
             : DecodeOffsets(postings.record_offsets(
                   static_cast<int>(it - postings.term_hashes().begin())));
}

void ReadTimeline(
    absl::string_view part,
    absl::FunctionRef<void(size_t, int64_t, OutcomeCategory)> on_record) {
  thread_local v1::Timeline timeline;
  if (!timeline.ParseFromArray(part.data(), static_cast<int>(part.size())) ||
      timeline.time_deltas_size() > kBlockSize)
    return;
  int64_t unix_seconds = 0;
  size_t record_offset = 0;
  for (const int64_t time_delta : timeline.time_deltas()) {
    unix_seconds += time_delta >> kOutcomeCategoryBits;
    on_record(record_offset++, unix_seconds,
              std::min(static_cast<OutcomeCategory>(
                           time_delta & ((1 << kOutcomeCategoryBits) - 1)),
                       OutcomeCategory::kUnknown));
  }
}

}  // namespace postern::audit
