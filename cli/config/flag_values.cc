#include "cli/config/flag_values.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace postern::cli {

std::vector<std::string> SplitList(const std::string& text) {
  std::vector<std::string> items;
  if (const auto list = ParseJsonFile(text); list.ok() && list->is_array()) {
    for (const OrderedJson& item : *list)
      items.push_back(item.is_string() ? item.get<std::string>()
                                       : DumpJson(item));
    return items;
  }
  if (!text.empty()) items = absl::StrSplit(text, ',');
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

OrderedJson ParseScalar(const std::string& text) {
  if (absl::EqualsIgnoreCase(text, "true") ||
      absl::EqualsIgnoreCase(text, "false"))
    return absl::EqualsIgnoreCase(text, "true");
  if (int64_t number = 0;
      absl::SimpleAtoi(text, &number) && absl::StrCat(number) == text)
    return number;
  return text;
}

}  // namespace postern::cli
