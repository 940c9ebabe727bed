"""Defines the rule for a directory's C++ library."""

def unity_library(name, srcs, **kwargs):
    """A cc_library that compiles its .cc files as one translation unit.

    The files share the instantiation and optimization of templates, which is most
    of their compile time. File-local names must be unique within the library.

    Args:
      name: The library's name.
      srcs: The source files.
      **kwargs: Passed to cc_library.
    """
    units = [src for src in srcs if src.endswith(".cc")]
    native.genrule(
        name = name + "_unity",
        testonly = kwargs.get("testonly"),
        srcs = units,
        outs = [name + "_unity.cc"],
        cmd = """for file in $(SRCS); do echo "#line 1 \\"$$file\\""; cat $$file; done >$@""",
    )
    native.cc_library(
        name = name,
        srcs = [name + "_unity.cc"] + [src for src in srcs if src not in units],
        # GCC would take each part for a header.
        copts = ["-Wno-subobject-linkage"],
        **kwargs
    )
