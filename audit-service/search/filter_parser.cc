#include "audit-service/search/filter_parser.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "audit-service/search/terms.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/results/audit_names.h"
#include "re2/re2.h"

namespace postern::audit {
namespace {

constexpr size_t kMaxFieldBytes = 500;

// Each name other than "since" and "until" is a field name of v1::Filter.
constexpr FilterField kFilterFields[] = {
    {"since",
     "From this time on: a date or time in UTC such as 2026-03-01T09:00, or an "
     "age such as 30m, 12h or 7d"},
    {"until", "Before this time"},
    {"principal", "Who called: in full, or by subject, email or name"},
    {"role", "The caller's role"},
    {"tool", "The tool that was called"},
    {"table",
     "With or without its schema; reached directly, through a view or by a "
     "cascade"},
    {"decision", "Such as allow, refuse_immediate or needs_approval_accepted"},
    {"approver", "Who answered the question"},
    {"outcome", "ok, refused, failed, cancelled or unknown"},
    {"phase", "question, answer, intent, outcome or review"},
    {"id", "A call_id, approval_id or trace_id"},
    {"text",
     "Whole words that the SQL, arguments, error or client must all have"}};

const google::protobuf::FieldDescriptor* FindFieldDescriptor(
    const FilterField& filter_field) {
  return v1::Filter::descriptor()->FindFieldByName(filter_field.name);
}

absl::StatusOr<int64_t> ParseTimeOrAge(const std::string& text,
                                       absl::Time now) {
  static const auto& kAgePattern = *new RE2(R"((\d{1,5})([smhd]))");
  static const auto& kSecondsPerUnit = *new std::map<std::string, int64_t>{
      {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  int64_t unit_count = 0;
  if (std::string unit; RE2::FullMatch(text, kAgePattern, &unit_count, &unit))
    return std::max<int64_t>(
        1, absl::ToUnixSeconds(now) - (unit_count * kSecondsPerUnit.at(unit)));
  for (const char* format :
       {absl::RFC3339_full, "%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%dT%H:%M",
        "%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr) &&
                         time < now + absl::Hours(1'000'000))
      return std::max<int64_t>(1, absl::ToUnixSeconds(time));
  }
  return absl::InvalidArgumentError(
      absl::StrCat(Quote(text),
                   " is not a time. Write a date such as 2026-03-01, a time "
                   "such as 2026-03-01T09:00, or an age such as 12h or 7d."));
}

absl::Status CheckChoice(const char* name, const std::string& value,
                         absl::Span<const absl::string_view> choices) {
  if (value.empty() ||
      std::ranges::count(choices, absl::AsciiStrToLower(value)) > 0)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("There is no ", name, " ", Quote(value), ".",
                   FormatSuggestionOrList(value, choices)));
}

}  // namespace

absl::Span<const FilterField> GetFilterFields() { return kFilterFields; }

absl::StatusOr<v1::Filter> ParseFilter(
    const std::map<std::string, std::string>& values, absl::Time now) {
  v1::Filter filter;
  for (const FilterField& filter_field : kFilterFields) {
    const auto it = values.find(filter_field.name);
    if (it == values.end()) continue;
    const std::string text(absl::StripAsciiWhitespace(it->second));
    if (text.empty()) continue;
    if (!IsUtf8(text) || text.size() > kMaxFieldBytes)
      return absl::InvalidArgumentError(absl::StrCat(
          "\"", filter_field.name, "\" must be UTF-8, and at most ",
          kMaxFieldBytes, " bytes."));
    if (const auto* field = FindFieldDescriptor(filter_field)) {
      v1::Filter::GetReflection()->SetString(&filter, field, text);
      continue;
    }
    ASSIGN_OR_RETURN(const int64_t unix_seconds, ParseTimeOrAge(text, now));
    &filter_field == kFilterFields
        ? filter.set_since_unix_seconds(unix_seconds)
        : filter.set_until_unix_seconds(unix_seconds);
  }
  RETURN_IF_ERROR(
      CheckChoice("outcome", filter.outcome(), ListAuditNames<v1::Outcome>()));
  RETURN_IF_ERROR(
      CheckChoice("phase", filter.phase(), ListAuditNames<v1::Phase>()));
  RETURN_IF_ERROR(CheckChoice("decision", filter.decision(),
                              ListAuditNames<v1::CallDecision>()));
  v1::Filter text_only_filter;
  text_only_filter.set_text(filter.text());
  if (!filter.text().empty() && ExtractTerms(text_only_filter).empty())
    return absl::InvalidArgumentError(
        "\"text\" needs at least one word or number.");
  return filter;
}

std::string DescribeFilter(const v1::Filter& filter) {
  JsonObjectWriter json;
  for (const FilterField& filter_field : kFilterFields) {
    if (const auto* field = FindFieldDescriptor(filter_field)) {
      json.AddOptionalString(
          filter_field.name,
          v1::Filter::GetReflection()->GetString(filter, field));
    } else if (const int64_t unix_seconds = &filter_field == kFilterFields
                                                ? filter.since_unix_seconds()
                                                : filter.until_unix_seconds();
               unix_seconds != 0) {
      json.AddString(filter_field.name,
                     absl::FormatTime("%Y-%m-%dT%H:%MZ",
                                      absl::FromUnixSeconds(unix_seconds),
                                      absl::UTCTimeZone()));
    }
  }
  return json.Finish();
}

}  // namespace postern::audit
