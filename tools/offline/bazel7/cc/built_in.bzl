"""Other names for globals, as a file that defines a name cannot read the global of that name."""

BuiltInCcInfo = CcInfo  # buildifier: disable=native-cc-info
built_in_cc_common = cc_common  # buildifier: disable=native-cc-common
