"""Several masters on one PostgreSQL store. Rows are the truth, and notifications only say when to read them."""
