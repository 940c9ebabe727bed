#include "policy-service/sql/parser/sql_parser.h"

#include <pg_query.h>
#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/limits.h"
#include "common/base/suggestions.h"
#include "common/results/failure.h"
#include "policy-service/sql/parser/parse_tree_walker.h"
#include "policy-service/sql/parser/sql_tokens.h"
#include "simdjson.h"

namespace postern::policy {
namespace {

// libpg_query serializes its tree recursively with no depth check, and each
// two-byte "+1" adds a level that uses 128 bytes of stack. This value includes
// a safety margin.
constexpr size_t kStackBytesPerSqlByte = 256;
constexpr size_t kDefaultStackBytes = size_t{4} << 20;
// A JSON parser that grows beyond this size is not cached for the next
// statement.
constexpr size_t kMaxCachedParserBytes = size_t{256} << 10;

absl::Status MakeBadSqlError(absl::string_view message) {
  return MakeRefusal("BadRequest", message);
}

absl::Status MakeDepthLimitError(const ServerLimits& limits) {
  return MakeBadSqlError(
      absl::StrCat("The SQL is nested deeper than the limit max-sql-depth (",
                   limits.max_sql_depth,
                   " parse levels). Flatten it, such as with IN or VALUES."));
}

// Returns true if `sql` has more than `limit` operators with only operands
// between them. Uses the scanner, since 1 MB of "+1" costs the parser one
// second and 300 MB.
bool HasLongOperatorChain(const std::string& sql, int64_t limit) {
  constexpr int64_t kOperatorScanThreshold = 50'000;
  const auto is_operator_char = [](char c) {
    return absl::StrContains("+-*/%^|&#~@?:", c);
  };
  if (sql.size() <= kOperatorScanThreshold ||
      std::ranges::count_if(sql, is_operator_char) <= kOperatorScanThreshold)
    return false;
  int64_t chain_length = 0;
  for (const SqlToken& token : ScanSql(sql).value_or(std::vector<SqlToken>())) {
    if (token.kind == SqlToken::Kind::kOther)
      chain_length = is_operator_char(sql[token.start]) ? chain_length + 1 : 0;
    if (chain_length > limit) return true;
  }
  return false;
}

absl::StatusOr<PgQueryParseResult> ParseWithEnoughStack(
    const std::string& sql) {
  const size_t stack_bytes = sql.size() * kStackBytesPerSqlByte;
  if (stack_bytes <= kDefaultStackBytes) return pg_query_parse(sql.c_str());
  struct Job {
    const char* sql;
    PgQueryParseResult result;
  } job{sql.c_str(), {}};
  const auto thread_main = [](void* argument) -> void* {
    auto* parse_job = static_cast<Job*>(argument);
    parse_job->result = pg_query_parse(parse_job->sql);
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, thread_main, &job);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    return MakeBadSqlError(
        "There is not enough memory to parse SQL this long.");
  }
  pthread_join(thread, nullptr);
  return job.result;
}

absl::Status MakeSyntaxError(const PgQueryError& error,
                             const std::string& sql) {
  constexpr absl::string_view kNearPrefix = " at or near \"";
  absl::string_view cause = error.message;
  if (const size_t near_offset = cause.find(kNearPrefix);
      near_offset != absl::string_view::npos) {
    const absl::string_view token =
        absl::StripSuffix(cause.substr(near_offset + kNearPrefix.size()), "\"");
    if (!absl::StrContains(RedactLiterals(sql), token)) {
      cause = cause.substr(0, near_offset);
    }
  }
  return MakeBadSqlError(absl::StrCat(
      "The SQL does not parse: ", TruncateUtf8(cause, 200),
      error.cursorpos > 0 ? absl::StrCat(" (character ", error.cursorpos, ")")
                          : "",
      ". Write it in the syntax of PostgreSQL " PG_MAJORVERSION
      "; newer syntax is not accepted."));
}

absl::StatusOr<ParsedSql> ReadTree(const char* tree, const std::string& sql,
                                   const ServerLimits& limits) {
  thread_local simdjson::dom::parser cached_parser;
  simdjson::dom::parser large_parser;
  const size_t size = std::strlen(tree);
  simdjson::dom::parser& parser =
      size <= kMaxCachedParserBytes ? cached_parser : large_parser;
  simdjson::error_code error = simdjson::SUCCESS;
  if (parser.capacity() < size ||
      std::cmp_not_equal(parser.max_depth(), limits.max_sql_depth)) {
    error = parser.allocate(std::max(size, parser.capacity()),
                            limits.max_sql_depth);
  }
  ParsedSql parsed{std::make_unique<simdjson::dom::document>()};
  simdjson::dom::array statements;
  if (error == simdjson::SUCCESS) {
    error =
        parser.parse_into_document(*parsed.document, tree, size)["stmts"].get(
            statements);
  }
  if (error == simdjson::DEPTH_ERROR) {
    return MakeDepthLimitError(limits);
  }
  if (error != simdjson::SUCCESS && error != simdjson::NO_SUCH_FIELD) {
    return MakeBadSqlError("The SQL has a literal that is not valid UTF-8.");
  }
  if (error != simdjson::SUCCESS || statements.size() == 0) {
    return MakeBadSqlError("The SQL contains no statement. Send at least one.");
  }
  if (std::cmp_greater(statements.size(), limits.max_statements)) {
    return MakeBadSqlError(absl::StrCat(
        "The SQL has more statements than the limit max-statements (",
        limits.max_statements, "). Send them in several calls."));
  }
  for (const simdjson::dom::element statement : statements) {
    parsed.statements.push_back(WalkStatement(statement, sql));
  }
  return parsed;
}

}  // namespace

bool IsOneStatement(const std::string& sql) {
  // Unlike the other parser entry points, this function does not serialize the
  // tree.
  const PgQuerySplitResult split = pg_query_split_with_parser(sql.c_str());
  const absl::Cleanup cleanup = [&] { pg_query_free_split_result(split); };
  return split.error == nullptr && split.n_stmts == 1;
}

absl::StatusOr<ParsedSql> ParseSql(const std::string& sql,
                                   const ServerLimits& limits) {
  if (sql.size() > limits.max_sql_bytes()) {
    return MakeBadSqlError(
        absl::StrCat("The SQL is longer than the limit max-sql-kb (",
                     limits.max_sql_kb, " KB). Send it in several calls."));
  }
  if (absl::StrContains(sql, '\0')) {
    return MakeBadSqlError(
        "The SQL has a NUL character, which PostgreSQL does not accept.");
  }
  if (HasLongOperatorChain(sql, limits.max_sql_depth))
    return MakeDepthLimitError(limits);
  const absl::StatusOr<PgQueryParseResult> parsed = ParseWithEnoughStack(sql);
  if (!parsed.ok()) return parsed.status();
  const absl::Cleanup cleanup = [&] { pg_query_free_parse_result(*parsed); };
  if (parsed->error != nullptr) return MakeSyntaxError(*parsed->error, sql);
  return ReadTree(parsed->parse_tree, sql, limits);
}

}  // namespace postern::policy
