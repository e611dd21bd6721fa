"""The words for each cause of loss. Each file has some causes' `WORDS`, by the name of the cause."""
