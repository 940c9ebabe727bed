#include "cli/audit/audit_search.h"

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "audit-service/record/csv.h"
#include "audit-service/search/filter_parser.h"
#include "cli/audit/log_access.h"
#include "cli/support/output.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/base/unicode_escape.h"
#include "common/flags/command_line.h"
#include "common/json/json.h"
#include "common/telemetry/log.h"

namespace postern::cli {
namespace {

using audit::v1::SearchRequest;
using audit::v1::SearchResponse;

constexpr size_t kMaxDetailBytes = 200;

struct SearchFlags {
  LogFlags log_flags;
  std::map<std::string, std::string> filter;
  std::string format = "jsonl";
  int64_t after_seq = 0;
  int limit = 50;
  bool follow = false;
  bool output_json = false;
};

// Formats the export line `line` as a summary line, followed by its SQL or
// arguments and any error.
std::string FormatRecordSummary(absl::string_view line) {
  const Json entry = ParseJson(line).value_or(Json());
  const auto get_field = [&](const char* key) {
    return entry.contains(key) ? ToText(entry[key]) : "";
  };
  std::vector<std::string> parts = {
      get_field("seq"),
      get_field("timestamp").substr(0, 19),
      get_field("phase"),
      get_field(entry.contains("outcome") ? "outcome" : "decision"),
      get_field("principal"),
      get_field("tool")};
  if (entry.contains("row_count"))
    parts.push_back("rows: " + get_field("row_count"));
  if (entry.contains("approver"))
    parts.push_back("answered by " + get_field("approver"));
  std::erase(parts, "");
  std::string summary =
      EscapeInvisibleCharacters(absl::StrJoin(parts, "  "), " ") + "\n";
  for (const std::string& detail :
       {get_field(entry.contains("sql") ? "sql" : "args"),
        get_field("error")}) {
    if (!detail.empty() && detail != "{}")
      absl::StrAppend(
          &summary, "    ",
          EscapeInvisibleCharacters(TruncateUtf8(detail, kMaxDetailBytes), " "),
          detail.size() > kMaxDetailBytes ? "…\n" : "\n");
  }
  return summary;
}

absl::StatusOr<SearchRequest> ToRequest(const SearchFlags& flags) {
  SearchRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(),
                   audit::ParseFilter(flags.filter, absl::Now()));
  request.set_after_seq(flags.after_seq);
  return request;
}

absl::Status FollowLog(
    LogReader& log_reader, SearchRequest request,
    absl::FunctionRef<std::string(absl::string_view)> format_lines) {
  while (true) {
    absl::SleepFor(absl::Milliseconds(500));
    RETURN_IF_ERROR(log_reader.Read(request, [&](const SearchResponse& page) {
      request.set_after_seq(page.head_seq());
      return Print(format_lines(page.json_lines()));
    }));
  }
}

absl::Status RunSearch(const SearchFlags& flags) {
  ASSIGN_OR_RETURN(SearchRequest request, ToRequest(flags));
  ASSIGN_OR_RETURN(LogReader log_reader,
                   LogReader::Open(flags.log_flags, /*record_access=*/true));
  const auto format_lines = [&](absl::string_view lines) {
    std::string text;
    for (const absl::string_view line :
         absl::StrSplit(lines, '\n', absl::SkipEmpty()))
      text += flags.output_json ? absl::StrCat(line, "\n")
                                : FormatRecordSummary(line);
    return text;
  };
  SearchRequest newest_first_request = request;
  newest_first_request.set_newest_first(true);
  newest_first_request.set_limit(flags.limit);
  std::vector<std::string> formatted_records;
  RETURN_IF_ERROR(
      log_reader.Read(newest_first_request, [&](const SearchResponse& page) {
        if (formatted_records.empty()) request.set_after_seq(page.head_seq());
        for (const absl::string_view line :
             absl::StrSplit(page.json_lines(), '\n', absl::SkipEmpty()))
          formatted_records.push_back(format_lines(line));
        return absl::OkStatus();
      }));
  RETURN_IF_ERROR(Print(
      absl::StrJoin(formatted_records.rbegin(), formatted_records.rend(), "")));
  if (flags.follow) return FollowLog(log_reader, request, format_lines);
  if (formatted_records.empty()) LogInfo("No record matches.");
  if (std::ssize(formatted_records) == flags.limit)
    LogInfo(absl::StrCat("These are the last ", flags.limit,
                         ". Raise --limit, or use export for all."));
  return absl::OkStatus();
}

absl::Status RunExport(const SearchFlags& flags) {
  ASSIGN_OR_RETURN(SearchRequest request, ToRequest(flags));
  ASSIGN_OR_RETURN(LogReader log_reader,
                   LogReader::Open(flags.log_flags, /*record_access=*/true));
  const auto format_lines = [&](absl::string_view lines) {
    return flags.format == "csv" ? audit::FormatCsvRows(lines)
                                 : std::string(lines);
  };
  if (flags.format == "csv") RETURN_IF_ERROR(Print(audit::FormatCsvHeader()));
  {
    ProgressIndicator progress;
    RETURN_IF_ERROR(log_reader.Read(request, [&](const SearchResponse& page) {
      request.set_after_seq(std::max(flags.after_seq, page.head_seq()));
      if (isatty(STDOUT_FILENO) == 0 && page.stop_seq() > 0)
        progress.Update("Exporting", page.stop_seq() - flags.after_seq,
                        page.head_seq() - flags.after_seq);
      return Print(format_lines(page.json_lines()));
    }));
  }
  return flags.follow ? FollowLog(log_reader, request, format_lines)
                      : absl::OkStatus();
}

}  // namespace

void AddSearchCommands(Command& audit) {
  const auto flags = std::make_shared<SearchFlags>();
  Command search_command =
      audit.AddSubcommand("search", "Show the last records that match");
  Command export_command = audit.AddSubcommand(
      "export", "Print all records that match, oldest first");
  for (Command* command : {&search_command, &export_command}) {
    flags->log_flags.AddAllFlags(*command);
    for (const audit::FilterField& filter_field : audit::GetFilterFields())
      command->AddOption(absl::StrCat("--", filter_field.name), "TEXT",
                         flags->filter[filter_field.name], filter_field.help);
    command->AddFlag("--follow", flags->follow,
                     "Go on with new records until stopped");
  }
  search_command.AddIntegerOption("--limit", flags->limit, 1, 100'000,
                                  "The most records to show");
  search_command.AddFlag("--json", flags->output_json, "Print JSON Lines");
  search_command.AddExamples(
      "postern audit search --table orders --since 30d --phase "
      "outcome\npostern audit search --outcome refused --follow");
  search_command.SetAction([flags] { return RunSearch(*flags); });
  export_command.AddChoiceOption("--format", flags->format, {"jsonl", "csv"},
                                 "JSON Lines, or CSV for a spreadsheet");
  export_command.AddSequenceNumberOption(
      "--after", flags->after_seq, "Resume after the record with this seq");
  export_command.AddExamples(
      "postern audit export --after 1200 --follow\npostern audit export "
      "--format csv --since 2026-03-01 > march.csv");
  export_command.SetAction([flags] { return RunExport(*flags); });
}

}  // namespace postern::cli
