"""What runs on the tree: each analysis is a leaf step, a merge and a root step."""
