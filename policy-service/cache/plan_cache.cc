#include "policy-service/cache/plan_cache.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/config/tool_id.h"
#include "common/json/json.h"
#include "common/telemetry/metrics.h"
#include "policy-service/cache/normalized_text.h"
#include "policy-service/cache/plan_template.h"
#include "policy-service/decision/decider.h"
#include "policy-service/decision/hashed_values.h"

namespace postern::policy {
namespace {

constexpr size_t kMaxArgumentBytes = size_t{8} << 10;
constexpr size_t kMaxCacheBytes = size_t{16} << 20;
constexpr size_t kMaxSeenKeyHashes = 16384;

std::string JoinFixedLiterals(const NormalizedText& normalized,
                              const std::vector<size_t>& indexes) {
  std::string key;
  for (const size_t index : indexes) {
    absl::StrAppend(&key, index, " ", normalized.literals[index].literal.value);
    key += '\0';
  }
  return key;
}

}  // namespace

const v1::Decision& PlanCache::Decide(const v1::Call& call) {
  static Metric& decision_counter = Metric::CreateCounter(
      "postern_decisions_total", "Calls that were judged.", {"planned"});
  std::optional<CacheableCall> cacheable = ReadCacheableCall(call);
  if (const v1::Decision* decision =
          cacheable.has_value() ? FindDecision(call, *cacheable) : nullptr) {
    decision_counter.Add(1, {"before"});
    return *decision;
  }
  decision_counter.Add(1, {"afresh"});
  uncached_ = DecideWithSlots(policy_, call);
  v1::Decision& decision = uncached_.decision;
  HashValues(secret_index_, call, decision.has_result(),
             *decision.mutable_analysis());
  if (cacheable.has_value()) AddTemplate(*cacheable);
  return decision;
}

std::optional<PlanCache::CacheableCall> PlanCache::ReadCacheableCall(
    const v1::Call& call) const {
  const std::optional<config::ToolId> tool = config::FindToolId(call.tool());
  const bool is_sql = tool == config::ToolId::kRunSelectQuery ||
                      tool == config::ToolId::kRunMutationQuery;
  const bool is_typed_read = tool == config::ToolId::kReadRecords ||
                             tool == config::ToolId::kAggregateRecords;
  if ((!is_sql && !is_typed_read) || call.explain() ||
      call.has_approved_effect() ||
      call.stored_policy_digest() != policy_.config().digest ||
      call.arguments_json().size() >
          std::min<size_t>(kMaxArgumentBytes,
                           policy_.config().server_limits.max_sql_bytes()))
    return std::nullopt;
  absl::StatusOr<Json> arguments = ParseJson(call.arguments_json());
  if (!arguments.ok() || !arguments->is_object() ||
      arguments->contains("after"))
    return std::nullopt;
  const char* text_name = is_sql ? "sql" : "filter";
  // A value of another type stays in the key.
  std::string text;
  if (const auto it = arguments->find(text_name);
      it != arguments->end() && it->is_string()) {
    text = std::move(it->get_ref<std::string&>());
    arguments->erase(it);
  }
  std::string source(GetStringOrEmpty(GetMemberOrNull(*arguments, "source")));
  std::optional<NormalizedText> normalized =
      is_sql ? NormalizeSql(text) : NormalizeFilter(text);
  if (!normalized.has_value()) return std::nullopt;
  const std::string& role = call.caller().role();
  std::string key = absl::StrCat(call.tool(), " ", role.size(), " ", role,
                                 arguments->empty() ? "" : DumpJson(*arguments),
                                 normalized->shape);
  return CacheableCall{is_sql ? std::move(text) : "", std::move(source),
                       *std::move(normalized), std::move(key)};
}

const v1::Decision* PlanCache::FindDecision(const v1::Call& call,
                                            CacheableCall& cacheable) {
  const auto variants = variants_by_key_.find(cacheable.key);
  if (variants == variants_by_key_.end()) return nullptr;
  const auto it = variants->second.entries.find(
      JoinFixedLiterals(cacheable.normalized, variants->second.fixed_indexes));
  if (it == variants->second.entries.end()) return nullptr;
  Entry& entry = *it->second;
  v1::Decision* decision = entry.plan_template.Instantiate(
      policy_, call.caller(), cacheable.normalized);
  if (decision == nullptr) return nullptr;
  audit::v1::Analysis& analysis = *decision->mutable_analysis();
  analysis.set_sql(std::move(cacheable.sql));
  analysis.set_arguments_json(call.arguments_json());
  analysis.set_source(std::move(cacheable.source));
  analysis.clear_has_hashed_values();
  if (entry.has_hashed_values || cacheable.normalized.may_label_secret)
    HashValues(secret_index_, call, /*has_static_result=*/false, analysis);
  return decision;
}

// A key gets a template from its second call on, so that shapes that never
// repeat do not displace others.
void PlanCache::AddTemplate(const CacheableCall& cacheable) {
  const v1::Decision& decision = uncached_.decision;
  if (!uncached_.slots.has_value()) return;
  if (seen_key_hashes_.size() == kMaxSeenKeyHashes) seen_key_hashes_.clear();
  if (seen_key_hashes_.insert(absl::HashOf(cacheable.key)).second) return;
  if (cached_bytes_ > kMaxCacheBytes) {
    variants_by_key_.clear();
    cached_bytes_ = 0;
  }
  // An estimate: SpaceUsedLong() would cost as much as planning.
  cached_bytes_ += (2 * cacheable.key.size()) + (4 * decision.ByteSizeLong());
  auto entry = std::make_unique<Entry>(
      PlanTemplate(decision, *std::move(uncached_.slots), cacheable.normalized),
      decision.analysis().has_hashed_values());
  Variants& variants = variants_by_key_[cacheable.key];
  variants.fixed_indexes = entry->plan_template.fixed_indexes();
  variants.entries[JoinFixedLiterals(
      cacheable.normalized, variants.fixed_indexes)] = std::move(entry);
}

}  // namespace postern::policy
