"""What the tests share: compiling fixtures, the real loader as oracle, real components."""
