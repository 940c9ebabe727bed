"""Compiles .proto files with the system's protoc."""

_OUT_DIR = "$(GENDIR)"

def proto_messages(name, src, deps = [], visibility = None):
    """A C++ library of the messages in one .proto file.

    Args:
      name: The library's name.
      src: The .proto file.
      deps: The proto_messages that it imports.
      visibility: The library's Bazel visibility.
    """
    _generate(name, src, ".pb", "--cpp_out=" + _OUT_DIR, deps + ["@system//:protobuf"], visibility = visibility)

def grpc_stubs(name, src, messages, **kwargs):
    """A C++ library of gRPC's generated stubs for the services in one file.

    Args:
      name: The library's name.
      src: The .proto file.
      messages: The proto_messages of the same file.
      **kwargs: Passed to cc_library.
    """
    flags = "--plugin=protoc-gen-grpc=$$(command -v grpc_cpp_plugin) --grpc_out=" + _OUT_DIR
    _generate(name, src, ".grpc.pb", flags, [messages, "@system//:grpc"], **kwargs)

def _generate(name, src, suffix, flags, deps, **kwargs):
    stem = src[:-len(".proto")] + suffix
    native.genrule(
        name = name + "_source",
        srcs = native.glob(["**/*.proto"]),
        outs = [stem + ".h", stem + ".cc"],
        cmd = "protoc -I. %s $(location %s)" % (flags, src),
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".cc"],
        hdrs = [stem + ".h"],
        # Suppresses compiler warnings in generated code.
        copts = ["-w"],
        deps = deps,
        **kwargs
    )
