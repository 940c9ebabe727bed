#include "policy-service/tools/sql/dialect.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/limits.h"
#include "common/base/quoted_text.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/tool_id.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/rules/compiled_policy.h"
#include "policy-service/sql/analysis/tool_enablement.h"
#include "policy-service/sql/parser/parse_tree.h"
#include "policy-service/sql/parser/sql_parser.h"
#include "policy-service/sql/parser/sql_text.h"
#include "policy-service/sql/parser/sql_tokens.h"
#include "policy-service/sql/resolver/relation_check.h"
#include "re2/re2.h"

namespace postern::policy {
namespace {

absl::Status MakeUsageError(absl::string_view expected_syntax) {
  return ToStatus(MakeFailure(
      "BadRequest",
      absl::StrCat("The SQL does not parse. Write: ", expected_syntax)));
}

// Translates the statement in the token range [`first`, `end`).
class Translator {
 public:
  Translator(SqlText& text, size_t first, size_t end,
             const RoleContext& context)
      : text_(text), first_token_(first), end_token_(end), context_(context) {}

  // Returns true if the statement is a StackQL statement.
  absl::StatusOr<bool> Translate() {
    const auto has_keyword = [&](absl::string_view keyword, size_t offset = 0) {
      return text_.MatchesToken(first_token_ + offset, keyword);
    };
    if (has_keyword("show") && has_keyword("tables", 1)) {
      RETURN_IF_ERROR(TranslateShowTables());
    } else if (has_keyword("show") && has_keyword("schemas", 1) &&
               end_token_ == first_token_ + 2) {
      text_.Replace(
          first_token_, end_token_,
          "SELECT schema_name AS name FROM information_schema.schemata");
    } else if (has_keyword("show") && has_keyword("columns", 1)) {
      RETURN_IF_ERROR(TranslateDescribe(
          first_token_ +
          (has_keyword("from", 2) || has_keyword("in", 2) ? 3 : 2)));
    } else if (has_keyword("describe") || has_keyword("desc")) {
      RETURN_IF_ERROR(
          TranslateDescribe(first_token_ + (has_keyword("table", 1) ? 2 : 1)));
    } else if (has_keyword("replace")) {
      RETURN_IF_ERROR(TranslateReplace(/*is_insert=*/has_keyword("into", 1)));
    } else if (has_keyword("exec")) {
      RETURN_IF_ERROR(TranslateExec());
    } else {
      return false;
    }
    return true;
  }

 private:
  // Returns nullopt unless the tokens [`first`, `end`) form one qualified name.
  std::optional<SqlName> ReadName(size_t first, size_t end) const {
    if (first >= end || end > end_token_ ||
        (first + 1 < end && !text_.MatchesToken(first + 1, ".")))
      return std::nullopt;
    const absl::StatusOr<ParsedSql> parsed =
        ParseSql(absl::StrCat("DROP TABLE ", text_.GetText(first, end)));
    if (!parsed.ok()) return std::nullopt;
    const std::vector<tree::Element> names =
        tree::GetElements(parsed->statements[0].tree["DropStmt"]["objects"]);
    if (names.size() != 1) return std::nullopt;
    return tree::ToName(names[0]["List"]["items"]);
  }

  absl::Status TranslateShowTables() {
    std::string sql =
        "SELECT table_schema AS schema, table_name AS name, table_type AS type "
        "FROM information_schema.tables WHERE true";
    size_t next_index = first_token_ + 2;
    if (text_.MatchesToken(next_index, "in") ||
        text_.MatchesToken(next_index, "from")) {
      if (const std::optional<SqlName> schema =
              ReadName(next_index + 1, next_index + 2)) {
        absl::StrAppend(&sql,
                        " AND table_schema = ", QuoteLiteral(schema->name));
        next_index += 2;
      }
    }
    if (text_.MatchesToken(next_index, "like") &&
        next_index + 2 == end_token_) {
      absl::StrAppend(&sql, " AND table_name LIKE ",
                      text_.GetText(next_index + 1, end_token_));
    } else if (next_index != end_token_) {
      return MakeUsageError("SHOW TABLES [IN schema] [LIKE 'pattern']");
    }
    text_.Replace(first_token_, end_token_, sql);
    return absl::OkStatus();
  }

  absl::Status TranslateDescribe(size_t name_start) {
    const std::optional<SqlName> name = ReadName(name_start, end_token_);
    if (!name.has_value()) return MakeUsageError("DESCRIBE [schema.]table");
    RETURN_IF_ERROR(CheckDiscoveryEnabled(config::ToolId::kDescribeResource,
                                          context_.policy.config()));
    ASSIGN_OR_RETURN(const Entity* entity, FindTable(*name, context_));
    std::vector<std::string> rows;
    for (const Field* field : entity->GetVisibleFields(context_.role)) {
      rows.push_back(
          absl::StrCat("(", QuoteLiteral(field->column->name()), ", ",
                       QuoteLiteral(GetSqlTypeName(field->column->type_oid(),
                                                   context_.catalog)),
                       ", ", field->column->not_null() ? "false" : "true", ", ",
                       QuoteLiteral(field->description), ")"));
    }
    text_.Replace(
        first_token_, end_token_,
        rows.empty()
            ? "SELECT WHERE false"
            : absl::StrCat("SELECT * FROM (VALUES ", absl::StrJoin(rows, ", "),
                           ") AS t (name, type, nullable, description)"));
    return absl::OkStatus();
  }

  absl::Status TranslateReplace(bool is_insert) {
    const char* verb = is_insert ? "INSERT" : "UPDATE";
    ASSIGN_OR_RETURN(
        const ParsedSql parsed,
        ParseSql(absl::StrCat(verb, " ",
                              text_.GetText(first_token_ + 1, end_token_))));
    const tree::Element write =
        tree::UnwrapNode(parsed.statements[0].tree).second;
    if (tree::IsPresent(write["onConflictClause"]))
      return MakeUsageError("REPLACE INTO table (columns) VALUES (values)");
    ASSIGN_OR_RETURN(
        const Entity* entity,
        FindTable(tree::GetRangeVarName(write["relation"].value()), context_));
    const auto& key = entity->relation->primary_key();
    const Access* update_access =
        entity->FindAccess(context_.role, Action::kUpdate);
    const Access* read_access =
        entity->FindAccess(context_.role, Action::kRead);
    const Fields visible_fields = entity->GetVisibleFields(context_.role);
    absl::flat_hash_set<absl::string_view> assigned_columns;
    for (const tree::Element target :
         tree::GetElements(write[is_insert ? "cols" : "targetList"]))
      assigned_columns.insert(tree::GetStringView(target["ResTarget"]["name"]));

    std::vector<std::string> assignments;
    for (const pg::Column& column : entity->relation->columns()) {
      const bool is_key = std::ranges::count(key, column.name()) > 0;
      const Field* readable_field =
          read_access == nullptr
              ? nullptr
              : FindColumn(read_access->fields, column.name());
      // REPLACE must not reset a column that the role cannot read.
      const bool is_safe_to_overwrite =
          is_key || (readable_field != nullptr &&
                     (!readable_field->mask.has_value() ||
                      assigned_columns.contains(column.name())));
      if (update_access == nullptr || !is_safe_to_overwrite ||
          FindColumn(is_key ? visible_fields : update_access->fields,
                     column.name()) == nullptr) {
        return MakeRefusal(
            "PermissionDenied",
            absl::StrCat("REPLACE overwrites whole rows, which the role ",
                         Quote(context_.role),
                         " may not do here: it must be able to read and update "
                         "each column, and name each masked one. Use UPDATE, "
                         "or INSERT ... ON CONFLICT."));
      }
      const std::string name = QuoteIdentifier(column.name());
      const bool has_explicit_value =
          assigned_columns.contains(column.name()) ||
          (assigned_columns.empty() && !column.is_computed());
      if (!is_key && (is_insert || !has_explicit_value))
        assignments.push_back(absl::StrCat(
            name, " = ", has_explicit_value ? "excluded." + name : "DEFAULT"));
    }
    text_.Replace(first_token_, first_token_ + 1, verb);
    if (!is_insert) {
      if (!assignments.empty())
        text_.InsertBefore(text_.FindToken(first_token_, {"set"}) + 1,
                           absl::StrJoin(assignments, ", ") + ",");
      return absl::OkStatus();
    }
    if (key.empty())
      return MakeRefusal(
          "BadRequest",
          "REPLACE INTO needs a table with a primary key. Use INSERT.");
    const auto append_quoted = [](std::string* out, const std::string& name) {
      *out += QuoteIdentifier(name);
    };
    text_.InsertBefore(
        text_.FindToken(first_token_, {"returning", ";"}),
        absl::StrCat("ON CONFLICT (", absl::StrJoin(key, ", ", append_quoted),
                     ") DO ",
                     assignments.empty()
                         ? "NOTHING"
                         : "UPDATE SET " + absl::StrJoin(assignments, ", ")));
    return absl::OkStatus();
  }

  // Returns the procedure named `name`, or null if the role may not call it.
  const pg::Function* FindProcedure(const SqlName& name) const {
    for (const pg::Function* routine : context_.catalog.FindFunctions(name)) {
      if (routine->kind() == "p" &&
          std::ranges::any_of(context_.policy.GetEntitiesForObject(*routine),
                              [&](const Entity* entity) {
                                return entity->IsVisibleTo(context_.role);
                              }))
        return routine;
    }
    return nullptr;
  }

  absl::Status TranslateExec() {
    absl::Status usage_error =
        MakeUsageError("EXEC routine @name = value, @other = value");
    size_t next_index = first_token_ + 2;
    while (text_.MatchesToken(next_index, ".")) next_index += 2;
    const std::optional<SqlName> name = ReadName(first_token_ + 1, next_index);
    if (!name.has_value()) return usage_error;
    std::vector<std::string> arguments;
    while (next_index < end_token_) {
      const size_t argument_end =
          std::min(text_.FindToken(next_index, {","}), end_token_);
      if (!text_.MatchesToken(next_index, "@") ||
          !text_.MatchesToken(next_index + 2, "=") ||
          argument_end < next_index + 4)
        return usage_error;
      arguments.push_back(
          absl::StrCat(text_.GetText(next_index + 1, next_index + 2), " => ",
                       text_.GetText(next_index + 3, argument_end)));
      next_index = argument_end + 1;
    }
    const pg::Function* procedure = FindProcedure(*name);
    for (int i = 0; procedure != nullptr && i < procedure->argument_oids_size();
         ++i) {
      if (procedure->argument_is_output(i) &&
          !procedure->argument_names(i).empty())
        arguments.push_back(QuoteIdentifier(procedure->argument_names(i)) +
                            " => NULL");
    }
    text_.Replace(
        first_token_, end_token_,
        absl::StrCat(procedure != nullptr ? "CALL " : "SELECT * FROM ",
                     RenderSqlName(*name), "(", absl::StrJoin(arguments, ", "),
                     ")"));
    return absl::OkStatus();
  }

  SqlText& text_;
  const size_t first_token_;
  const size_t end_token_;
  const RoleContext& context_;
};

}  // namespace

absl::StatusOr<std::optional<Translation>> TranslateDialect(
    const std::string& sql, const RoleContext& context) {
  const ServerLimits& limits = context.policy.config().server_limits;
  if (sql.size() > limits.max_sql_bytes() || absl::StrContains(sql, '\0'))
    return std::nullopt;
  static const auto& kDialectKeywordPattern =
      *new RE2("(?i)show|desc|replace|exec");
  if (!RE2::PartialMatch(sql, kDialectKeywordPattern)) return std::nullopt;
  absl::StatusOr<SqlText> text = SqlText::Scan(sql);
  if (!text.ok()) return std::nullopt;
  std::optional<Translation> translation;
  size_t statement_index = 0;  // The parser omits empty statements.
  for (size_t first = 0, count = 0;
       first < text->size() &&
       std::cmp_less_equal(count, limits.max_statements);
       ++count) {
    size_t end = first;
    while (end < text->size() && !text->MatchesToken(end, ";")) ++end;
    ASSIGN_OR_RETURN(const bool is_dialect,
                     Translator(*text, first, end, context).Translate());
    if (is_dialect && !translation.has_value()) translation.emplace();
    if (text->MatchesToken(first, "exec"))
      translation->exec_indexes.push_back(statement_index);
    if (end > first) ++statement_index;
    first = end + 1;
  }
  if (translation.has_value()) translation->sql = text->ApplyEdits();
  return translation;
}

}  // namespace postern::policy
