#ifndef POSTERN_AUDIT_SERVICE_QUERY_QUERY_SERVICE_H_
#define POSTERN_AUDIT_SERVICE_QUERY_QUERY_SERVICE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "audit-service/approvals/approvals.h"
#include "audit-service/search/search_index.h"
#include "audit-service/store/store.h"
#include "proto/audit/v1/audit.pb.h"

namespace postern::audit {

// A dedicated connection to the audit log for all operations other than
// appending tool call records. Methods block. Not thread-safe.
class AuditQueryService {
 public:
  // Opens the log at `location`. Creates a missing log if `create_if_missing`
  // is true.
  static absl::StatusOr<std::unique_ptr<AuditQueryService>> Open(
      const StoreLocation& location, bool create_if_missing);

  // `prompt_key` is empty if the state directory has no such key.
  AuditQueryService(std::unique_ptr<Store> store, std::string prompt_key)
      : store_(std::move(store)), prompt_key_(std::move(prompt_key)) {}

  // Sets the value of runtime.audit.hash-key.
  void set_hash_key(const std::string& hash_key) { hash_key_ = hash_key; }

  // Returns the unredacted prompt of `approval_request` for an approver. Fails
  // if the prompt is encrypted with neither `hash_key_` nor `prompt_key_`.
  absl::StatusOr<std::string> GetPromptText(
      const v1::Record& approval_request) const;

  // Records the log access, and then runs the search.
  absl::StatusOr<v1::SearchResponse> Search(const v1::SearchRequest& request);

  // Records that `reader` used `tool`, unless an identical access was recorded
  // within a minute. If a hash key is set, the search text in `arguments_json`
  // is hashed.
  absl::Status RecordLogAccess(const std::string& reader,
                               const std::string& tool,
                               const std::string& arguments_json);

  // Verifies the stored rules, the key columns and the search index against the
  // records. Returns an error that names the mismatch, or the store's error.
  absl::Status VerifyDerivedData(
      absl::FunctionRef<void(int64_t seq)> on_progress);

  Store& store() { return *store_; }
  SearchIndex& index() { return index_; }
  Approvals& approvals() { return approvals_; }

 private:
  const std::unique_ptr<Store> store_;
  const std::string prompt_key_;
  std::string hash_key_;
  SearchIndex index_{*store_};
  Approvals approvals_{*store_, index_};
  absl::flat_hash_set<std::string> recorded_accesses_;
  absl::Time dedup_window_start_ = absl::InfinitePast();
};

}  // namespace postern::audit

#endif  // POSTERN_AUDIT_SERVICE_QUERY_QUERY_SERVICE_H_
