version: v2
modules:
  - path: .
    includes: [proto]
lint:
  use: [STANDARD]
  # Folders follow Bazel's layout, which has no level for the project's name.
  except: [PACKAGE_DIRECTORY_MATCH]
  # gRPC's health protocol has fixed names.
  ignore: [proto/health]
