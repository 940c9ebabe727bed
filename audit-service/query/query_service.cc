#include "audit-service/query/query_service.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/record/entry.h"
#include "audit-service/search/block.h"
#include "audit-service/search/filter_parser.h"
#include "audit-service/store/store.h"
#include "common/base/status_macros.h"
#include "common/crypto/key_file.h"
#include "common/crypto/prompt_encryption.h"
#include "common/crypto/value_hash.h"
#include "common/json/json.h"

namespace postern::audit {
namespace {

std::string HashSearchText(const std::string& hash_key,
                           const std::string& arguments_json) {
  Json arguments = ParseJson(arguments_json).value_or(Json());
  if (hash_key.empty() || !arguments.contains("text")) return arguments_json;
  arguments["text"] = HashValue(hash_key, ToText(arguments["text"]));
  return DumpJson(arguments);
}

}  // namespace

absl::StatusOr<std::unique_ptr<AuditQueryService>> AuditQueryService::Open(
    const StoreLocation& location, bool create_if_missing) {
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store,
                   Store::Open(location, create_if_missing));
  return std::make_unique<AuditQueryService>(
      std::move(store),
      LoadKey(location.state_dir, kPromptKeyFile).value_or(""));
}

absl::StatusOr<std::string> AuditQueryService::GetPromptText(
    const v1::Record& approval_request) const {
  if (approval_request.encrypted_prompt().empty())
    return approval_request.approval_prompt();
  for (const std::string* key : {&hash_key_, &prompt_key_}) {
    if (key->empty()) continue;
    std::optional<std::string> text =
        UnsealPrompt(*key, approval_request.approval_id(),
                     approval_request.encrypted_prompt());
    if (text.has_value()) return *std::move(text);
  }
  return absl::FailedPreconditionError(
      "The approval prompt is encrypted. Give the server's config with -c if "
      "it has "
      "runtime.audit.hash-key, and otherwise the audit service's --state-dir, "
      "which holds console.key.");
}

absl::StatusOr<v1::SearchResponse> AuditQueryService::Search(
    const v1::SearchRequest& request) {
  RETURN_IF_ERROR(
      RecordLogAccess(request.reader(),
                      request.newest_first() ? "audit_search" : "audit_export",
                      DescribeFilter(request.filter())));
  return index_.Search(request);
}

absl::Status AuditQueryService::RecordLogAccess(
    const std::string& reader, const std::string& tool,
    const std::string& arguments_json) {
  const absl::Time now = absl::Now();
  if (absl::AbsDuration(now - dedup_window_start_) > absl::Minutes(1)) {
    recorded_accesses_.clear();
    dedup_window_start_ = now;
  }
  std::string key = absl::StrCat(tool, arguments_json, reader);
  if (recorded_accesses_.contains(key)) return absl::OkStatus();
  const v1::Record record = MakeReviewRecord(
      reader, tool, HashSearchText(hash_key_, arguments_json), now);
  if (const absl::Status status = store_->Append({&record, 1}).front();
      !status.ok())
    return absl::UnavailableError(
        absl::StrCat("The audit log cannot record this access: ",
                     absl::StripSuffix(status.message(), "."), "."));
  recorded_accesses_.insert(std::move(key));
  return absl::OkStatus();
}

absl::Status AuditQueryService::VerifyDerivedData(
    absl::FunctionRef<void(int64_t)> on_progress) {
  RETURN_IF_ERROR(store_->VerifyKeysAndRules());
  ASSIGN_OR_RETURN(const Store::Extent extent, store_->GetExtent());
  for (int64_t block = GetFirstCompleteBlock(extent);
       block < GetBlockIndex(extent.last_seq + 1); ++block) {
    ASSIGN_OR_RETURN(const bool is_index_valid, index_.VerifyBlockIndex(block));
    if (!is_index_valid) {
      return absl::DataLossError(
          absl::StrCat("The search index does not match the records from ",
                       GetFirstSeq(block),
                       " on, so a search could miss some. Empty the table "
                       "search_index to have it rebuilt."));
    }
    on_progress(GetFirstSeq(block + 1) - 1);
  }
  return absl::OkStatus();
}

}  // namespace postern::audit
