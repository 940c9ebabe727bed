#include "common/config/loader/environment.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/json/json.h"

namespace postern::config {
namespace {

// Parses `text`, the part of a line after "=". Returns nullopt if its quoting
// is malformed.
std::optional<std::string> ReadValue(absl::string_view text) {
  absl::string_view remaining = absl::StripAsciiWhitespace(text);
  if (!absl::StartsWith(remaining, "'") && !absl::StartsWith(remaining, "\"")) {
    return std::string(absl::StripAsciiWhitespace(
        text.substr(0, std::min(text.find(" #"), text.find("\t#")))));
  }
  const char quote = remaining.front();
  std::string value;
  for (remaining.remove_prefix(1);
       !remaining.empty() && remaining.front() != quote;
       remaining.remove_prefix(1)) {
    if (quote == '"' && (absl::StartsWith(remaining, R"(\")") ||
                         absl::StartsWith(remaining, R"(\\)"))) {
      remaining.remove_prefix(1);
    }
    value += remaining.front();
  }
  if (remaining.empty()) return std::nullopt;
  remaining = absl::StripLeadingAsciiWhitespace(remaining.substr(1));
  if (!remaining.empty() && remaining.front() != '#') return std::nullopt;
  return value;
}

}  // namespace

absl::StatusOr<Environment> Environment::FromDotenv(absl::string_view text) {
  if (absl::StrContains(text, '\0') || !IsUtf8(text)) {
    return absl::InvalidArgumentError(
        "the file is not UTF-8; save it as UTF-8");
  }
  const std::string lines = absl::StrReplaceAll(
      absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  Environment environment;
  int line_number = 0;
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++line_number;
    line = absl::StripLeadingAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    absl::ConsumePrefix(&line, "export ");
    const size_t equals_index = line.find('=');
    const std::optional<std::string> value =
        ReadValue(line.substr(equals_index + 1));
    if (equals_index == 0 || equals_index == absl::string_view::npos ||
        !value.has_value()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "line ", line_number,
          ": expected NAME=VALUE, with any quote closed at the value's end"));
    }
    environment.file_variables_[std::string(
        absl::StripAsciiWhitespace(line.substr(0, equals_index)))] = *value;
  }
  return environment;
}

std::optional<std::string> Environment::Get(const std::string& name) const {
  if (const char* value = std::getenv(name.c_str())) return value;
  const auto it = file_variables_.find(name);
  if (it == file_variables_.end()) return std::nullopt;
  return it->second;
}

std::vector<std::string> Environment::ListFileVariables() const {
  std::vector<std::string> names;
  names.reserve(file_variables_.size());
  for (const auto& [name, value] : file_variables_) names.push_back(name);
  return names;
}

std::string Environment::Expand(absl::string_view text) const {
  constexpr absl::string_view kReferencePrefix = "@env('";
  constexpr absl::string_view kReferenceSuffix = "')";
  std::string expanded;
  while (true) {
    const size_t open_index = text.find(kReferencePrefix);
    const size_t close_index = text.find(kReferenceSuffix, open_index);
    if (close_index == absl::string_view::npos)
      return absl::StrCat(expanded, text);
    const size_t name_start =
        std::min(open_index + kReferencePrefix.size(), close_index);
    const size_t end = close_index + kReferenceSuffix.size();
    const std::optional<std::string> value =
        Get(std::string(text.substr(name_start, close_index - name_start)));
    absl::StrAppend(&expanded,
                    text.substr(0, value.has_value() ? open_index : end),
                    value.value_or(""));
    text.remove_prefix(end);
  }
}

}  // namespace postern::config
