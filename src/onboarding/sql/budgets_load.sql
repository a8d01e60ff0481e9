SELECT key, full_ns, expires_ns FROM lastro.budgets WHERE key = ANY ($1)
