WITH rewound AS (UPDATE lastro.ledger_watch SET checked_through = $2 WHERE checked_through > $2)
UPDATE lastro.books SET halted = $1 WHERE halted IS NULL
