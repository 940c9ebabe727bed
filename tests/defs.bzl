"""Defines the rule for tests that run the real programs against real PostgreSQL."""

def end_to_end_test(name, srcs, deps, data = []):
    native.cc_test(
        name = name,
        srcs = srcs,
        data = data + [
            "//:programs",
            "//deploy:local/postgres.sh",
        ],
        # As root, PostgreSQL must change user, which the sandbox forbids.
        tags = ["no-sandbox"],
        deps = deps,
    )
