"""Visibility that keeps dependencies between folders pointing one way."""

def layers(name, lowest_first, users):
    """Declares, for each folder a/b, the package group above_a_b: those who may depend on it.

    Args:
      name: The folder that holds them all.
      lowest_first: Lists of folders. Those of one list may not depend on each other.
      users: Package groups that may depend on all of them.
    """
    for height, layer in enumerate(lowest_first):
        above = ["//" + folder for higher in lowest_first[height + 1:] for folder in higher]
        for folder in layer:
            if not folder.startswith(name):
                fail("%s is not within %s" % (folder, name))
            native.package_group(
                name = "above_" + folder.replace("/", "_"),
                includes = users,
                packages = above,
            )
