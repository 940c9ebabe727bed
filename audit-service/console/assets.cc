#include "audit-service/console/assets.h"

namespace postern::audit {

absl::Span<const Asset> GetConsoleAssets() {
  static constexpr Asset kAssets[] = {
#include "audit-service/console/assets.inc"
  };
  return kAssets;
}

}  // namespace postern::audit
