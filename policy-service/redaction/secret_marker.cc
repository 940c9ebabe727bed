#include "policy-service/redaction/secret_marker.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "common/base/quoted_text.h"
#include "common/crypto/value_hash.h"
#include "common/json/json.h"
#include "policy-service/redaction/payload_names.h"
#include "policy-service/redaction/query_tree.h"
#include "policy-service/redaction/secret_keys.h"
#include "policy-service/sql/parser/parse_tree.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetLastString;
using tree::GetStringView;
using tree::IsPresent;

// The step budget bounds the analysis time for long chains of subqueries.
constexpr int64_t kMinStepBudget = 50'000;
constexpr int64_t kStepsPerSqlByte = 8;
constexpr int64_t kConstantBytesPerStep = 8;

}  // namespace

SecretMarker::SecretMarker(const std::string& hash_key, absl::string_view sql,
                           PayloadNames names)
    : hash_key_(hash_key),
      sql_(sql),
      names_(std::move(names)),
      secret_names_(names_.secret_columns),
      remaining_steps_(kMinStepBudget + (kStepsPerSqlByte * std::ssize(sql))) {}

std::optional<TokenReplacements> SecretMarker::TakeReplacements() && {
  if (remaining_steps_ < 0) return std::nullopt;
  return std::move(replacements_);
}

size_t SecretMarker::CountNames() const {
  return secret_names_.size() + source_names_.size();
}

bool SecretMarker::ConsumeStep(absl::string_view key, Element node) {
  if (key == "A_Const")
    remaining_steps_ -=
        std::ssize(GetStringView(node["sval"]["sval"])) / kConstantBytesPerStep;
  return --remaining_steps_ >= 0;
}

bool SecretMarker::IsSecret(absl::string_view name) const {
  return secret_names_.contains(name) || IsSecretKey(name);
}

bool SecretMarker::IsSecretOrSource(absl::string_view name) const {
  return IsSecret(name) || source_names_.contains(name);
}

bool SecretMarker::IsWholeRow(absl::string_view name) const {
  return names_.relations.contains(name) && !names_.columns.contains(name);
}

bool SecretMarker::HasSecretKeyConstant(Element node) const {
  return std::ranges::any_of(GetStringConstants(node), [this](auto text) {
    return HasSecretWord(text, GetKeyPredicate());
  });
}

bool SecretMarker::IsSecretPath(tree::Value path) const {
  return std::ranges::any_of(GetElements(path), [this](Element step) {
    return IsSecret(GetStringView(step["String"]["sval"])) ||
           HasSecretKeyConstant(step);
  });
}

bool SecretMarker::IsSecretKeyAccess(absl::string_view key,
                                     Element node) const {
  if (key != "A_Expr") return false;
  const absl::string_view name = GetLastString(node["name"]);
  return (absl::StartsWith(name, "->") || absl::StartsWith(name, "#>")) &&
         HasSecretKeyConstant(node["rexpr"].value());
}

bool SecretMarker::IsSecretNode(absl::string_view key, Element node) const {
  if (key == "ColumnRef") {
    const absl::string_view name = GetLastString(node["fields"]);
    // An undefined name may be a misspelled secret column.
    return IsSecret(name) ||
           (!secret_names_.empty() &&
            (name.empty() || IsWholeRow(name) || names_.IsUndefined(name)));
  }
  if (key == "A_Const") {
    const absl::string_view text = GetStringView(node["sval"]["sval"]);
    return HasSecretKey(text, GetKeyPredicate()) &&
           !ParseJsonContainer(text).has_value();
  }
  if (key == "FuncCall") {
    const absl::string_view name = GetLastString(node["funcname"]);
    return (absl::StrContains(name, "json") || name == "hstore" ||
            name == "set_config") &&
           !absl::EndsWith(name, "build_object") &&
           std::ranges::any_of(GetElements(node["args"]),
                               [this](Element argument) {
                                 return HasSecretKeyConstant(argument);
                               });
  }
  return IsSecretKeyAccess(key, node) ||
         (key == "A_Indirection" && IsSecretPath(node["indirection"]));
}

bool SecretMarker::HasSecret(absl::string_view key, Element node) {
  if (!ConsumeStep(key, node) || IsValueBoundary(key, node)) return false;
  bool has_secret = IsSecretNode(key, node);
  VisitChildren(node, [&](auto... child) {
    has_secret = has_secret || HasSecret(child...);
  });
  return has_secret;
}

void SecretMarker::MarkSecret(absl::string_view key, Element node) {
  if (!ConsumeStep(key, node) || IsValueBoundary(key, node) ||
      IsSecretKeyAccess(key, node))
    return;
  if (key == "A_Const") return MarkConstant(node);
  if (key == "ColumnRef") return MarkColumn(node);
  VisitChildren(node, [this](auto... child) { MarkSecret(child...); });
}

void SecretMarker::MarkAllSecret(const std::vector<Element>& values) {
  for (const Element value : values) MarkSecret("", value);
}

void SecretMarker::MarkConstant(Element constant) {
  const size_t offset = tree::GetLocation(tree::ToValue(constant));
  if (offset == 0 || IsPresent(constant["isnull"])) return;
  if (IsPresent(constant["boolval"])) {
    // The tree omits a member that is false.
    replacements_[offset] =
        HashValue(hash_key_,
                  IsPresent(constant["boolval"]["boolval"]) ? "true" : "false");
  } else if (!IsPresent(constant["sval"])) {
    replacements_[offset].clear();
  } else if (sql_.substr(offset, 3).find_first_of("'$") !=
             absl::string_view::npos) {  // Not the YEAR of EXTRACT.
    replacements_[offset] =
        HashValue(hash_key_, GetStringView(constant["sval"]["sval"]));
  }
}

void SecretMarker::MarkColumn(Element reference) {
  const absl::string_view name = GetLastString(reference["fields"]);
  if (name.empty() || IsWholeRow(name)) {
    source_names_.insert("*");
  } else if (names_.IsUndefined(name)) {
    // An undefined name may be a double-quoted or unquoted value.
    const size_t offset = tree::GetLocation(tree::ToValue(reference));
    if (GetElements(reference["fields"]).size() == 1 &&
        (sql_[offset] == '"' || !IsSecretKey(name)))
      replacements_[offset] = HashValue(hash_key_, name);
  } else if (!IsSecret(name)) {
    source_names_.insert(name);
    // Key columns are not marked secret, so that the audit log still
    // identifies the changed row.
    if (!names_.key_columns.contains(name)) secret_names_.insert(name);
  }
}

void SecretMarker::RedactConstant(Element constant) {
  const absl::string_view text = GetStringView(constant["sval"]["sval"]);
  std::optional<Json> json = ParseJsonContainer(text);
  const size_t offset = tree::GetLocation(tree::ToValue(constant));
  if (!json.has_value()) {
    if (HasSecretKey(text, GetKeyPredicate())) MarkConstant(constant);
  } else if (RedactJson(hash_key_, GetKeyPredicate(), *json)) {
    // The redacted JSON must not replace the hash of the whole constant.
    std::string& replacement = replacements_[offset];
    if (!replacement.starts_with("h_"))
      replacement = QuoteLiteral(DumpJson(*json));
  }
}

bool SecretMarker::IsSecretTarget(tree::Value target) const {
  const absl::string_view name = GetStringView(target["name"]);
  return IsSecretOrSource(name) || IsSecretPath(target["indirection"]) ||
         (!secret_names_.empty() && !names_.columns.contains(name));
}

void SecretMarker::MarkOutputColumn(const std::vector<absl::string_view>& names,
                                    const std::vector<Element>& values,
                                    bool is_source) {
  const bool has_secret = std::ranges::any_of(
      values, [this](Element value) { return HasSecret("", value); });
  for (const absl::string_view name : names) {
    if (name.empty()) continue;
    is_source |= IsSecretOrSource(name);
    if (has_secret) secret_names_.insert(name);
  }
  if (is_source || (has_secret && values.size() > 1)) MarkAllSecret(values);
}

void SecretMarker::MarkColumnAliases(
    const std::vector<absl::string_view>& aliases) {
  for (const absl::string_view alias : aliases) {
    if (IsSecretOrSource(alias)) source_names_.insert("*");
    if (!secret_names_.empty()) secret_names_.insert(alias);
  }
}

}  // namespace postern::policy
