SELECT * FROM lastro.shown_entries
WHERE wallet = $1 AND (booked_at, place) < ($2, $3) AND booked_at >= $4
ORDER BY booked_at DESC, place DESC LIMIT $5
