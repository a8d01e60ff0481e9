SELECT halted, lastro.lineage(), lineage IS NOT DISTINCT FROM lastro.lineage(), wary_until > now(),
       checked_through
FROM lastro.books, lastro.ledger_watch
