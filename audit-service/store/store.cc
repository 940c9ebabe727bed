#include "audit-service/store/store.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "audit-service/record/entry.h"
#include "audit-service/record/on_demand.h"
#include "audit-service/store/database.h"
#include "audit-service/store/postgres.h"
#include "audit-service/store/sqlite.h"
#include "common/base/status_macros.h"
#include "common/crypto/crypto.h"
#include "common/results/audit_names.h"
#include "simdjson.h"

namespace postern::audit {
namespace {

using Row = Database::Row;

Store::StoredRecord ToStoredRecord(const Row& row) {
  return {row.GetInteger(0), row.GetText(1), row.GetText(2)};
}

bool IsWellFormed(const v1::Record& record) {
  return !record.call_id().empty() && !GetAuditName(record.phase()).empty();
}

constexpr char kInsertRecordSql[] =
    "INSERT INTO main.records VALUES ($1, $2, $3, $4, $5, $6)";
constexpr size_t kRecordColumnCount = 6;

bool HasRules(const v1::Record& record) {
  return !record.analysis().rules_json().empty();
}

// The values for kInsertRecordSql that append records to a chain.
struct ChainedRows {
  ChainedRows(absl::Span<const v1::Record> records, Store::Extent previous_head)
      : head(std::move(previous_head)) {
    strings.reserve(2 * records.size());
    values.reserve(kRecordColumnCount * records.size());
    for (const v1::Record& record : records) {
      const std::string& entry = strings.emplace_back(
          FormatEntry(record, ++head.last_seq, head.last_hash));
      head.last_hash = Sha256Hex(entry);
      values.insert(
          values.end(),
          {head.last_seq, record.call_id(), GetAuditName(record.phase()),
           record.approval_id(), entry, strings.emplace_back(head.last_hash)});
    }
  }

  Store::Extent head;
  std::vector<std::string>
      strings;  // Never reallocated: `values` points into it.
  std::vector<Database::Value> values;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(
    const StoreLocation& location, bool create_if_missing) {
  ASSIGN_OR_RETURN(
      std::unique_ptr<Database> database,
      location.connection_string.empty()
          ? OpenSqlite(location.state_dir, create_if_missing)
          : OpenPostgres(location.connection_string, create_if_missing));
  return std::make_unique<Store>(std::move(database));
}

std::vector<absl::Status> Store::Append(absl::Span<const v1::Record> records) {
  std::vector<absl::Status> results(records.size());
  AppendInto(records, absl::MakeSpan(results));
  return results;
}

// Rejected records are rare, so they are isolated by bisecting the batch.
void Store::AppendInto(absl::Span<const v1::Record> records,
                       absl::Span<absl::Status> results) {
  absl::Status status =
      std::ranges::all_of(records, IsWellFormed)
          ? CommitRecords(records)
          : absl::InvalidArgumentError("A record needs a call id and a phase.");
  has_had_records_ |= status.ok();
  if (records.size() > 1 &&
      (absl::IsAlreadyExists(status) || absl::IsInvalidArgument(status))) {
    const size_t midpoint = records.size() / 2;
    AppendInto(records.first(midpoint), results.first(midpoint));
    return AppendInto(records.subspan(midpoint), results.subspan(midpoint));
  }
  if (absl::IsAlreadyExists(status)) {
    const absl::StatusOr<int64_t> existing_seq = database_->QueryInteger(
        "SELECT seq FROM main.records WHERE call_id = $1 AND phase = $2",
        {records[0].call_id(), GetAuditName(records[0].phase())});
    status = existing_seq.value_or(1) > 0
                 ? existing_seq.status()
                 : absl::AlreadyExistsError(
                       "The approval_id already has a record of this phase.");
  }
  std::ranges::fill(results, status);
}

// A sole writer knows the end of the chain without reading it. If another
// process has extended the chain after all, the sequence numbers conflict.
absl::Status Store::CommitRecords(absl::Span<const v1::Record> records) {
  if (is_only_writer_ && database_->is_remote() &&
      std::ranges::none_of(records, HasRules)) {
    const ChainedRows rows(records, inserted_head_);
    absl::Status status = database_->RunForEachIf(
        "SELECT FROM main.records WHERE seq = $1 AND hash = $2",
        {inserted_head_.last_seq, inserted_head_.last_hash}, kInsertRecordSql,
        kRecordColumnCount, rows.values);
    if (status.ok()) inserted_head_ = rows.head;
    if (!absl::IsAborted(status) && !absl::IsAlreadyExists(status))
      return status;
  }
  return database_->RunWriteTransaction([&] { return InsertRecords(records); });
}

absl::Status Store::InsertRecords(absl::Span<const v1::Record> records) {
  // Another process may have extended the chain since the last transaction.
  ASSIGN_OR_RETURN(const Extent chain_head, GetChainHead());
  is_only_writer_ = chain_head.last_hash == inserted_head_.last_hash;
  for (const v1::Record& record : records) {
    if (!HasRules(record)) continue;
    RETURN_IF_ERROR(database_->Run(
        "INSERT INTO main.rules VALUES ($1, $2) ON CONFLICT DO NOTHING",
        {record.analysis().policy_digest(), record.analysis().rules_json()}));
  }
  const ChainedRows rows(records, chain_head);
  inserted_head_ = rows.head;
  return database_->RunForEach(kInsertRecordSql, kRecordColumnCount,
                               rows.values);
}

absl::Status Store::RemoveThrough(int64_t seq, const v1::Record& audit_record) {
  return database_->RunWriteTransaction([&] {
    RETURN_IF_ERROR(InsertRecords({&audit_record, 1}));
    return database_->Run("DELETE FROM main.records WHERE seq <= $1", {seq});
  });
}

absl::Status Store::UpdateState(
    absl::string_view name,
    absl::FunctionRef<StateUpdate(const std::string& content)> update) {
  return database_->RunWriteTransaction([&] {
    ASSIGN_OR_RETURN(
        const std::string content,
        database_->QueryText("SELECT content FROM main.state WHERE name = $1",
                             {name}));
    const StateUpdate state_update = update(content);
    if (state_update.audit_record.has_value())
      RETURN_IF_ERROR(InsertRecords({&*state_update.audit_record, 1}));
    if (state_update.content == content) return absl::OkStatus();
    return database_->Run(
        "INSERT INTO main.state VALUES ($1, $2) ON CONFLICT (name) DO UPDATE "
        "SET content = excluded.content",
        {name, state_update.content});
  });
}

absl::Status Store::CheckHealth() {
  RETURN_IF_ERROR(database_->CheckStorage());
  return GetChainHead().status();
}

absl::StatusOr<Store::Extent> Store::GetChainHead() {
  Extent extent;
  RETURN_IF_ERROR(database_->Query(
      "SELECT seq, hash FROM main.records ORDER BY seq DESC LIMIT 1", {},
      [&](const Row& row) {
        extent.last_seq = row.GetInteger(0);
        extent.last_hash = std::string(row.GetText(1));
        return false;
      }));
  if (extent.last_seq == 0 && has_had_records_ && rejects_emptied_log_)
    return absl::DataLossError(
        "All records of the audit log were deleted while it was in use. "
        "Restore "
        "them, or restart Postern to begin a new log.");
  has_had_records_ |= extent.last_seq > 0;
  return extent;
}

absl::StatusOr<Store::Extent> Store::GetExtent() {
  ASSIGN_OR_RETURN(Extent extent, GetChainHead());
  ASSIGN_OR_RETURN(
      const int64_t first_seq,
      database_->QueryInteger("SELECT min(seq) FROM main.records"));
  extent.first_seq = std::max<int64_t>(first_seq, 1);
  return extent;
}

absl::Status Store::Read(
    int64_t first_seq, int64_t last_seq,
    absl::FunctionRef<bool(const StoredRecord&)> on_record) {
  // Read in batches, because PostgreSQL sends the entire result set even if
  // `on_record` stops early.
  for (bool should_continue = true; should_continue && first_seq <= last_seq;) {
    should_continue = false;
    RETURN_IF_ERROR(database_->Query(
        "SELECT seq, entry, hash FROM main.records WHERE seq "
        "BETWEEN $1 AND $2 ORDER BY seq LIMIT 512",
        {first_seq, last_seq}, [&](const Row& row) {
          first_seq = row.GetInteger(0) + 1;
          return should_continue = on_record(ToStoredRecord(row));
        }));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Store::FindByCallId(absl::string_view call_id,
                                                v1::Phase phase) {
  return database_->QueryText(
      "SELECT entry FROM main.records WHERE call_id = $1 AND phase = $2",
      {call_id, GetAuditName(phase)});
}

absl::StatusOr<std::string> Store::FindByApproval(absl::string_view approval_id,
                                                  v1::Phase phase) {
  return database_->QueryText(
      "SELECT entry FROM main.records WHERE approval_id = $1 AND phase = $2 "
      "AND phase IN ('answer', 'intent')",
      {approval_id, GetAuditName(phase)});
}

absl::Status Store::ReadPending(
    int64_t first_seq, int64_t last_seq,
    absl::FunctionRef<void(const StoredRecord&)> on_record) {
  return database_->Query(R"(
      SELECT seq, entry, hash FROM main.records r WHERE seq BETWEEN $1 AND $2 AND CASE phase
        WHEN 'intent' THEN (SELECT seq FROM main.records
                            WHERE call_id = r.call_id AND phase = 'outcome') IS NULL
        WHEN 'question' THEN (SELECT seq FROM main.records WHERE approval_id = r.approval_id
                              AND phase = 'answer' AND phase IN ('answer', 'intent')) IS NULL END
      ORDER BY seq)",
                          {first_seq, last_seq}, [&](const Row& row) {
                            on_record(ToStoredRecord(row));
                            return true;
                          });
}

absl::StatusOr<std::string> Store::FindRules(absl::string_view digest) {
  return database_->QueryText(
      "SELECT content FROM main.rules WHERE digest = $1", {digest});
}

absl::Status Store::VerifyKeysAndRules() {
  absl::Status verify_status;
  const auto report_mismatch = [&](const auto&... message_parts) {
    verify_status.Update(absl::DataLossError(absl::StrCat(message_parts...)));
    return false;
  };
  // Rules are inserted with their first record, so records appended after this
  // point are not checked.
  ASSIGN_OR_RETURN(const Extent chain_head, GetChainHead());
  absl::flat_hash_set<std::string> digests = {""};
  RETURN_IF_ERROR(database_->Query(
      "SELECT digest, content FROM main.rules", {}, [&](const Row& row) {
        digests.emplace(row.GetText(0));
        return Sha256Hex(row.GetText(1)) == row.GetText(0) ||
               report_mismatch("The rules stored for the digest ",
                               row.GetText(0), " were altered.");
      }));
  simdjson::ondemand::parser parser;
  RETURN_IF_ERROR(database_->Query(
      "SELECT seq, entry, call_id, phase, approval_id FROM main.records WHERE "
      "seq <= $1 ORDER BY seq",
      {chain_head.last_seq}, [&](const Row& row) {
        const simdjson::padded_string text(row.GetText(1).data(),
                                           row.GetText(1).size());
        auto entry = parser.iterate(text);
        const auto get_member = [&](const char* key) {
          return ReadOnDemandString(entry[key]);
        };
        if (int64_t seq = 0; entry["seq"].get(seq) != simdjson::SUCCESS ||
                             seq != row.GetInteger(0) || seq < 1 ||
                             get_member("call_id") != row.GetText(2) ||
                             get_member("phase") != row.GetText(3))
          return report_mismatch("Record ", row.GetInteger(0),
                                 " was inserted, or its keys were altered.");
        if (!digests.contains(get_member("policy_digest")))
          return report_mismatch("The rules of record ", row.GetInteger(0),
                                 " were removed.");
        return get_member("approval_id") == row.GetText(4) ||
               report_mismatch("The approval id beside record ",
                               row.GetInteger(0), " was altered.");
      }));
  return verify_status;
}

}  // namespace postern::audit
