#include "common/config/loader/overlay.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/json/json.h"

namespace postern::config {
namespace {

using Keys = std::vector<std::string>;

// Returns the member that a scalar at `keys` abbreviates, or null.
const char* GetShortFormKey(const Keys& keys) {
  if (keys.size() > 1 && keys[0] == "runtime" && keys[1] == "mcp")
    return "enabled";
  if (keys.size() > 2 && keys.back() == "mcp") return "dml-tools";
  return keys.size() == 3 && keys.back() == "source" ? "object" : nullptr;
}

void MergeValue(OrderedJson overlay, OrderedJson& base, Keys& keys,
                std::vector<std::string>& problems) {
  if (const char* key = GetShortFormKey(keys);
      key != nullptr && !base.is_null() &&
      overlay.is_object() != base.is_object()) {
    OrderedJson& scalar = base.is_object() ? overlay : base;
    scalar = OrderedJson{{key, scalar}};
  }
  if (!overlay.is_object() || !base.is_object()) {
    base = std::move(overlay);
    return;
  }
  for (auto member = overlay.begin(); member != overlay.end(); ++member) {
    keys.push_back(member.key());
    if (!member->is_null()) {
      MergeValue(std::move(*member), base[member.key()], keys, problems);
    } else if (keys.size() == 2 &&
               (keys[0] == "entities" || keys[0] == "autoentities")) {
      base.erase(member.key());
    } else if (base.contains(member.key()) && !base[member.key()].is_null()) {
      problems.push_back(absl::StrCat(
          absl::StrJoin(keys, "."),
          ": null would drop the value of the base file. Write the new value, "
          "or remove this key to keep the old one."));
    }
    keys.pop_back();
  }
}

}  // namespace

std::vector<std::string> MergeOverlay(const OrderedJson& overlay,
                                      OrderedJson& base) {
  Keys keys;
  std::vector<std::string> problems;
  MergeValue(overlay, base, keys, problems);
  return problems;
}

}  // namespace postern::config
