#include "cli/audit/audit_verify.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "audit-service/integrity/checkpoint.h"
#include "audit-service/integrity/verifier.h"
#include "cli/audit/log_access.h"
#include "cli/support/output.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/crypto/key_file.h"
#include "common/flags/command_line.h"
#include "common/telemetry/log.h"

namespace postern::cli {
namespace {

using audit::Checkpoint;
using audit::Verifier;
using LineCallback = absl::FunctionRef<absl::Status(const std::string& line)>;

constexpr size_t kPublicKeyHexLength = 64;

struct VerifyFlags {
  LogFlags log_flags;
  std::string file;
  std::vector<std::string> public_keys;
  std::vector<std::string> checkpoint_files;
  int64_t after_seq = 0;
};

absl::Status ReadLines(const std::string& path, LineCallback on_line) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path);
  std::error_code ignored_error;
  const auto file_bytes =
      static_cast<int64_t>(std::filesystem::file_size(path, ignored_error));
  ProgressIndicator progress;
  int64_t bytes_read = 0;
  for (std::string line; std::getline(file, line);
       bytes_read += std::ssize(line) + 1) {
    RETURN_IF_ERROR(on_line(line));
    progress.Update("Reading", bytes_read, file_bytes);
  }
  return file.eof() && !file.bad() ? absl::OkStatus()
                                   : MakeSystemError("Cannot read " + path);
}

absl::StatusOr<Verifier::Options> LoadVerifierOptions(
    const VerifyFlags& flags) {
  Verifier::Options verifier_options{.after_seq = flags.after_seq};
  for (const std::string& key_or_path : flags.public_keys) {
    const std::string text = ReadFile(key_or_path).value_or(key_or_path);
    const absl::string_view key =
        absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
    if (key.size() != kPublicKeyHexLength ||
        !std::ranges::all_of(key, absl::ascii_isxdigit))
      return absl::InvalidArgumentError(
          "--public-key takes the 64 digits that `postern audit public-key` "
          "prints, or a file that holds them.");
    verifier_options.public_keys.emplace_back(key);
  }
  if (!flags.checkpoint_files.empty() && verifier_options.public_keys.empty())
    return absl::InvalidArgumentError(
        "--checkpoints needs --public-key to verify their signatures.");
  for (const std::string& path : flags.checkpoint_files) {
    const size_t initial_checkpoint_count = verifier_options.checkpoints.size();
    int64_t invalid_signature_count = 0;
    RETURN_IF_ERROR(ReadLines(path, [&](const std::string& line) {
      for (Checkpoint& checkpoint : Checkpoint::ParseAll(line)) {
        if (checkpoint.IsSignedBy(verifier_options.public_keys)) {
          verifier_options.checkpoints.push_back(std::move(checkpoint));
        } else {
          ++invalid_signature_count;
        }
      }
      return absl::OkStatus();
    }));
    if (verifier_options.checkpoints.size() == initial_checkpoint_count)
      return absl::InvalidArgumentError(absl::StrCat(
          path,
          " holds no checkpoint that this key signed. Give the audit service's "
          "process log in UTF-8, and the key of its state directory."));
    if (invalid_signature_count > 0)
      LogWarning(absl::StrCat(
          path, ": ", invalid_signature_count,
          " checkpoints are not signed by this key, and are ignored."));
  }
  return verifier_options;
}

absl::Status VerifyStore(const LogFlags& flags, int64_t after_seq,
                         Verifier& verifier) {
  ASSIGN_OR_RETURN(LogReader log_reader,
                   LogReader::Open(flags, /*record_access=*/false));
  ProgressIndicator progress;
  audit::v1::SearchRequest request;
  request.set_after_seq(after_seq);
  RETURN_IF_ERROR(
      log_reader.Read(request, [&](const audit::v1::SearchResponse& page) {
        progress.Update("Checking the chain", verifier.last_seq(),
                        page.head_seq());
        return verifier.AddLines(page.json_lines());
      }));
  RETURN_IF_ERROR(verifier.Finish().status());
  if (log_reader.query_service() == nullptr) return absl::OkStatus();
  return log_reader.query_service()->VerifyDerivedData([&](int64_t seq) {
    progress.Update("Checking the indexes", seq, verifier.last_seq());
  });
}

absl::Status RunVerify(const VerifyFlags& flags) {
  ASSIGN_OR_RETURN(Verifier::Options verifier_options,
                   LoadVerifierOptions(flags));
  Verifier verifier(std::move(verifier_options));
  RETURN_IF_ERROR(flags.file.empty()
                      ? VerifyStore(flags.log_flags, flags.after_seq, verifier)
                      : ReadLines(flags.file, [&](const std::string& line) {
                          return verifier.AddLines(line);
                        }));
  ASSIGN_OR_RETURN(const std::string report, verifier.Finish());
  return Print(absl::StrCat(
      report, flags.checkpoint_files.empty()
                  ? " Give --public-key and --checkpoints for that.\n"
                  : "\n"));
}

absl::Status PrintPublicKey(const std::string& state_dir) {
  // Check that the key exists: CheckpointSigner::Load() would create a new key,
  // and the wrong public key would be printed.
  RETURN_IF_ERROR(LoadKey(state_dir, audit::kCheckpointKeyFile).status());
  ASSIGN_OR_RETURN(const audit::CheckpointSigner signer,
                   audit::CheckpointSigner::Load(state_dir));
  return Print(signer.GetPublicKey() + "\n");
}

}  // namespace

void AddVerifyCommands(Command& audit) {
  const auto flags = std::make_shared<VerifyFlags>();
  Command verify_command = audit.AddSubcommand(
      "verify", "Check that no record was changed, added or removed");
  flags->log_flags.AddAllFlags(verify_command);
  verify_command.AddOption(
      "--file", "EXPORT", flags->file,
      "An export in JSON Lines to check instead; - is standard input");
  verify_command.AddSequenceNumberOption(
      "--after", flags->after_seq,
      "The --after with which the export was resumed");
  verify_command.AddRepeatedOption(
      "--public-key", "KEY", flags->public_keys,
      "The audit service's, or a file that holds it; may be repeated");
  verify_command.AddRepeatedOption(
      "--checkpoints", "FILE", flags->checkpoint_files,
      "Its process log, or any text with its checkpoints; may be repeated");
  verify_command.AddExamples(
      "postern audit verify --file export.jsonl --public-key audit.pub "
      "--checkpoints audit.log");
  verify_command.SetAction([flags] { return RunVerify(*flags); });

  Command key_command = audit.AddSubcommand(
      "public-key", "Print the key that checks this server's checkpoints");
  key_command.AddOption("--state-dir", "DIR", flags->log_flags.state_dir,
                        "Where the keys are kept");
  key_command.SetAction(
      [flags] { return PrintPublicKey(flags->log_flags.state_dir); });
}

}  // namespace postern::cli
