"""The pydantic models of the files that people write. Imported only when such a file has changed."""
