"""The words for each notice. Every module here has a table `WORDS`, by code, or by `code/case`."""
