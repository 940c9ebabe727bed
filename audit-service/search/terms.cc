#include "audit-service/search/terms.h"

#include <simdjson.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "audit-service/record/on_demand.h"

namespace postern::audit {
namespace {

namespace ondemand = simdjson::ondemand;
using enum TermKind;

bool IsWordCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
}

// Appends the words of `text` to `terms`. If `is_json` is true, the character
// after a backslash is not part of a word.
void AddWords(absl::string_view text, bool is_json, std::vector<Term>& terms) {
  for (size_t start = 0; start < text.size();) {
    size_t end = start;
    while (end < text.size() && IsWordCharacter(text[end])) ++end;
    if (end > start) terms.emplace_back(kWord, text.substr(start, end - start));
    start = end + (is_json && text.substr(end, 1) == "\\" ? 2 : 1);
  }
}

// Appends terms for `name`: also the subject and email of "ISSUER#SUBJECT
// <EMAIL>", and the user of "os:USER".
void AddPrincipalTerms(TermKind kind, absl::string_view name,
                       std::vector<Term>& terms) {
  terms.emplace_back(kind, name);
  if (const size_t email_offset = name.find(" <");
      email_offset != absl::string_view::npos) {
    terms.emplace_back(kind,
                       absl::StripSuffix(name.substr(email_offset + 2), ">"));
    name = name.substr(0, email_offset);
    terms.emplace_back(kind, name);
  }
  terms.emplace_back(
      kind,
      name.substr(name.find(absl::StrContains(name, '#') ? '#' : ':') + 1));
}

int64_t ParseUnixSeconds(absl::string_view timestamp) {
  // Caches the last parsed second, since absl::ParseTime is slow.
  thread_local std::string cached_timestamp;
  thread_local int64_t cached_seconds = 0;
  timestamp = timestamp.substr(0, timestamp.find('.'));
  if (timestamp == cached_timestamp) return cached_seconds;
  cached_timestamp = std::string(timestamp);
  absl::Time time = absl::UnixEpoch();
  absl::ParseTime("%Y-%m-%dT%H:%M:%S", timestamp, &time, nullptr);
  return cached_seconds = absl::ToUnixSeconds(time);
}

void AddTables(ondemand::value list, std::vector<Term>& terms) {
  ondemand::array tables;
  if (list.get(tables) != simdjson::SUCCESS) return;
  for (auto table : tables) {
    const absl::string_view name =
        ReadOnDemandString(table["name"].get_string());
    if (name.empty()) return;
    terms.emplace_back(kTable, name);
    terms.emplace_back(kTable, name.substr(name.find('.') + 1));
  }
}

void AddMember(absl::string_view key, ondemand::value value,
               EntryTerms& entry_terms) {
  static const auto& kTermKindByKey =
      *new absl::flat_hash_map<absl::string_view, TermKind>{
          {"principal", kPrincipal}, {"role", kRole},
          {"tool", kTool},           {"decision", kDecision},
          {"approver", kApprover},   {"outcome", kOutcome},
          {"phase", kPhase},         {"call_id", kCall},
          {"approval_id", kCall},    {"trace_id", kCall},
          {"error", kWord},          {"client", kWord}};
  // "args" includes the SQL text.
  if (key == "args")
    return AddWords(ReadOnDemandString(simdjson::to_json_string(value)),
                    /*is_json=*/true, entry_terms.terms);
  if (key == "tables") return AddTables(value, entry_terms.terms);
  if (key == "timestamp")
    entry_terms.unix_seconds =
        ParseUnixSeconds(ReadOnDemandString(value.get_string()));
  const auto it = kTermKindByKey.find(key);
  if (it == kTermKindByKey.end()) return;
  const TermKind kind = it->second;
  const absl::string_view text = ReadOnDemandString(value.get_string());
  if (kind == kWord)
    return AddWords(text, /*is_json=*/false, entry_terms.terms);
  if (kind == kPrincipal || kind == kApprover)
    return AddPrincipalTerms(kind, text, entry_terms.terms);
  entry_terms.terms.emplace_back(kind, text);
  if (kind != kOutcome) return;
  entry_terms.outcome_category = text == "ok"        ? OutcomeCategory::kOk
                                 : text == "refused" ? OutcomeCategory::kRefused
                                 : text == "unknown" ? OutcomeCategory::kUnknown
                                                     : OutcomeCategory::kFailed;
}

}  // namespace

// FNV-1a.
uint32_t Term::Hash() const {
  constexpr uint32_t kPrime = 16777619;
  uint32_t hash = (2166136261 ^ static_cast<uint32_t>(kind)) * kPrime;
  for (const char c : text)
    hash = (hash ^ static_cast<unsigned char>(absl::ascii_tolower(c))) * kPrime;
  return hash;
}

bool EntryTerms::HasTerm(const Term& search_term) const {
  return std::ranges::any_of(terms, [&](const Term& term) {
    return term.kind == search_term.kind &&
           absl::EqualsIgnoreCase(term.text, search_term.text);
  });
}

const EntryTerms& ExtractTerms(absl::string_view entry) {
  thread_local EntryTerms entry_terms;
  thread_local ondemand::parser parser;
  thread_local std::string padded_entry;
  entry_terms.terms.clear();
  entry_terms.unix_seconds = 0;
  entry_terms.outcome_category = OutcomeCategory::kNone;
  padded_entry.assign(entry.data(), entry.size())
      .resize(entry.size() + simdjson::SIMDJSON_PADDING);
  ondemand::document document;
  ondemand::object object;
  if (parser.iterate(padded_entry.data(), entry.size(), padded_entry.size())
              .get(document) != simdjson::SUCCESS ||
      document.get_object().get(object) != simdjson::SUCCESS)
    return entry_terms;
  for (auto member : object) {
    const absl::string_view key = ReadOnDemandString(member.unescaped_key());
    ondemand::value value;
    if (member.value().get(value) != simdjson::SUCCESS) break;
    AddMember(key, value, entry_terms);
  }
  return entry_terms;
}

std::vector<Term> ExtractTerms(const v1::Filter& filter) {
  std::vector<Term> terms = {{kCall, filter.id()},
                             {kApprover, filter.approver()},
                             {kPrincipal, filter.principal()},
                             {kTable, filter.table()},
                             {kDecision, filter.decision()},
                             {kOutcome, filter.outcome()},
                             {kRole, filter.role()},
                             {kTool, filter.tool()},
                             {kPhase, filter.phase()}};
  std::erase_if(terms, [](const Term& term) { return term.text.empty(); });
  AddWords(filter.text(), /*is_json=*/false, terms);
  return terms;
}

}  // namespace postern::audit
