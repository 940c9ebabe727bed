#include "policy-service/effects/write_statement.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "policy-service/planning/planned_call.h"
#include "policy-service/sql/parser/sql_tokens.h"

namespace postern::policy {

std::deque<WriteStatement> WriteStatement::FindAll(const WriteSummary& summary,
                                                   executor::v1::Plan& plan) {
  std::deque<WriteStatement> statements;
  for (const TableWrite& write : summary.writes) {
    const int index = write.statement_index;
    if (statements.empty() || statements.back().index_ != index) {
      statements.emplace_back(index, *plan.mutable_statements(index),
                              *write.entity->catalog);
    }
    statements.back().writes_.push_back(&write);
    if (write.action != Action::kCreate) {
      statements.back().cascades_.AddRoot(
          {write.entity->relation, write.action}, write.updated_columns);
    }
  }
  return statements;
}

void WriteStatement::InsertAuxiliaryStatements(
    std::deque<WriteStatement> statements, executor::v1::Plan& plan) {
  auto& result = *plan.mutable_statements();
  google::protobuf::RepeatedPtrField<Statement> original_statements;
  original_statements.Swap(&result);
  auto write = statements.begin();
  for (int i = 0; i < original_statements.size(); ++i) {
    const bool is_write = write != statements.end() && write->index_ == i;
    if (is_write)
      result.Add(write->preceding_statements_.begin(),
                 write->preceding_statements_.end());
    result.Add(std::move(original_statements[i]));
    if (!is_write) continue;
    result.Add(write->following_statements_.begin(),
               write->following_statements_.end());
    ++write;
  }
}

bool WriteStatement::CanTraceCascades() const {
  const pg::Relation& table = *target().relation;
  return writes_.size() == 1 && (table.kind() == "r" || table.kind() == "p") &&
         IsFullyReadable(table) && text().selects_existing_rows();
}

bool WriteStatement::IsTraceComplete() const {
  return CanTraceCascades() &&
         std::ranges::all_of(
             cascades_.edges(), [&](const CascadeGraph::Edge& edge) {
               const pg::Relation& child =
                   *cascades_.nodes()[edge.child_index].change.relation;
               return edge.referenced_relation ==
                          cascades_.nodes()[edge.parent_index]
                              .change.relation &&
                      IsFullyReadable(child) && !child.has_row_security();
             });
}

bool WriteStatement::MayTriggerChange(const pg::Relation& table) const {
  return table.is_referenced_by_trigger() &&
         std::ranges::any_of(cascades_.nodes(),
                             [](const CascadeGraph::Node& node) {
                               return node.change.relation->has_trigger();
                             });
}

Statement WriteStatement::MakeAuxiliaryStatement(
    executor::v1::StatementPurpose purpose) const {
  Statement auxiliary_statement;
  auxiliary_statement.set_purpose(purpose);
  auxiliary_statement.set_should_prepare(statement_.should_prepare());
  *auxiliary_statement.mutable_parameters() = statement_.parameters();
  *auxiliary_statement.mutable_parameter_fields() =
      statement_.parameter_fields();
  return auxiliary_statement;
}

void SetQuery(const std::string& query, Statement& statement) {
  std::vector<bool> is_used(statement.parameters_size() + 1);
  for (const SqlToken& token :
       ScanSql(query).value_or(std::vector<SqlToken>())) {
    if (size_t parameter_number = 0;
        query[token.start] == '$' && token.kind == SqlToken::Kind::kOther &&
        absl::SimpleAtoi(
            query.substr(token.start + 1, token.end - token.start - 1),
            &parameter_number) &&
        parameter_number < is_used.size())
      is_used[parameter_number] = true;
  }
  std::string sql = query + " WHERE true";
  for (size_t parameter_number = 1; parameter_number < is_used.size();
       ++parameter_number) {
    if (!is_used[parameter_number])
      absl::StrAppend(&sql, " OR $", parameter_number,
                      "::pg_catalog.text IS NULL");
  }
  statement.set_sql(std::move(sql));
}

std::string BuildCountQuery(absl::string_view rows_sql, uint64_t limit) {
  return absl::StrCat("SELECT pg_catalog.count(*) FROM (", rows_sql, " LIMIT ",
                      limit + 1, ") t");
}

}  // namespace postern::policy
