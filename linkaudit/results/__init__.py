"""What an audit produces: findings, and the report that merges them."""
