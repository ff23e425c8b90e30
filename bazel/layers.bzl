"""Visibility that keeps dependencies between folders pointing one way."""

def layers(name, lowest_first, users):
    """Declares, for each folder a/b, the package group NAME_a_b: those who may depend on it.

    Args:
      name: What the groups' names begin with.
      lowest_first: Lists of folders. Those of one list may not depend on each other.
      users: Package groups that may depend on all of them.
    """
    for height, layer in enumerate(lowest_first):
        above = ["//" + folder for higher in lowest_first[height + 1:] for folder in higher]
        for folder in layer:
            native.package_group(
                name = name + "_" + folder.replace("/", "_"),
                includes = users,
                packages = above,
            )
