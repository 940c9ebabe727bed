#ifndef POSTERN_POLICY_SERVICE_CACHE_PLAN_CACHE_H_
#define POSTERN_POLICY_SERVICE_CACHE_PLAN_CACHE_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "policy-service/cache/normalized_text.h"
#include "policy-service/cache/plan_template.h"
#include "policy-service/decision/decider.h"
#include "policy-service/redaction/secret_index.h"
#include "policy-service/rules/compiled_policy.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::policy {

// Reuses the plan of an SQL call or a typed read for calls that differ only in
// claims, comments, white space and the literals that the plan has as
// parameters. Never caches results. Not thread-safe.
class PlanCache {
 public:
  // `policy` must outlive the cache.
  explicit PlanCache(const CompiledPolicy& policy) : policy_(policy) {}

  // Returns the result of policy::Decide() and HashValues(), apart from white
  // space in the plan's SQL. The reference is valid until the next call.
  const v1::Decision& Decide(const v1::Call& call);

 private:
  struct CacheableCall {
    std::string sql;
    std::string source;
    NormalizedText normalized;
    std::string key;  // The tool, the role, the other arguments and the shape.
  };
  struct Entry {
    PlanTemplate plan_template;
    bool has_hashed_values;
  };
  // The templates for one key.
  struct Variants {
    std::vector<size_t> fixed_indexes;  // Those of the newest template.
    // Keyed by the fixed literals.
    absl::flat_hash_map<std::string, std::unique_ptr<Entry>> entries;
  };

  std::optional<CacheableCall> ReadCacheableCall(const v1::Call& call) const;
  const v1::Decision* FindDecision(const v1::Call& call,
                                   CacheableCall& cacheable);
  void AddTemplate(const CacheableCall& cacheable);

  const CompiledPolicy& policy_;
  const SecretIndex secret_index_{policy_};
  absl::flat_hash_map<std::string, Variants> variants_by_key_;
  absl::flat_hash_set<size_t> seen_key_hashes_;
  size_t cached_bytes_ = 0;
  TemplateDecision uncached_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_CACHE_PLAN_CACHE_H_
