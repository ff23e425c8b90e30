"""The functions with which a rule of one's own calls the compiler."""

load(":cc_info.bzl", "create_compilation_context", "merge_compilation_contexts")

def _configure_features(*, ctx, cc_toolchain, requested_features = [], unsupported_features = []):
    _ = ctx, requested_features  # @unused
    return struct(supports_pic = "supports_pic" not in unsupported_features, _toolchain = cc_toolchain)

def _each(flag, values):
    return [word for value in values.to_list() for word in (flag, value)]

def _create_compile_variables(
        *,
        cc_toolchain,
        feature_configuration,
        source_file = None,
        output_file = None,
        user_compile_flags = [],
        include_directories = depset(),
        quote_include_directories = depset(),
        system_include_directories = depset(),
        preprocessor_defines = depset(),
        use_pic = False):
    if use_pic and not feature_configuration.supports_pic:
        fail("use_pic needs the feature supports_pic")
    return struct(_flags = (
        cc_toolchain._flags +
        (["-fPIC"] if use_pic else []) +
        _each("-D", preprocessor_defines) +
        _each("-iquote", quote_include_directories) +
        _each("-I", include_directories) +
        _each("-isystem", system_include_directories) +
        user_compile_flags +
        (["-c", source_file] if source_file else []) +
        (["-o", output_file] if output_file else [])
    ))

def _toolchain_for(feature_configuration, action_name):
    if action_name != "c++-compile":
        fail("The stand-in for rules_cc does not know the action " + action_name)
    return feature_configuration._toolchain

def _get_tool_for_action(*, feature_configuration, action_name):
    return _toolchain_for(feature_configuration, action_name).compiler_executable

def _get_command_line(*, feature_configuration, action_name, variables):
    _toolchain_for(feature_configuration, action_name)
    return variables._flags

def _get_environment_variables(*, feature_configuration, action_name, variables):
    _ = _toolchain_for(feature_configuration, action_name), variables  # @unused
    return {}

cc_common = struct(
    configure_features = _configure_features,
    create_compilation_context = create_compilation_context,
    create_compile_variables = _create_compile_variables,
    get_environment_variables = _get_environment_variables,
    get_memory_inefficient_command_line = _get_command_line,
    get_tool_for_action = _get_tool_for_action,
    merge_compilation_contexts = merge_compilation_contexts,
)
