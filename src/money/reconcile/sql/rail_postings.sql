-- The last column says whether it moved money between transit and SPI or STR.
SELECT payment, booked_at, id, legs @> '{-4}' AND legs && '{-2,-3}' FROM lastro.postings
WHERE booked_at >= $1 AND booked_at < $3 AND (booked_at > $1 OR id > $2 OR $2 IS NULL)
ORDER BY booked_at, id LIMIT $4
