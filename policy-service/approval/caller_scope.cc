#include "policy-service/approval/caller_scope.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/sensitive_names.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/json/json.h"
#include "policy-service/model/access_set.h"
#include "policy-service/model/condition.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

constexpr size_t kMaxClaimBytes = 200;

// Per-token claims of JWT and OpenID Connect, then of Keycloak, Entra ID and
// Cognito.
constexpr const char* kPerTokenClaims[] = {
    "exp",     "iat",        "nbf",     "jti",    "auth_time",
    "nonce",   "at_hash",    "c_hash",  "sid",    "session_state",
    "aio",     "rh",         "uti",     "ipaddr", "login_hint",
    "xms_ftd", "origin_jti", "event_id"};

// Protocol-level claims, omitted because the principal already identifies the
// caller.
constexpr absl::string_view kProtocolClaims[] = {
    "iss", "aud", "sub", "azp", "scope", "scp", "typ", "ver", "acr", "amr"};

Json ParseStableClaims(const std::string& claims_json) {
  Json claims = ParseJson(claims_json).value_or(Json::object());
  for (const char* name : kPerTokenClaims) claims.erase(name);
  return claims;
}

// Returns the rule's text, unless it would name a hidden field.
std::string DescribeRule(const Condition& rule, const Entity& entity,
                         const std::string& role) {
  const Fields visible_fields = entity.GetVisibleFields(role);
  const bool is_visible = std::ranges::all_of(
      rule.operands, [&](const Condition::Operand& operand) {
        return operand.column == nullptr ||
               FindField(visible_fields, operand.column->name) != nullptr;
      });
  if (!is_visible) return "a condition that uses hidden fields";
  static const auto& kClaimCast =
      *new RE2(R"((@claims\.[^: ]+)::pg_catalog\.\w+)");
  std::string text = rule.ToString();
  RE2::GlobalReplace(&text, kClaimCast, R"(\1)");
  return text;
}

}  // namespace

std::string RemovePerTokenClaims(const std::string& claims_json) {
  return DumpJson(ParseStableClaims(claims_json));
}

std::vector<std::string> DescribeCallerScope(const ToolCall& call,
                                             const WriteSummary& summary) {
  std::set<std::string> rule_lines;
  std::set<std::string> claim_names;
  for (const TableWrite& write : summary.writes) {
    const auto& rule =
        write.entity->FindAccess(call.role(), write.action)->row_rule;
    if (!rule.has_value()) continue;
    rule_lines.insert(
        absl::StrCat("Row rule of ", write.entity->sql_name.ToString(), ": ",
                     DescribeRule(*rule, *write.entity, call.role())));
    for (const Condition::Operand& operand : rule->operands) {
      if (!operand.claim.empty()) claim_names.insert(operand.claim);
    }
  }
  if (const config::Role* identity =
          call.config().FindDatabaseIdentity(call.role())) {
    for (const auto& [name, value] : identity->settings) {
      if (absl::string_view claim = value;
          absl::ConsumePrefix(&claim, "@claims."))
        claim_names.emplace(claim);
    }
  }
  const Json claims = ParseStableClaims(call.request().caller().claims_json());
  // A policy or a routine can read any claim.
  const AccessSet& access_set = summary.access_set;
  if (access_set.query_class() == QueryClass::kLifecycle ||
      std::ranges::any_of(access_set.ListWrittenOids(), [&](uint32_t oid) {
        return access_set.catalog().FindRelationByOid(oid)->has_row_security();
      })) {
    for (const auto& claim : claims.items()) {
      if (std::ranges::count(kProtocolClaims, claim.key()) == 0)
        claim_names.insert(claim.key());
    }
  }
  std::vector<std::string> values;
  for (const std::string& name : claim_names) {
    const std::string value = DumpJson(GetMemberAtPath(claims, name));
    // In a rule, "roles" is the call's role.
    if (name == "roles" || IsSecretName(name)) continue;
    values.push_back(absl::StrCat(name, " = ",
                                  TruncateUtf8(value, kMaxClaimBytes),
                                  value.size() > kMaxClaimBytes ? "..." : ""));
  }
  std::vector<std::string> lines(rule_lines.begin(), rule_lines.end());
  if (!values.empty())
    lines.push_back("Claims: " + absl::StrJoin(values, ", "));
  return lines;
}

}  // namespace postern::policy
