from tests.support.tree import tree, tree_template  # noqa: F401
