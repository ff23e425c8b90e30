"""What a C++ target gives to those that depend on it."""

_FIELDS = ["defines", "external_includes", "headers", "includes", "quote_includes", "system_includes"]

def create_compilation_context(*, defines = depset(), headers = depset(), includes = depset(), quote_includes = depset(), system_includes = depset()):
    return struct(
        defines = defines,
        external_includes = depset(),
        headers = headers,
        includes = includes,
        quote_includes = quote_includes,
        system_includes = system_includes,
    )

def merge_compilation_contexts(*, compilation_contexts):
    return struct(**{
        field: depset(transitive = [getattr(each, field) for each in compilation_contexts], order = "preorder")
        for field in _FIELDS
    })

def linking_context(own, deps):
    """A library comes before those that it needs, as the linker wants."""
    below = [dep[CcInfo].linking_context.linker_inputs for dep in deps]
    return struct(linker_inputs = depset(own, transitive = below, order = "topological"))

def _init(*, compilation_context = create_compilation_context(), linking_context = struct(linker_inputs = depset())):
    return {"compilation_context": compilation_context, "linking_context": linking_context}

CcInfo, _ = provider("Headers and libraries.", fields = ["compilation_context", "linking_context"], init = _init)
