#include "policy-service/tools/library/library_tools.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/results/failure.h"
#include "common/results/tool_results.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/tools/library/query_template.h"
#include "policy-service/tools/sql/sql_planner.h"

namespace postern::policy {
namespace {

constexpr int64_t kDefaultHitCount = 5;
constexpr int64_t kMaxHitCount = 20;
constexpr size_t kMaxIntentBytes = 1000;
constexpr double kMinMatchScore = 2.5;

// Returns the member `key` of `query`, a string or an array of strings, in
// lowercase.
std::vector<std::string> GetLowercaseStrings(const Json& query,
                                             absl::string_view key) {
  std::vector<std::string> texts;
  for (const Json& item : GetMemberOrNull(query, key))
    texts.push_back(absl::AsciiStrToLower(GetStringOrEmpty(item)));
  return texts;
}

double ComputeScore(const Json& query, const std::string& intent) {
  static constexpr absl::string_view kStopWords[] = {
      "all",  "an",  "and", "are", "by",   "do",    "for",
      "from", "how", "in",  "is",  "me",   "my",    "of",
      "on",   "or",  "the", "to",  "what", "which", "with"};
  static constexpr std::pair<const char*, double> kWeights[] = {
      {"intent_keywords", 4}, {"title", 3},
      {"keywords", 2.5},      {"tags", 2},
      {"services", 2},        {"providers", 1.5},
      {"description", 1}};
  constexpr double kPhraseBonus = 6;
  const std::set<absl::string_view> words =
      absl::StrSplit(intent, absl::ByAnyChar(" \t\r\n,.;:!?\"'()"));
  double score = 0;
  for (const auto& [key, weight] : kWeights) {
    const std::string text =
        absl::StrJoin(GetLowercaseStrings(query, key), "\n");
    for (const absl::string_view word : words) {
      if (word.size() >= 2 && std::ranges::count(kStopWords, word) == 0 &&
          absl::StrContains(text, word))
        score += weight;
    }
  }
  const bool has_phrase = std::ranges::any_of(
      GetLowercaseStrings(query, "intent_keywords"),
      [&](const std::string& phrase) {
        return !phrase.empty() && (absl::StrContains(intent, phrase) ||
                                   absl::StrContains(phrase, intent));
      });
  return score + (has_phrase ? kPhraseBonus : 0);
}

std::string GetQueryVerb(const Json& query) {
  const absl::string_view verb =
      GetStringOrEmpty(GetMemberOrNull(query, "verb"));
  return !verb.empty() ? absl::AsciiStrToLower(verb)
         : GetMemberOrNull(query, "mutation") == true ? "mutation"
                                                      : "select";
}

bool PassesFilters(const Json& query, const ToolCall& call) {
  const auto has_value = [&](const char* key, absl::string_view expected) {
    return expected.empty() ||
           std::ranges::count(GetLowercaseStrings(query, key),
                              absl::AsciiStrToLower(expected)) > 0;
  };
  return has_value("providers", call.GetStringArgument("provider")) &&
         has_value("services", call.GetStringArgument("service")) &&
         std::ranges::all_of(
             call.GetStringListArgument("tags"),
             [&](absl::string_view tag) { return has_value("tags", tag); }) &&
         !has_value("status", "deprecated") &&
         (GetQueryVerb(query) == "select" ||
          (call.GetBoolArgument("include_mutations") &&
           call.mode() != config::Mode::kReadOnly));
}

// Returns true if the role may use the objects of `query`, rendered with a
// placeholder value for each parameter.
bool IsUsable(Json query, const ToolCall& call) {
  bool has_identifier_parameter = false;
  for (Json& parameter : query["params"]) {
    has_identifier_parameter |= parameter["type"] == "identifier";
    parameter = {
        {"name", parameter["name"]}, {"type", "string"}, {"default", "1"}};
  }
  return has_identifier_parameter ||
         MayUseReferencedObjects(RenderQuery(query, Json()).sql, call);
}

void CopyMembers(const Json& query, std::initializer_list<const char*> keys,
                 OrderedJson& destination) {
  for (const char* key : keys) {
    if (!GetMemberOrNull(query, key).is_null())
      destination[key] = ParseJsonFile(DumpJson(GetMemberOrNull(query, key)))
                             .value_or(nullptr);
  }
}

OrderedJson ToHit(const Json& query, double score) {
  OrderedJson hit = {{"id", ToText(GetMemberOrNull(query, "id"))},
                     {"title", ""}};
  CopyMembers(query, {"title", "description", "providers", "services"}, hit);
  hit["mutation"] = GetQueryVerb(query) != "select";
  hit["required_params"] = OrderedJson::array();
  for (const Json& parameter : GetMemberOrNull(query, "params")) {
    if (GetMemberOrNull(parameter, "required") == true)
      hit["required_params"].push_back(
          ToText(GetMemberOrNull(parameter, "name")));
  }
  hit["score"] = score;
  return hit;
}

void AddSource(const ToolCall& call, OrderedJson& result) {
  result["source_tier"] = "primary";
  result["source_url"] = call.config().query_library;
}

}  // namespace

PlannedCall SearchQueryLibrary(const ToolCall& call) {
  const std::string intent = absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(call.GetStringArgument("intent")));
  if (intent.empty() || intent.size() > kMaxIntentBytes) {
    return MakeRefusal(
        "InvalidArguments",
        absl::StrCat("\"intent\" must say in a few words, at most ",
                     kMaxIntentBytes, " bytes, what you want to do."));
  }
  std::multimap<double, Json, std::greater<>> ranked_queries;
  for (const auto& [id, text] : call.config().queries) {
    ASSIGN_OR_RETURN(Json query, ParseJson(text));
    if (const double score =
            PassesFilters(query, call) ? ComputeScore(query, intent) : 0;
        score > 0)
      ranked_queries.emplace(score, std::move(query));
  }
  const int64_t limit =
      call.GetIntegerArgument("limit") > 0
          ? std::min(call.GetIntegerArgument("limit"), kMaxHitCount)
          : kDefaultHitCount;
  OrderedJson hits = OrderedJson::array();
  OrderedJson rows = OrderedJson::array();
  for (const auto& [score, query] : ranked_queries) {
    if (std::ssize(hits) == limit || !IsUsable(query, call)) continue;
    hits.push_back(ToHit(query, score));
    rows.push_back({});
    for (const char* key :
         {"id", "mutation", "required_params", "score", "title"})
      rows.back()[key] = hits.back()[key];
  }
  const bool is_miss = hits.empty() || hits[0]["score"] < kMinMatchScore;
  OrderedJson response = {{"hits", std::move(hits)}, {"miss", is_miss}};
  const std::string guidance =
      is_miss
          ? "No query fits well. Try other words, or look at the tables and "
            "write the SQL yourself."
          : "";
  if (is_miss) response["guidance"] = guidance;
  AddSource(call, response);
  executor::v1::Result result =
      MakeTableResult(response, rows, call.IsJsonFormat());
  if (!call.IsJsonFormat())
    AppendJsonEscaped(
        absl::StrCat("\n", guidance, is_miss ? "\n" : "",
                     "Source: ", call.config().query_library, "\n"),
        *result.mutable_escaped_text());
  return result;
}

PlannedCall GetLibraryQuery(const ToolCall& call) {
  const auto it =
      call.config().queries.find(std::string(call.GetStringArgument("id")));
  const Json query = it == call.config().queries.end()
                         ? Json()
                         : ParseJson(it->second).value_or(Json());
  if (query.is_null() || !IsUsable(query, call)) {
    return MakeRefusal("EntityNotFound",
                       absl::StrCat("The library has no query ",
                                    Quote(call.GetStringArgument("id")),
                                    ". query_library_search gives the ids."));
  }
  OrderedJson entry;
  CopyMembers(
      query,
      {"id", "title", "description", "mutation", "verb", "auth", "permissions",
       "params", "outputs", "cost", "related", "doc_url"},
      entry);
  const std::string verb = GetQueryVerb(query);
  entry["next_tool"] = verb == "select"      ? "run_select_query"
                       : verb == "lifecycle" ? "run_lifecycle_operation"
                                             : "run_mutation_query";
  const RenderedQuery rendered_query =
      RenderQuery(query, call.GetArgument("params"));
  const bool should_render = !call.GetArgument("params").empty();
  entry["rendered"] = entry["valid"] = should_render && rendered_query.ok();
  if (!should_render) {
    CopyMembers(query, {"template", "notes"}, entry);
  } else if (rendered_query.ok()) {
    entry["sql"] = rendered_query.sql;
  } else {
    for (const Json* declaration : rendered_query.missing_parameters)
      entry["missing_params"].push_back(
          ParseJsonFile(DumpJson(*declaration)).value_or(nullptr));
    if (!rendered_query.unknown_parameters.empty())
      entry["unknown_params"] = rendered_query.unknown_parameters;
    if (!rendered_query.errors.empty()) entry["errors"] = rendered_query.errors;
  }
  AddSource(call, entry);
  return MakeRecordsResult(entry, "Query Library Entry",
                           OrderedJson::array({entry}), call.IsJsonFormat());
}

}  // namespace postern::policy
