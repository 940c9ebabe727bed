#include "audit-service/integrity/verifier.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/record/entry.h"
#include "common/base/status_macros.h"
#include "common/crypto/crypto.h"
#include "common/json/json.h"

namespace postern::audit {
namespace {

constexpr absl::string_view kPrevHashPrefix = R"(,"prev_hash":")";
constexpr absl::string_view kHashPrefix = R"(,"hash":")";
constexpr size_t kHashSuffixBytes =
    kHashPrefix.size() + kGenesisHash.size() + 2;
constexpr size_t kPrevHashBytes =
    kPrevHashPrefix.size() + kGenesisHash.size() + 1;
constexpr int64_t kMaxListedKeyChanges = 20;

absl::Status MakeRecordError(int64_t seq, absl::string_view problem) {
  return absl::DataLossError(absl::StrCat("Record ", seq, " ", problem));
}

std::string FormatUtcTime(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", time, absl::UTCTimeZone());
}

std::string FormatCheckpointTime(const Checkpoint& checkpoint) {
  return FormatUtcTime(absl::FromUnixSeconds(checkpoint.unix_seconds));
}

}  // namespace

Verifier::Verifier(Options options) : options_(std::move(options)) {
  std::ranges::sort(options_.checkpoints, {}, &Checkpoint::seq);
}

absl::Status Verifier::AddLines(absl::string_view lines) {
  for (const absl::string_view line :
       absl::StrSplit(lines, '\n', absl::SkipWhitespace()))
    RETURN_IF_ERROR(AddLine(
        absl::StripSuffix(absl::StripPrefix(line, "\xEF\xBB\xBF"), "\r")));
  return absl::OkStatus();
}

absl::Status Verifier::AddLine(absl::string_view line) {
  const int64_t expected_seq = std::max(last_seq_, options_.after_seq) + 1;
  absl::string_view remaining = line;
  int64_t seq = 0;
  if (!absl::ConsumePrefix(&remaining, R"({"format":1,"seq":)") ||
      !absl::SimpleAtoi(remaining.substr(0, remaining.find(',')), &seq) ||
      seq < 1 || remaining.size() < kPrevHashBytes + kHashSuffixBytes)
    return MakeRecordError(
        expected_seq,
        "is not a line of an export in JSON Lines, as Postern writes them.");
  absl::string_view prev_hash = line.substr(
      line.size() - kHashSuffixBytes - kPrevHashBytes, kPrevHashBytes - 1);
  absl::string_view hash = line.substr(line.size() - kHashSuffixBytes);
  entry_buffer_.assign(line.data(), line.size() - kHashSuffixBytes)
      .push_back('}');
  if (!absl::ConsumePrefix(&prev_hash, kPrevHashPrefix) ||
      !absl::ConsumePrefix(&hash, kHashPrefix) ||
      !absl::ConsumeSuffix(&hash, "\"}") || Sha256Hex(entry_buffer_) != hash)
    return MakeRecordError(last_seq_ == 0 ? seq : expected_seq,
                           "was altered: its hash is not that of its content.");
  if (last_seq_ == 0) {
    first_seq_ = seq;
    hash_before_first_ = std::string(prev_hash);
    if (seq == 1 && prev_hash != kGenesisHash)
      return MakeRecordError(seq, "was altered: it does not start a chain.");
    RETURN_IF_ERROR(MatchCheckpoints(seq - 1, prev_hash));
  } else if (seq != last_seq_ + 1) {
    return MakeRecordError(
        last_seq_ + 1,
        absl::StrCat("is missing or out of order: a record numbered ", seq,
                     " is at its position."));
  } else if (prev_hash != last_hash_) {
    return MakeRecordError(
        last_seq_, absl::StrCat("or the next was replaced: record ", seq,
                                " follows another hash."));
  }
  last_seq_ = seq;
  last_hash_.assign(hash.data(), hash.size());
  if (first_seq_ > 1) TrackRetentionCheckpoint(line);
  TrackKeyChange(line);
  return MatchCheckpoints(seq, hash);
}

absl::Status Verifier::MatchCheckpoints(int64_t seq, absl::string_view hash) {
  for (; next_checkpoint_index_ < options_.checkpoints.size() &&
         options_.checkpoints[next_checkpoint_index_].seq <= seq;
       ++next_checkpoint_index_) {
    const Checkpoint& checkpoint = options_.checkpoints[next_checkpoint_index_];
    if (checkpoint.seq < seq) continue;
    if (checkpoint.hash != hash) {
      return MakeRecordError(
          seq, absl::StrCat(
                   "does not match the checkpoint of ",
                   FormatCheckpointTime(checkpoint),
                   ". The chain was rewritten, from record ",
                   std::min(seq, std::max(last_signed_seq_ + 1, first_seq_)),
                   " at the earliest."));
    }
    last_signed_seq_ = seq;
  }
  return absl::OkStatus();
}

void Verifier::TrackRetentionCheckpoint(absl::string_view line) {
  if (!absl::StrContains(line, R"("removal":")")) return;
  for (const Checkpoint& checkpoint :
       Checkpoint::ParseAll(ParseEntry(line).retention_checkpoint())) {
    if (checkpoint.kind == Checkpoint::Kind::kRemoval &&
        checkpoint.seq == first_seq_ - 1 &&
        checkpoint.hash == hash_before_first_ &&
        (options_.public_keys.empty() ||
         checkpoint.IsSignedBy(options_.public_keys)))
      retention_checkpoint_ = checkpoint;
  }
}

void Verifier::TrackKeyChange(absl::string_view line) {
  if (!absl::StrContains(line, kKeyChangeTool)) return;
  const v1::Record record = ParseEntry(line);
  if (record.phase() != v1::PHASE_ADMIN_EVENT ||
      record.tool() != kKeyChangeTool ||
      ++key_change_count_ > kMaxListedKeyChanges)
    return;
  const Json keys =
      ParseJson(record.analysis().arguments_json()).value_or(Json());
  const auto get_key = [&](const char* name) {
    const absl::string_view key = GetStringOrEmpty(GetMemberOrNull(keys, name));
    return key.empty() ? "unknown" : absl::CHexEscape(key);
  };
  absl::StrAppend(
      &key_change_report_, "\nThe checkpoint key changed at record ", last_seq_,
      ", on ", FormatUtcTime(absl::FromUnixMicros(record.start_unix_micros())),
      ": checkpoint.key was lost or replaced. The previous public key is ",
      get_key("previous_public_key"), ", and the new one is ",
      get_key("public_key"), ".");
}

std::string Verifier::DescribeKeyChanges() const {
  if (key_change_count_ <= kMaxListedKeyChanges) return key_change_report_;
  return absl::StrCat(key_change_report_, "\nIt changed ",
                      key_change_count_ - kMaxListedKeyChanges, " more times.");
}

absl::StatusOr<std::string> Verifier::Finish() const {
  if (first_seq_ > options_.after_seq + 1 &&
      !retention_checkpoint_.has_value()) {
    return MakeRecordError(
        options_.after_seq + 1,
        absl::StrCat("is missing: the log starts at ", first_seq_,
                     ", and no valid record of retention accounts for that. "
                     "For an export that was resumed, give its --after.",
                     DescribeKeyChanges()));
  }
  const int64_t end_seq = std::max(last_seq_, options_.after_seq);
  if (!options_.checkpoints.empty() &&
      options_.checkpoints.back().seq > end_seq) {
    const Checkpoint& last_checkpoint = options_.checkpoints.back();
    return MakeRecordError(
        end_seq + 1,
        absl::StrCat("is missing: the log ends before it, but had ",
                     last_checkpoint.seq, " records at the checkpoint of ",
                     FormatCheckpointTime(last_checkpoint), "."));
  }
  std::string report =
      last_seq_ == 0 ? "There are no records."
                     : absl::StrCat("Records ", first_seq_, " to ", last_seq_,
                                    " form an unbroken chain.");
  if (retention_checkpoint_.has_value())
    absl::StrAppend(&report, "\nRetention removed those before, last on ",
                    FormatCheckpointTime(*retention_checkpoint_),
                    options_.public_keys.empty()
                        ? ", by a record whose signature was not checked."
                        : ".");
  report += DescribeKeyChanges();
  if (last_signed_seq_ < first_seq_ || last_signed_seq_ == 0)
    return report +
           "\nNo signed checkpoint covers them, so nothing shows whether the "
           "end was cut off or the whole chain rewritten.";
  absl::StrAppend(&report, "\nSigned checkpoints vouch for them up to record ",
                  last_signed_seq_, ".");
  return report +
         "\nAny later records could have been cut off or rewritten unseen.";
}

}  // namespace postern::audit
