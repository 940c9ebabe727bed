#include "common/config/loader/node.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "common/json/json_text.h"

namespace postern::config {
namespace {

// Returns the NAME of the first @env('NAME') in `text`, or an empty string.
std::string FindFirstVariable(absl::string_view text) {
  constexpr absl::string_view kReferencePrefix = "@env('";
  const size_t open_index = text.find(kReferencePrefix);
  if (open_index == absl::string_view::npos) return "";
  text.remove_prefix(open_index + kReferencePrefix.size());
  return std::string(text.substr(0, text.find('\'')));
}

}  // namespace

bool Node::is_present() const { return !json_->is_null(); }
bool Node::is_object() const { return json_->is_object(); }
bool Node::is_array() const { return json_->is_array(); }

Node Node::MakeChild(const OrderedJson& json,
                     absl::string_view path_segment) const {
  Node child(json, *context_);
  child.path_ =
      absl::StrCat(path_, path_.empty() ? absl::StripPrefix(path_segment, ".")
                                        : path_segment);
  return child;
}

Node Node::operator[](absl::string_view key) const {
  static const auto& kNull = *new OrderedJson();
  const auto it = json_->find(std::string(key));
  return MakeChild(it == json_->end() ? kNull : *it, absl::StrCat(".", key));
}

std::vector<std::pair<std::string, Node>> Node::GetMembers() const {
  std::vector<std::pair<std::string, Node>> members;
  if (is_object()) {
    for (const auto& member : json_->items()) {
      members.emplace_back(member.key(),
                           MakeChild(member.value(), "." + member.key()));
    }
    std::ranges::sort(members, {}, &std::pair<std::string, Node>::first);
  } else if (is_present()) {
    ReportError("Expected an object.");
  }
  return members;
}

std::vector<Node> Node::GetItems() const {
  std::vector<Node> items;
  if (is_array()) {
    for (const OrderedJson& item : *json_) {
      items.push_back(MakeChild(item, absl::StrCat("[", items.size(), "]")));
    }
  } else if (is_present()) {
    ReportError("Expected a list.");
  }
  return items;
}

void Node::ExpectKeys(Names allowed_keys) const {
  for (const auto& [key, member] : GetMembers()) {
    if (std::ranges::find(allowed_keys, key) == allowed_keys.end()) {
      member.ReportError(absl::StrCat(
          "Unknown key.", FormatSuggestionOrList(key, allowed_keys)));
    }
  }
}

std::string Node::ReadString(absl::string_view fallback) const {
  CheckUnresolved();
  return is_present() ? ReadUncheckedString() : std::string(fallback);
}

std::string Node::ReadUncheckedString() const {
  if (json_->is_string())
    return context_->environment.Expand(json_->get<std::string>());
  if (is_present()) ReportError("Expected a string.");
  return "";
}

bool Node::CheckUnresolved() const {
  if (!json_->is_string()) return false;
  const std::string text = ReadUncheckedString();
  if (absl::StrContains(text, "@akv(")) {
    ReportError("Azure Key Vault is not supported. Use @env('NAME').");
    return true;
  }
  if (!absl::StrContains(text, "@env(")) return false;
  const std::string variable = FindFirstVariable(text);
  if (variable.empty()) {
    ReportError("Write a variable as @env('NAME').");
  } else if (!context_->allows_unset_variables) {
    ReportError(absl::StrCat("The variable ", Quote(variable),
                             " is not set. Set it for every service, in the "
                             "environment or in .env."));
  }
  return true;
}

bool Node::ReadBool(bool fallback) const {
  bool value = fallback;
  if (is_present() && !CheckUnresolved() &&
      !absl::SimpleAtob(ReadScalarText(), &value)) {
    ReportError("Expected true or false.");
  }
  return value;
}

int64_t Node::ReadInteger(int64_t fallback, int64_t min, int64_t max) const {
  if (!is_present() || CheckUnresolved()) return fallback;
  int64_t value = 0;
  if (absl::SimpleAtoi(ReadScalarText(), &value) && value >= min &&
      value <= max) {
    return value;
  }
  ReportError(
      absl::StrCat("Expected a whole number from ", min, " to ", max, "."));
  return fallback;
}

std::string Node::ReadRequiredString() const {
  std::string value = ReadString();
  if (value.empty() && (!is_present() || json_->is_string())) {
    ReportError("A value is required.");
  }
  return value;
}

std::vector<std::string> Node::ReadStrings() const {
  std::vector<std::string> strings;
  for (const Node& item : GetItems())
    strings.push_back(item.ReadRequiredString());
  return strings;
}

std::string Node::GetFirstVariable() const {
  return json_->is_string() ? FindFirstVariable(json_->get<std::string>()) : "";
}

std::string Node::ReadJsonText() const {
  if (json_->is_string()) return ToJsonString(ReadString());
  if (is_object()) {
    JsonObjectWriter object;
    for (const auto& [key, member] : GetMembers())
      object.AddRaw(EscapeJson(key),
                    member.is_present() ? member.ReadJsonText() : "null");
    return object.Finish();
  }
  if (is_array()) {
    std::vector<std::string> items;
    for (const Node& item : GetItems())
      items.push_back(item.is_present() ? item.ReadJsonText() : "null");
    return ToJsonArray(items);
  }
  return is_present() ? DumpJson(*json_) : "";
}

std::optional<size_t> Node::ReadChoice(Names names) const {
  if (!is_present() || CheckUnresolved()) return std::nullopt;
  const std::string value = ReadScalarText();
  for (size_t i = 0; i < names.size(); ++i) {
    if (absl::EqualsIgnoreCase(names[i], value)) return i;
  }
  ReportError(absl::StrCat("Unknown value ", Quote(value), ".",
                           FormatSuggestionOrList(value, names)));
  return std::nullopt;
}

void Node::ReportError(absl::string_view problem) const {
  context_->problems.push_back(
      absl::StrCat(path_.empty() ? "the top level" : path_, ": ", problem));
}

std::string Node::ReadScalarText() const {
  if (json_->is_string()) return ReadString();
  return json_->is_primitive() ? DumpJson(*json_) : "";
}

}  // namespace postern::config
