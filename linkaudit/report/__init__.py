"""Results as text and as documents. Names from audited files are escaped here."""
