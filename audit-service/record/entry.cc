#include "audit-service/record/entry.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "common/crypto/call_id.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/results/audit_names.h"

namespace postern::audit {
namespace {

using v1::Analysis;
using v1::Record;
using v1::TableAccess;

// A string member of an entry. The key is part of the stored format, and is
// independent of the name of the proto field.
template <typename Message>
struct Member {
  const char* key;
  absl::string_view (*get)(const Message& message);
  void (*set)(absl::string_view text, Message& message);
};

template <typename Message, auto kGet, auto kGetMutable>
constexpr Member<Message> MakeStringMember(const char* key) {
  return {key,
          [](const Message& message) -> absl::string_view {
            return (message.*kGet)();
          },
          [](absl::string_view text, Message& message) {
            *(message.*kGetMutable)() = std::string(text);
          }};
}

template <auto kGet, auto kSet>
constexpr Member<Record> MakeEnumMember(const char* key) {
  return {key,
          [](const Record& record) { return GetAuditName((record.*kGet)()); },
          [](absl::string_view text, Record& record) {
            (record.*kSet)(ParseAuditName<decltype((record.*kGet)())>(text));
          }};
}

// Each table is in the order of the entry.
constexpr Member<Record> kCallMembers[] = {
    MakeStringMember<Record, &Record::call_id, &Record::mutable_call_id>(
        "call_id"),
    MakeEnumMember<&Record::phase, &Record::set_phase>("phase"),
    MakeStringMember<Record, &Record::principal, &Record::mutable_principal>(
        "principal"),
    MakeStringMember<Record, &Record::client, &Record::mutable_client>(
        "client"),
    MakeStringMember<Record, &Record::tool, &Record::mutable_tool>("tool"),
    MakeEnumMember<&Record::decision, &Record::set_decision>("decision"),
};
constexpr Member<Analysis> kAnalysisMembers[] = {
    MakeStringMember<Analysis, &Analysis::role, &Analysis::mutable_role>(
        "role"),
    MakeStringMember<Analysis, &Analysis::mode, &Analysis::mutable_mode>(
        "mode"),
    MakeStringMember<Analysis, &Analysis::query_class,
                     &Analysis::mutable_query_class>("query_class"),
    MakeStringMember<Analysis, &Analysis::sql, &Analysis::mutable_sql>("sql"),
    MakeStringMember<Analysis, &Analysis::source, &Analysis::mutable_source>(
        "source"),
    MakeStringMember<Analysis, &Analysis::provider,
                     &Analysis::mutable_provider>("provider"),
    MakeStringMember<Analysis, &Analysis::policy_digest,
                     &Analysis::mutable_policy_digest>("policy_digest"),
};
constexpr Member<TableAccess> kTableMembers[] = {
    MakeStringMember<TableAccess, &TableAccess::name,
                     &TableAccess::mutable_name>("name"),
    MakeStringMember<TableAccess, &TableAccess::operation,
                     &TableAccess::mutable_operation>("operation"),
    MakeStringMember<TableAccess, &TableAccess::access_path,
                     &TableAccess::mutable_access_path>("reach"),
};
constexpr Member<Record> kResultMembers[] = {
    MakeStringMember<Record, &Record::approval_id,
                     &Record::mutable_approval_id>("approval_id"),
    MakeStringMember<Record, &Record::approval_prompt,
                     &Record::mutable_approval_prompt>("question"),
    MakeStringMember<Record, &Record::approver, &Record::mutable_approver>(
        "approver"),
    MakeEnumMember<&Record::approval_channel, &Record::set_approval_channel>(
        "approval_channel"),
    MakeStringMember<Record, &Record::call_digest,
                     &Record::mutable_call_digest>("call_digest"),
    MakeStringMember<Record, &Record::object_id, &Record::mutable_object_id>(
        "object_id"),
    MakeStringMember<Record, &Record::encrypted_prompt,
                     &Record::mutable_encrypted_prompt>("sealed_question"),
    MakeStringMember<Record, &Record::sealed_effect,
                     &Record::mutable_sealed_effect>("sealed_effect"),
    MakeStringMember<Record, &Record::retention_checkpoint,
                     &Record::mutable_retention_checkpoint>("removal"),
    MakeEnumMember<&Record::outcome, &Record::set_outcome>("outcome"),
    MakeStringMember<Record, &Record::error, &Record::mutable_error>("error"),
};

template <typename Message, size_t kSize>
void WriteMembers(const Member<Message> (&members)[kSize],
                  const Message& message, JsonObjectWriter& entry) {
  for (const Member<Message>& member : members)
    entry.AddOptionalString(member.key, member.get(message));
}

template <typename Message, size_t kSize>
void ReadMembers(const Member<Message> (&members)[kSize], const Json& entry,
                 Message& message) {
  for (const Member<Message>& member : members)
    member.set(GetStringOrEmpty(GetMemberOrNull(entry, member.key)), message);
}

absl::Time ParseTimestamp(const Json& text) {
  absl::Time time = absl::UnixEpoch();
  absl::ParseTime(absl::RFC3339_full, GetStringOrEmpty(text), &time, nullptr);
  return time;
}

// Caches the formatted prefix of the last second, since absl::FormatTime is
// slow.
std::string FormatTimestamp(int64_t unix_micros) {
  constexpr int64_t kMicrosPerSecond = 1'000'000;
  thread_local int64_t cached_second = -1;
  thread_local std::string cached_prefix;
  if (std::exchange(cached_second, unix_micros / kMicrosPerSecond) !=
      unix_micros / kMicrosPerSecond)
    cached_prefix = absl::FormatTime("%Y-%m-%dT%H:%M:%S.",
                                     absl::FromUnixSeconds(cached_second),
                                     absl::UTCTimeZone());
  return absl::StrCat(
      cached_prefix, absl::Dec(unix_micros % kMicrosPerSecond, absl::kZeroPad6),
      "Z");
}

void AddAnalysis(const v1::Analysis& analysis, JsonObjectWriter& entry) {
  WriteMembers(kAnalysisMembers, analysis, entry);
  if (!analysis.arguments_json().empty()) {
    entry.AddRaw("args", analysis.arguments_json());
  }
  if (analysis.entities().empty()) return;

  const auto add_table = [](std::string* out, const v1::TableAccess& table) {
    JsonObjectWriter object;
    WriteMembers(kTableMembers, table, object);
    *out += object.Finish();
  };
  entry.AddRaw("entities", ToJsonStringArray(analysis.entities()))
      .AddRaw("tables",
              absl::StrCat(
                  "[", absl::StrJoin(analysis.tables(), ",", add_table), "]"));
}

}  // namespace

std::string FormatEntry(const v1::Record& record, int64_t seq,
                        absl::string_view prev_hash) {
  JsonObjectWriter entry;
  entry.AddNumber("format", kFormatVersion)
      .AddNumber("seq", seq)
      .AddString("timestamp", FormatTimestamp(record.start_unix_micros()));
  WriteMembers(kCallMembers, record, entry);
  AddAnalysis(record.analysis(), entry);
  WriteMembers(kResultMembers, record, entry);
  if (!record.principal_identifiers().empty())
    entry.AddRaw("principal_identifiers",
                 ToJsonStringArray(record.principal_identifiers()));
  if (record.has_approved_rows())
    entry.AddRaw("approved_rows", absl::StrCat(record.approved_rows()));
  if (record.expires_unix_seconds() > 0)
    entry.AddString(
        "expires",
        absl::FormatTime("%Y-%m-%dT%H:%M:%SZ",
                         absl::FromUnixSeconds(record.expires_unix_seconds()),
                         absl::UTCTimeZone()));
  if (record.has_row_count()) {
    entry.AddRaw("row_count", absl::StrCat(record.row_count()));
  }
  if (record.has_indirect_row_count())
    entry.AddRaw("indirect_row_count",
                 absl::StrCat(record.indirect_row_count()));
  if (record.repeat_count() > 0) {
    entry.AddRaw("repeat_count", absl::StrCat(record.repeat_count()));
  }
  const int64_t micros = record.duration_micros();
  return entry
      .AddRaw("duration_ms",
              absl::StrCat(micros / 1000, ".",
                           absl::Dec(micros % 1000, absl::kZeroPad3)))
      .AddOptionalString("trace_id", record.trace_id())
      .AddString("prev_hash", prev_hash)
      .Finish();
}

v1::Record ParseEntry(absl::string_view entry) {
  const Json json = ParseJson(entry).value_or(Json());
  v1::Record record;
  v1::Analysis& analysis = *record.mutable_analysis();
  ReadMembers(kCallMembers, json, record);
  ReadMembers(kAnalysisMembers, json, analysis);
  ReadMembers(kResultMembers, json, record);
  record.set_trace_id(
      std::string(GetStringOrEmpty(GetMemberOrNull(json, "trace_id"))));
  record.set_start_unix_micros(
      absl::ToUnixMicros(ParseTimestamp(GetMemberOrNull(json, "timestamp"))));
  record.set_expires_unix_seconds(
      absl::ToUnixSeconds(ParseTimestamp(GetMemberOrNull(json, "expires"))));
  if (const Json& approved_rows = GetMemberOrNull(json, "approved_rows");
      approved_rows.is_number_integer())
    record.set_approved_rows(approved_rows);
  for (const Json& identifier : GetMemberOrNull(json, "principal_identifiers"))
    record.add_principal_identifiers(ToText(identifier));
  if (json.contains("args"))
    analysis.set_arguments_json(DumpJson(json["args"]));
  for (const Json& entity : GetMemberOrNull(json, "entities"))
    analysis.add_entities(ToText(entity));
  for (const Json& table : GetMemberOrNull(json, "tables"))
    ReadMembers(kTableMembers, table, *analysis.add_tables());
  return record;
}

v1::Record MakeReviewRecord(const std::string& principal,
                            const std::string& tool,
                            const std::string& arguments_json, absl::Time now) {
  v1::Record record;
  record.set_call_id(GenerateCallId(now));
  record.set_phase(v1::PHASE_ADMIN_EVENT);
  record.set_start_unix_micros(absl::ToUnixMicros(now));
  record.set_principal(principal);
  record.set_tool(tool);
  record.mutable_analysis()->set_arguments_json(arguments_json);
  return record;
}

void AppendExportLine(absl::string_view entry, absl::string_view hash,
                      std::string& out) {
  const std::string hash_object =
      JsonObjectWriter().AddString("hash", hash).Finish();
  // Merges the two objects without parsing `entry`, whose bytes are hashed.
  absl::StrAppend(&out, absl::StripSuffix(entry, "}"), ",",
                  absl::StripPrefix(hash_object, "{"), "\n");
}

}  // namespace postern::audit
