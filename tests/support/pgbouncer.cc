#include "tests/support/pgbouncer.h"

#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/support/database.h"
#include "tests/support/process.h"

namespace postern::test {

PgBouncer::PgBouncer(int pool_size) {
  std::filesystem::permissions(directory_.path(), std::filesystem::perms{0755});
  const std::string settings = absl::StrCat(
      "[databases]\n* = host=127.0.0.1 port=", Server::Get().port(),
      " user=postgres password=", kPassword,
      "\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ", port_,
      "\nunix_socket_dir =\nauth_type = any\npool_mode = transaction"
      "\ndefault_pool_size = ",
      pool_size, "\n", geteuid() == 0 ? "user = postgres\n" : "");
  process_.emplace(StringList{"/usr/sbin/pgbouncer",
                              directory_.Write("pgbouncer.ini", settings)});
  if (!WaitUntil([this] {
        return absl::StrContains(process_->errors(), "process up");
      }))
    throw std::runtime_error(process_->errors());
}

std::string PgBouncer::ReplacePort(const std::string& text) const {
  return absl::StrReplaceAll(text, {{absl::StrCat(":", Server::Get().port()),
                                     absl::StrCat(":", port_)}});
}

}  // namespace postern::test
