"""Custom ops. Stable: later releases keep this rule working."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def tensord_op_library(name, srcs, deps = [], **kwargs):
    """Ops that register themselves in any program that depends on this target.

    For a server binary that has them:

        cc_binary(name = "server", deps = [":my_op", "@tensord//runtime/rpc:tensord_main"])

    Args:
      name: Name of the resulting cc_library.
      srcs: Files that include "tensord/lib/framework/custom_op.h" and use TENSORD_REGISTER_OP.
      deps: What else they need.
      **kwargs: Other attributes of cc_library.
    """
    cc_library(
        name = name,
        srcs = srcs,
        deps = deps + [Label("//lib/framework:custom_op")],
        alwayslink = True,  # Nothing refers to a registration.
        linkstatic = True,
        **kwargs
    )
