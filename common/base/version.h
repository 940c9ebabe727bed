#ifndef POSTERN_COMMON_BASE_VERSION_H_
#define POSTERN_COMMON_BASE_VERSION_H_

namespace postern {

inline constexpr char kProductName[] = "postern";
inline constexpr char kVersion[] = "0.1.0";

}  // namespace postern

#endif  // POSTERN_COMMON_BASE_VERSION_H_
