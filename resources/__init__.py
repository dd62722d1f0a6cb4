"""Icons, the report template and the sample models."""
