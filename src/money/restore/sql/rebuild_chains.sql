-- A noted leg stands for transfers that are lost with the ledger, and has no place in its order.
-- Such legs go first, in part 0, unless they debit a wallet: those go last, in part 2.
DECLARE chains NO SCROLL CURSOR FOR
SELECT part, payment, key, origin, postings.legs
FROM lastro.postings JOIN lastro.payments ON payments.id = payment,
     unnest(CASE postings.legs[cardinality(postings.legs) - 3] >> 16 & 255
            WHEN 4 THEN ARRAY[0, 1, 2] ELSE ARRAY[1] END) AS part
ORDER BY part, ledger_timestamp, postings.id
