#ifndef POSTERN_POLICY_SERVICE_EFFECTS_WRITE_STATEMENT_H_
#define POSTERN_POLICY_SERVICE_EFFECTS_WRITE_STATEMENT_H_

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/effects/cascade_graph.h"
#include "policy-service/model/statement_sql.h"
#include "policy-service/model/write_text.h"
#include "policy-service/planning/planned_call.h"

namespace postern::policy {

// One write statement of a plan: the changes it can make, and the auxiliary
// statements that run before and after it. Holds pointers into the plan and its
// WriteSummary.
class WriteStatement {
 public:
  // Returns the write statements of `plan`, in order.
  static std::deque<WriteStatement> FindAll(const WriteSummary& summary,
                                            executor::v1::Plan& plan);

  // Moves the auxiliary statements of `statements` into `plan`.
  static void InsertAuxiliaryStatements(std::deque<WriteStatement> statements,
                                        executor::v1::Plan& plan);

  WriteStatement(int index, Statement& statement, const CatalogIndex& catalog)
      : index_(index), statement_(statement), cascades_(catalog) {}

  // The index in Plan.statements.
  int index() const { return index_; }
  Statement& statement() const { return statement_; }
  // A MERGE, an upsert and a WITH query can have several writes.
  const std::vector<const TableWrite*>& writes() const { return writes_; }
  const Entity& target() const { return *writes_.front()->entity; }
  const CatalogIndex& catalog() const { return cascades_.catalog(); }
  const CascadeGraph& cascades() const { return cascades_; }

  const WriteText& text() const { return *writes_.front()->text; }

  // Returns true if a SELECT can find the root rows of the foreign key actions.
  bool CanTraceCascades() const;

  // Returns true if the trace also finds all rows that the actions change.
  bool IsTraceComplete() const;

  // Returns true if a trigger fired by the statement may change `table`, so
  // that the table's counters do not isolate the foreign key changes.
  bool MayTriggerChange(const pg::Relation& table) const;

  // Returns a statement with the same parameters and empty SQL.
  Statement MakeAuxiliaryStatement(
      executor::v1::StatementPurpose purpose) const;

  void AddBefore(Statement statement) {
    preceding_statements_.push_back(std::move(statement));
  }
  void AddAfter(Statement statement) {
    following_statements_.push_back(std::move(statement));
  }

 private:
  int index_;
  Statement& statement_;
  std::vector<const TableWrite*> writes_;
  CascadeGraph cascades_;
  std::vector<Statement> preceding_statements_;
  std::vector<Statement> following_statements_;
};

using WriteStatements = std::deque<WriteStatement>;

// Sets the SQL of `statement` to "`query` WHERE true". PostgreSQL needs a type
// for each parameter, so that clause mentions those that `query` does not use.
void SetQuery(const std::string& query, Statement& statement);

// Returns a query that counts the rows of `rows_sql`, up to `limit` + 1. The
// query is valid input for SetQuery().
std::string BuildCountQuery(absl::string_view rows_sql, uint64_t limit);

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_EFFECTS_WRITE_STATEMENT_H_
