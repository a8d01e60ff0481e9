-- An adjustment of the amount $2, for the wallet $1 or none, that a restore left only in the ledger.
SELECT id FROM lastro.payments
WHERE kind = 'adjustment' AND origin IS NULL AND coalesce(wallet, 0) = $1 AND amount = $2
    AND details::jsonb ? 'recovered' LIMIT 1
