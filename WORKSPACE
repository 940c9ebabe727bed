workspace(name = "postern")

load("//third_party:system_libraries.bzl", "system_libraries")

# Bazel would download these three. The stand-ins keep the build offline.
local_repository(
    name = "rules_cc",
    path = "third_party/rules_cc",
)

local_repository(
    name = "rules_java",
    path = "third_party/rules_java",
)

local_repository(
    name = "remote_coverage_tools",
    path = "third_party/remote_coverage_tools",
)

# Debian's libraries: each target under @system, with its pkg-config name.
system_libraries(
    name = "system",
    by_flags = {
        "asio": "-pthread",
        "cli11": "",
        "grpc_reflection": "-lgrpc++_reflection",
        "json": "",
        "mimalloc": "-Wl,--push-state,--no-as-needed,-lmimalloc,--pop-state",
        "pg_query": "-lpg_query",
    },
    by_pkg_config = {
        "absl": "absl_statusor absl_time absl_flat_hash_map absl_flat_hash_set absl_str_format",
        "cjose": "cjose",
        "crypto": "libcrypto",
        "curl": "libcurl",
        "grpc": "grpc++",
        "gtest": "gmock_main",
        "libpq": "libpq",
        "prometheus": "prometheus-cpp-core",
        "protobuf": "protobuf",
        "re2": "re2",
        "simdjson": "simdjson",
        "sqlite": "sqlite3",
        "ssl": "openssl",
    },
)
