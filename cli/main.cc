#include "cli/audit/approve.h"
#include "cli/audit/audit.h"
#include "cli/config/api_key.h"
#include "cli/config/configure.h"
#include "cli/config/entity_commands.h"
#include "cli/config/init.h"
#include "cli/config/validate.h"
#include "cli/policy/explain.h"
#include "cli/serve/serve.h"
#include "common/flags/command_line.h"

int main(int argc, char** argv) {
  postern::Program program(
      "postern", "Postern: the guarded door between AI agents and PostgreSQL.");
  postern::cli::AddServeCommands(program);
  postern::cli::AddInitCommand(program);
  postern::cli::AddEntityCommands(program);
  postern::cli::AddConfigureCommand(program);
  postern::cli::AddValidateCommand(program);
  postern::cli::AddExplainCommand(program);
  postern::cli::AddApproveCommand(program);
  postern::cli::AddAuditCommands(program);
  postern::cli::AddApiKeyCommand(program);
  program.AddExamples(
      "postern serve --dsn postgres://app@localhost/shop\npostern init "
      "--from-database\npostern audit search --table orders\npostern COMMAND "
      "--help");
  program.Run(argc, argv);
}
