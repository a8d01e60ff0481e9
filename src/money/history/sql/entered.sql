SELECT its.*, entry.booked_at, entry.place, entry.amount,
       (SELECT id FROM lastro.wallets WHERE serial = its.wallet),
       (SELECT id FROM lastro.wallets WHERE serial = its.other_wallet)
FROM lastro.entries AS entry,
     LATERAL (SELECT * FROM lastro.payments WHERE id = entry.payment OFFSET 0) AS its
WHERE entry.wallet = $1 AND (entry.booked_at, entry.place) < ($2, $3)
ORDER BY entry.booked_at DESC, entry.place DESC LIMIT $4
