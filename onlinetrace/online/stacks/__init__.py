"""Where every rank is now, merged by stack."""
