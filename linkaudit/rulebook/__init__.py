"""The rules and their data, as read from YAML."""
